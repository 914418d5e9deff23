package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// damaged says what is wrong with files that could be read. It is never fs.ErrNotExist: a damaged package must not pass for none.
type damaged string

func (d damaged) Error() string { return string(d) }

// Damage describes a folder whose package in force cannot be trusted, and what is left to repair it with.
type Damage struct {
	// Problem says what is wrong.
	Problem string
	// Newest is the newest revision that is whole, and NewestRevision its name.
	// It is nil if there is none, or if nothing says which of them is the newest.
	Newest         *addons.Package
	NewestRevision string
	// NewestInForce reports whether that is known to be the revision that was in force.
	NewestInForce bool
	// Pools names the pools that the cluster may have from this folder. If PoolsKnown is false, there may be more.
	Pools      []string
	PoolsKnown bool

	folder *Folder
	// cluster is nil if the folder is not known to be a cluster's.
	cluster *Cluster
	// target decides which command is advised.
	target TargetRecord
	// stored has every revision, the newest first as far as that is known, and whole has those that match their digest.
	stored, whole []string
}

// assess looks at every revision of a damaged folder.
func (f *Folder) assess(ctx context.Context, problem damaged) (*Damage, error) {
	stored, storedErr := f.storedRevisions(ctx)
	recent, recentErr := f.recentRevisions(ctx)
	target, targetErr := f.Target(ctx)
	if err := errors.Join(storedErr, recentErr, targetErr); err != nil {
		return nil, err
	}
	d := &Damage{Problem: string(problem), folder: f, target: target, stored: distinctRevisions(append(recent, slices.Sorted(maps.Keys(stored))...))}
	for _, revision := range d.stored {
		p, err := readRevision(ctx, f.revisionDir(revision))
		if _, isDamaged := errors.AsType[damaged](err); isDamaged {
			continue
		} else if err != nil {
			return nil, err
		}
		if d.whole = append(d.whole, revision); d.Newest == nil {
			d.Newest, d.NewestRevision = p, revision
		}
	}

	// Where the channel no longer names its revision, one that the history lacks may have been the last.
	named := revisionPattern.MatchString(f.Revision())
	ordered := named || !slices.ContainsFunc(d.whole, func(revision string) bool { return !slices.Contains(recent, revision) })
	if !ordered && len(d.whole) > 1 {
		d.Newest, d.NewestRevision = nil, ""
	}
	suspects := d.stored
	if named || ordered && len(recent) == len(d.stored) {
		suspects = d.stored[:min(1, len(d.stored))]
	}
	d.NewestInForce = slices.Equal(suspects, []string{d.NewestRevision})
	return d, d.findPools(ctx, suspects)
}

// findPools reads the pools of the revisions that may have been in force. A revision's own channel vouches for its manifests.
func (d *Damage) findPools(ctx context.Context, revisions []string) error {
	d.PoolsKnown = len(revisions) > 0
	for _, revision := range revisions {
		dir := d.folder.revisionDir(revision)
		channel, channelErr := ReadIfExists(ctx, dir.Join(addons.ChannelFile))
		addon := names.Pools
		if strings.Contains(string(channel), contents.ManifestFile(names.AddedPools)) {
			addon = names.AddedPools
		}
		manifest, manifestErr := ReadIfExists(ctx, dir.Join(contents.ManifestFile(addon)))
		if err := errors.Join(channelErr, manifestErr); err != nil {
			return err
		}
		pools, _ := kube.Parse(manifest) // one that does not parse does not have its hash either
		d.Pools = append(d.Pools, kube.NamesOfKind(pools, kube.NodePool)...)
		vouched := manifest != nil && strings.Contains(string(channel), contents.ManifestHash(manifest))
		d.PoolsKnown = d.PoolsKnown && (vouched || slices.Contains(d.whole, revision))
	}
	return nil
}

// Error says what is wrong, and how to repair it.
func (d *Damage) Error() string {
	lines := []string{fmt.Sprintf("what is published in %s is damaged: %s", d.folder.dir.Path(), d.Problem)}
	advise := func(text string, commands ...string) {
		lines = append(lines, text)
		for _, command := range commands {
			lines = append(lines, "  "+command)
		}
	}
	if d.cluster == nil {
		advise("If this is a cluster's own folder, `kops-karpenter apply` says how to repair it. If it is a copy, publish the package in it again:",
			shell.Words("kops-karpenter", "publish", "PACKAGE", "--to", d.folder.dir.Path(), "--repair"))
		return strings.Join(lines, "\n")
	}
	commands := d.cluster.Commands
	commands.UsesTerraform, commands.ApplyKnowsTerraform = d.target.Target == Terraform, d.target.KopsOut != ""
	switch {
	case d.NewestInForce:
		advise("Revision "+d.NewestRevision+", which was in force, is whole. To repair from its config:", commands.Ours("apply", "--repair"))
	case d.Newest != nil:
		advise("The newest revision that is whole is "+d.NewestRevision+", and its config may be older than yours. To repair from it:",
			commands.Ours("apply", "--repair"))
	case len(d.whole) > 0:
		advise("These revisions are whole, and nothing says which was in force. Read the " + addons.ConfigFile + " of each, and publish the right one again:")
		for _, revision := range d.whole {
			advise("  " + commands.Ours("publish "+shell.Words(d.folder.revisionDir(revision).Path()), "--repair"))
		}
	}
	advise("To repair from a copy of your config:", commands.Ours("apply", "--repair", "-f", "karpenter.yaml"))
	if len(d.stored) > 0 && !slices.Contains(d.whole, d.stored[0]) {
		advise("If you have no copy, start from " + d.folder.revisionDir(d.stored[0]).Join(addons.ConfigFile).Path() + ", and check that nothing is missing from it.")
	}
	advise("Read the preview, and then add --yes. Remove no file by hand.")
	return strings.Join(lines, "\n")
}
