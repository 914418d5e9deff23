// Package follow runs the commands that watch Karpenter replace nodes, or have it replace some. They store nothing.
package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/rollout"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Run is one such command.
type Run struct {
	Sources state.Sources
	// Pools are those that it is about. With none, that is all.
	Pools []string
	Yes   bool
	// AllowStrandedPods lets Restart go ahead although no pool could take some pods.
	AllowStrandedPods bool
	// MinAge is how long a new node may take to join, and Timeout, unless it is zero, how long the command may take.
	MinAge, Timeout time.Duration
	Out             io.Writer
	// Terminal says that Out can redraw lines.
	Terminal bool

	shown []string
}

// Unfinished is the code of the error for a rollout that has nodes left to replace.
const Unfinished problem.Code = "unfinished"

const pollInterval = 3 * time.Second

// A look is the cluster at one moment.
type look struct {
	*state.State
	*rollout.Report
	systems *state.Systems
}

func (r *Run) look(ctx context.Context) (look, error) {
	s, systems, err := state.Read(ctx, r.Sources, state.ForRollout())
	if err != nil {
		return look{}, err
	}
	report, err := rollout.Of(s, r.Pools, time.Now())
	return look{s, report, systems}, err
}

// Status shows the progress and, with watch, follows it until no node is drifted.
func (r *Run) Status(ctx context.Context, watch bool) error {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	return r.await(ctx, func(now look) (bool, error) {
		switch {
		case now.Done():
			_, err := fmt.Fprintln(r.Out, "No node is drifted.")
			return true, err
		case now.Stalled():
			return false, problem.New(Unfinished, "the rest waits, since the rollout is paused: %s", strings.Join(now.DescribePauses(), "; "))
		case !watch:
			return false, problem.New(Unfinished, "the rollout has not finished")
		}
		return false, nil
	})
}

func (r *Run) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, r.Timeout, problem.New(Unfinished, "the rollout has not finished after %s", r.Timeout))
}

// await shows the progress until done says so. It fails as soon as it is sure that the rollout cannot finish.
func (r *Run) await(ctx context.Context, done func(look) (bool, error)) error {
	for first := true; ; first = false {
		switch now, err := r.look(ctx); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && (first || problem.Has(err, rollout.NoSuchPool)):
			return err
		case err != nil: // an API server may be restarting
			r.show([]string{display.OneLine(fmt.Sprintf("Waiting for the cluster to answer (%v)", err))})
		default:
			r.show(now.Lines(r.Terminal))
			if err := r.failure(now); err != nil {
				return err
			}
			if finished, err := done(now); finished || err != nil {
				return err
			}
		}
		if err := parallel.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// failure says why the rollout cannot finish, with the evidence that doctor would give.
func (r *Run) failure(now look) error {
	if stranded := now.Stranded; len(stranded) > 0 {
		return problem.New("strands-pods", "the rollout cannot finish, since no pool could take the pods of %s (%s)", stranded[0].Workload, stranded[0].Reason)
	}
	s := *now.State
	s.Claims.Value = lists.Filter(s.Claims.Value, func(claim *karpv1.NodeClaim) bool {
		return slices.ContainsFunc(now.Report.Pools, func(pool rollout.Pool) bool {
			return pool.Name == claim.Labels[karpv1.NodePoolLabelKey] && slices.Contains(pool.Starting, claim.Name)
		})
	})
	report := doctor.ExamineLaunches(&s, doctor.Options{Ages: check.Ages{Now: time.Now(), MinAge: r.MinAge}})
	if len(report.Findings) == 0 {
		return nil
	}
	fmt.Fprintln(r.Out)
	return errors.Join(report.WriteText(r.Out), problem.New("does-not-join", "new nodes do not join; `%s` stops the rollout, and `%s` takes the change back",
		s.Commands.Ours("rollout pause", "--yes"), s.Commands.Ours("rollout undo")))
}

// show draws the lines over the last ones on a terminal. Elsewhere it prints those that are new.
func (r *Run) show(lines []string) {
	fresh := lists.Without(lines, r.shown)
	if r.Terminal {
		// Lines are cut at the edge while they are drawn, so that each takes one row.
		if fresh = lines; len(r.shown) > 0 {
			fmt.Fprintf(r.Out, "\x1b[%dA\x1b[J", len(r.shown))
		}
		fmt.Fprint(r.Out, "\x1b[?7l")
		defer fmt.Fprint(r.Out, "\x1b[?7h")
	}
	for _, line := range fresh {
		fmt.Fprintln(r.Out, line)
	}
	r.shown = lines
}

// Restart has Karpenter replace the nodes that the pools have now, within their budgets.
func (r *Run) Restart(ctx context.Context) error {
	now, err := r.look(ctx)
	if err != nil {
		return err
	}
	var claims []string
	for _, claim := range now.Claims.Value {
		pool := claim.Labels[karpv1.NodePoolLabelKey]
		if claim.DeletionTimestamp == nil && slices.ContainsFunc(now.Report.Pools, func(p rollout.Pool) bool { return p.Name == pool }) {
			claims, claim.Annotations = append(claims, claim.Name), lists.Merged(claim.Annotations, drift.Restart())
		}
	}
	forecast := impact.Ongoing(now.State, time.Now())
	if err := forecast.WriteText(r.Out); err != nil || len(claims) == 0 {
		return err
	}
	if r.Yes && forecast.StrandsPods() && !r.AllowStrandedPods {
		return problem.New("strands-pods", "no pool could take the pods of %s; change that first, or pass --allow-stranded-pods", forecast.Stranded[0].Workload)
	}
	ending := "\n" + display.PreviewOnly
	if r.Yes {
		if err := now.systems.Cluster.AnnotateClaims(ctx, claims, drift.Restart()); err != nil {
			return err
		}
		ending = fmt.Sprintf("\nMarked %s as drifted. Follow the replacement with `%s`.", display.Count(len(claims), "node"), now.Commands.Ours("rollout status", r.Pools...))
	}
	_, err = fmt.Fprintln(r.Out, ending)
	return err
}
