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
	"github.com/kops-karpenter/kops-karpenter/internal/parallel"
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

// Report writes the errors, warnings and notes of all the clusters, each line once.
// It returns the packages that rendered, and an error if any did not.
func Report(w io.Writer, outcomes []Outcome) ([]*addons.Package, error) {
	var text strings.Builder
	said := map[string]bool{}
	say := func(level, line string) {
		if !said[line] {
			said[line] = true
			text.WriteString(level + ": " + line + "\n")
		}
	}

	var packages []*addons.Package
	var failed []string
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			failed = append(failed, outcome.Cluster)
			continue
		}
		packages = append(packages, outcome.Result.Package)
		for _, warning := range outcome.Result.Warnings {
			say("warning", warning.String())
		}
		for _, note := range outcome.Result.Notes {
			say("note", outcome.Cluster+": "+note)
		}
	}
	// Errors come last, where they are seen.
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			for line := range strings.SplitSeq(outcome.Err.Error(), "\n") {
				say("error", line)
			}
		}
	}
	if _, err := io.WriteString(w, text.String()); err != nil || len(failed) == 0 {
		return packages, err
	}
	return packages, notRendered(failed, len(outcomes))
}

func notRendered(failed []string, total int) error {
	const named = 10
	if total == 1 {
		return fmt.Errorf("the cluster %q was not rendered", failed[0])
	}
	names := strings.Join(failed[:min(named, len(failed))], ", ")
	if len(failed) > named {
		names += ", ..."
	}
	return fmt.Errorf("%d of %d clusters were not rendered: %s", len(failed), total, names)
}
