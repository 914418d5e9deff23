package fleet

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// An Outcome is the render of one cluster. It has either Result or Err.
type Outcome struct {
	Cluster string
	Result  *generator.Result
	Err     error
}

// Render renders the clusters in parallel. It counts them on progress, if that is a terminal.
func Render(ctx context.Context, inputs []*generator.Input, progress io.Writer) []Outcome {
	count := newCounter(progress, len(inputs))
	return parallel.Map(inputs, func(in *generator.Input) Outcome {
		defer count()
		outcome := Outcome{Cluster: in.ClusterName(), Err: ctx.Err()}
		if outcome.Err == nil {
			outcome.Result, outcome.Err = generator.Generate(in)
		}
		return outcome
	})
}

func newCounter(w io.Writer, total int) func() {
	if file, ok := w.(*os.File); !ok || total < 2 || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	var lock sync.Mutex
	done := 0
	return func() {
		lock.Lock()
		defer lock.Unlock()
		line := "\r\x1b[K"
		if done++; done < total {
			line += fmt.Sprintf("rendered %d of %d clusters", done, total)
		}
		_, _ = io.WriteString(w, line) // progress is not worth an error
	}
}

// Report writes the warnings, notes and errors of all the clusters. It says each warning and note once, with the places
// or clusters that it concerns. It returns the packages that rendered, and an error if any did not.
func Report(w io.Writer, outcomes []Outcome) ([]*addons.Package, error) {
	var warnings, notes, errs []remark
	var packages []*addons.Package
	var failed []string
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			failed = append(failed, outcome.Cluster)
			for line := range strings.SplitSeq(outcome.Err.Error(), "\n") {
				errs = append(errs, remark{line, ""})
			}
			continue
		}
		packages = append(packages, outcome.Result.Package)
		for _, warning := range outcome.Result.Warnings {
			warnings = append(warnings, remark{warning.Message, generator.Problem{File: warning.File, Line: warning.Line, Field: warning.Field}.String()})
		}
		for _, note := range outcome.Result.Notes {
			notes = append(notes, remark{note, outcome.Cluster})
		}
	}

	var text strings.Builder
	eachMessage(warnings, func(message string, places []string) {
		// An editor takes the first place for the one to jump to.
		fmt.Fprintf(&text, "warning: %s", strings.TrimPrefix(places[0]+": "+message, ": "))
		if len(places) > 1 {
			fmt.Fprintf(&text, " (also at %s)", display.List(places[1:], 3))
		}
		text.WriteString("\n")
	})
	eachMessage(notes, func(note string, clusters []string) {
		fmt.Fprintf(&text, "note: %s: %s\n", display.List(clusters, namedClusters), note)
	})
	// Errors come last, where they are seen.
	eachMessage(errs, func(line string, _ []string) { fmt.Fprintf(&text, "error: %s\n", line) })
	switch _, err := io.WriteString(w, text.String()); {
	case err != nil || len(failed) == 0:
		return packages, err
	case len(outcomes) == 1:
		return packages, fmt.Errorf("the cluster %q was not rendered", failed[0])
	}
	return packages, fmt.Errorf("%d of %d clusters were not rendered: %s", len(failed), len(outcomes), display.List(failed, namedClusters))
}

const namedClusters = 10

// A remark is a message, and the place or cluster that it concerns.
type remark struct{ message, place string }

// eachMessage visits each message once, in the order in which they first came, with all its places.
func eachMessage(remarks []remark, visit func(message string, places []string)) {
	for _, same := range lists.GroupBy(remarks, func(r remark) string { return r.message }) {
		byPlace := lists.GroupBy(same, func(r remark) string { return r.place })
		visit(same[0].message, lists.Map(byPlace, func(repeats []remark) string { return repeats[0].place }))
	}
}
