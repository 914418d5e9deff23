// Package change runs the commands that change a cluster: it takes the lock, reads the State, has a Plan made, shows it, and carries it out.
package change

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Run is one command. It takes the lock, reads the State, makes a Plan, shows it, and carries out that same Plan.
type Run struct {
	plan.Options
	// Yes makes the changes. Without it, a run only reads, and takes no lock.
	Yes  bool
	Kube kubeapi.Access
	// Pause has `apply` pause all pools first.
	Pause bool
	// Timeout bounds each wait for the cluster.
	Timeout time.Duration

	// Format is that of the preview. Only in the text format do Results get anything besides it.
	Format            Format
	Results, Progress io.Writer
}

// A Renderer returns the package that a cluster should have.
type Renderer func(context.Context, *state.Cluster) (*addons.Package, error)

// Rendered is the Renderer of a package that exists already. A nil package is the one that `delete` wants.
func Rendered(p *addons.Package) Renderer {
	return func(context.Context, *state.Cluster) (*addons.Package, error) { return p, nil }
}

// Update brings a cluster in line with a package. It renders under the lock, since a render reads the stored config.
func (r Run) Update(ctx context.Context, c *state.Cluster, render Renderer) (*plan.Plan, error) {
	p, err := r.update(ctx, c, "update", render)
	if err != nil {
		return nil, err
	}
	return p, r.conclude(p, "")
}

// update plans, shows the plan and carries it out, all under the lock of a command.
func (r Run) update(ctx context.Context, c *state.Cluster, command string, render Renderer) (p *plan.Plan, err error) {
	makePlan := r.makePlan
	if r.Yes {
		makePlan = r.replan // c was read before the wait for the lock
	}
	err = r.locked(ctx, c.PublishDir(), command, func(ctx context.Context) (err error) {
		var systems *state.Systems
		if p, systems, err = makePlan(ctx, c, render); err != nil {
			return err
		}
		return r.carryOut(ctx, p, systems)
	})
	return p, err
}

// makePlan renders for the cluster as kops will leave it, if that is known, and plans from the cluster as it is.
func (r Run) makePlan(ctx context.Context, c *state.Cluster, render Renderer) (*plan.Plan, *state.Systems, error) {
	c.Repair = r.Repair
	c.ReachThrough(r.Kube)
	rendered := c.Next()
	public, err := render(ctx, rendered)
	if err != nil {
		return nil, nil, err
	}
	next, err := contents.Parse(public)
	if err != nil {
		return nil, nil, err
	}
	wanted := state.ForPlan(next)
	if !next.Empty() {
		if revision, _ := store.RevisionOf(public); revision != r.Reviewed { // the Plan reports a package that has none
			wanted = state.ForPreview(next)
		}
	}
	c.AWS = rendered.AWS
	s, systems, err := state.Read(ctx, c.Sources(), wanted)
	if err != nil {
		return nil, nil, err
	}
	r.Now, r.Preview, r.ConfigAssumed, r.Config = cmp.Or(r.Now, time.Now()), !r.Yes, rendered.ConfigAssumed, rendered.Config
	p := plan.Make(next, s, r.Options)
	if len(c.Overridden) > 0 {
		p.Warnings = append(p.Warnings, problem.New("files-not-stored",
			"the files differ from the state store in %s; nodes boot with what kops has applied, so store them with `kops replace`", strings.Join(c.Overridden, ", ")))
	}
	return p, systems, nil
}

// Delete removes all that is ours from a cluster that stays.
func (r Run) Delete(ctx context.Context, c *state.Cluster) error {
	p, err := r.update(ctx, c, "delete", Rendered(nil))
	if err != nil {
		return err
	}
	return r.concludeDeletion(p)
}

// CleanUp removes what is ours in AWS of a cluster that kops has deleted. There is no state store to hold a lock.
func (r Run) CleanUp(ctx context.Context, cluster string, aws *cloud.Clients) error {
	s, systems, err := state.Read(ctx, state.Sources{Cluster: cluster, Deleted: aws}, state.ForCleanup())
	if err != nil {
		return err
	}
	p := plan.MakeCleanup(s, r.Options)
	if err := r.carryOut(ctx, p, systems); err != nil {
		return err
	}
	return r.concludeDeletion(p)
}

// Copy publishes a package in a folder that no known cluster reads, and so checks none.
func (r Run) Copy(ctx context.Context, dir vfs.Path, public *addons.Package) (p *plan.Plan, err error) {
	next, err := contents.Parse(public)
	if err != nil {
		return nil, err
	}
	err = r.locked(ctx, dir, "publish", func(ctx context.Context) error {
		folder, err := store.OpenFolder(ctx, dir)
		if err != nil {
			return err
		}
		s, systems, err := state.Read(ctx, state.Sources{Folder: folder}, state.Wanted{})
		if err != nil {
			return err
		}
		p = plan.MakeCopy(next, s, r.Options)
		return r.carryOut(ctx, p, systems)
	})
	if err != nil {
		return nil, err
	}
	return p, r.conclude(p, p.Folder.Value.ChannelURL+" has this package.")
}

// locked calls do, under the folder's lock unless the run is a preview.
func (r Run) locked(ctx context.Context, dir vfs.Path, command string, do func(context.Context) error) error {
	ctx = parallel.WithProgress(ctx, r.Progress)
	if !r.Yes {
		return do(ctx)
	}
	ctx, unlock, err := store.Lock(ctx, dir, command, r.Progress)
	if err != nil {
		return err
	}
	defer unlock()
	return do(ctx)
}

// carryOut shows a plan and, if the run may and nothing refuses it, takes its steps.
func (r Run) carryOut(ctx context.Context, p *plan.Plan, systems *state.Systems) error {
	if err := r.show(p); err != nil {
		return err
	}
	if err := p.Err(); err != nil || !r.Yes {
		return err
	}
	return r.executor(p, systems).execute(ctx)
}

func (r Run) show(p *plan.Plan) error {
	for _, warning := range p.Warnings {
		fmt.Fprintf(r.Progress, "warning: %s\n", warning)
	}
	if r.Reviewed != "" && r.Format != Text { // a program expects one document, and has had it
		return Text.write(r.Progress, p)
	}
	return r.Format.write(r.Results, p)
}

// text returns where what is written for people goes.
func (r Run) text() io.Writer {
	if r.Format != Text {
		return r.Progress
	}
	return r.Results
}

func (r Run) executor(p *plan.Plan, systems *state.Systems) *executor {
	return &executor{Plan: p, Systems: systems, progress: r.Progress, timeout: r.Timeout}
}

// conclude says that this was a preview, or else what was done and what is left to do.
func (r Run) conclude(p *plan.Plan, done string) error {
	out := &page{}
	if !r.Yes && p.Changes() {
		out.line(display.PreviewOnly)
		return out.writeTo(r.text())
	}
	if done != "" {
		out.line("%s", done)
	}
	out.nextSteps(p.NextSteps)
	return out.writeTo(r.text())
}

func (r Run) concludeDeletion(p *plan.Plan) error {
	if !p.Changes() {
		return r.conclude(p, fmt.Sprintf("Nothing to delete for %s.", p.Cluster))
	}
	return r.conclude(p, fmt.Sprintf("Removed kops-karpenter from %s.", p.Cluster))
}

// replan is makePlan, with the state store read again.
func (r Run) replan(ctx context.Context, c *state.Cluster, render Renderer) (*plan.Plan, *state.Systems, error) {
	c, err := c.Reopen(ctx)
	if err != nil {
		return nil, nil, err
	}
	return r.makePlan(ctx, c, render)
}

// updateAgain is a further round of an update. It shows its plan only if the package is not the one that was previewed.
func (r Run) updateAgain(ctx context.Context, c *state.Cluster, render Renderer) (*plan.Plan, error) {
	p, systems, err := r.replan(ctx, c, render)
	if err != nil {
		return nil, err
	}
	if p.NextRevision == r.Reviewed && !p.Refused() {
		return p, r.executor(p, systems).execute(ctx)
	}
	return p, r.carryOut(ctx, p, systems)
}

// published is the Renderer of the package in force.
func published(ctx context.Context, c *state.Cluster) (*addons.Package, error) {
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	p, err := folder.Package()
	if err == nil && !folder.Serving() { // `delete` empties the channel first
		err = fmt.Errorf("nothing is published for %s, or `delete` has begun to remove it; `%s` publishes", c.Name, c.Commands.Ours("apply", "--yes"))
	}
	return p, err
}
