package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Inputs are the files to render, and how.
type Inputs struct {
	Paths []string
	// Load makes the inputs of one side.
	Load  func([]generator.Source) ([]*generator.Input, error)
	Stdin io.Reader
	// Log takes progress, and the warnings of the working tree.
	Log io.Writer
}

// DiffInputsSince renders the inputs at a git ref and in the working tree, and compares the packages.
func DiffInputsSince(ctx context.Context, ref string, in Inputs) (*diff.Report, error) {
	oldSources, newSources, err := in.readSides(ctx, ref)
	if err != nil {
		return nil, err
	}
	after, err := in.Load(newSources)
	if err != nil && (len(newSources) > 0 || len(oldSources) == 0 || !isNoCluster(err)) {
		return nil, err
	}
	before, err := in.Load(oldSources)
	if err != nil && (len(after) == 0 || !isNoCluster(err)) {
		return nil, err
	}
	for _, old := range before {
		old.Strict = false // or the change that mends a warning would fail
	}
	for _, side := range slices.Concat(before, after) {
		side.RecordKopsPools = true
	}

	oldOutcomes, newOutcomes := Render(ctx, before, in.Log), Render(ctx, after, in.Log)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	report := diff.ComparePairs(diff.Match(setOf(oldOutcomes), setOf(newOutcomes)))
	// Only the warnings are logged, since the report has the errors.
	_, err = Report(in.Log, slices.DeleteFunc(newOutcomes, func(o Outcome) bool { return o.Err != nil }))
	return report, err
}

func (in Inputs) readSides(ctx context.Context, ref string) (before, after []generator.Source, err error) {
	snapshot, err := openSnapshot(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	defer snapshot.close()
	paths, err := snapshot.sides(ctx, in.Paths)
	if err != nil {
		return nil, nil, err
	}
	// What both sides share is read once, since it may be a pipe.
	shared, sharedErr := ReadSources(ctx, paths.outside, in.Stdin)
	after, newErr := ReadSources(ctx, dropEmptyFolders(paths.after), nil)
	before, oldErr := ReadSources(ctx, dropEmptyFolders(paths.before), nil)
	if err := errors.Join(sharedErr, newErr, oldErr); err != nil {
		return nil, nil, errors.New(snapshot.describe(err.Error()))
	}
	for i := range before {
		before[i].Name = snapshot.describe(before[i].Name)
	}
	if len(before)+len(after) == 0 {
		return nil, nil, fmt.Errorf("there is no input, now or at %s; to compare committed packages, leave out -f", ref)
	}
	return slices.Concat(before, shared), slices.Concat(after, shared), nil
}

// dropEmptyFolders drops the folders that have no input, which on one side of a change is no mistake.
func dropEmptyFolders(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		files, err := InputFiles(os.DirFS(path))
		return err == nil && len(files) == 0
	})
}

// isNoCluster reports whether the only problem is that the sources hold no Cluster.
func isNoCluster(err error) bool {
	problems, _ := errors.AsType[generator.Problems](err)
	return len(problems) == 1 && problems[0].Code == input.NoCluster
}

func setOf(outcomes []Outcome) diff.Set {
	set := diff.Set{}
	for _, outcome := range outcomes {
		entry := diff.Entry{Err: outcome.Err}
		if outcome.Err == nil {
			entry.Package = outcome.Result.Package
		}
		set.Add(outcome.Cluster, entry)
	}
	return set
}
