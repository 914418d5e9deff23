package fleet

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/kops-karpenter/kops-karpenter/generator"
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
