package plan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Run is one command. It takes the lock, reads the State, makes a Plan, shows it, and carries out that same Plan.
type Run struct {
	Options
	// Yes makes the changes. Without it, a run only reads, and takes no lock.
	Yes  bool
	Kube state.Access
	// Timeout bounds each wait for the cluster.
	Timeout time.Duration

	Results, Progress io.Writer
}

// A Renderer returns the package that a cluster should have.
type Renderer func(context.Context, *state.Cluster) (*addons.Package, error)

// Rendered is the Renderer of a package that exists already. A nil package is the one that `delete` wants.
func Rendered(p *addons.Package) Renderer {
	return func(context.Context, *state.Cluster) (*addons.Package, error) { return p, nil }
}

// Update brings a cluster in line with a package. It renders under the lock, since a render reads the stored config.
func (r Run) Update(ctx context.Context, c *state.Cluster, render Renderer) (*Plan, error) {
	plan, err := r.updateLocked(ctx, c, render)
	if err != nil {
		return nil, err
	}
	return plan, r.conclude(plan, "")
}

func (r Run) updateLocked(ctx context.Context, c *state.Cluster, render Renderer) (plan *Plan, err error) {
	err = r.locked(ctx, c.PublishDir(), "update", func(ctx context.Context) error {
		plan, err = r.update(ctx, c, render)
		return err
	})
	return plan, err
}

func (r Run) update(ctx context.Context, c *state.Cluster, render Renderer) (*Plan, error) {
	makePlan := r.plan
	if r.Yes {
		makePlan = r.replan // c was read before the wait for the lock
	}
	plan, systems, err := makePlan(ctx, c, render)
	if err != nil {
		return nil, err
	}
	return plan, r.carryOut(ctx, plan, systems)
}

func (r Run) plan(ctx context.Context, c *state.Cluster, render Renderer) (*Plan, *state.Systems, error) {
	c.Repair, c.Progress = r.Repair, r.Progress
	public, err := render(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	next, err := contents.Parse(public)
	if err != nil {
		return nil, nil, err
	}
	s, systems, err := c.ReadFor(ctx, next, r.Kube)
	if err != nil {
		return nil, nil, err
	}
	r.Now, r.ConfigAssumed = cmp.Or(r.Now, time.Now()), c.ConfigAssumed
	plan := Make(next, s, r.Options)
	if len(c.Overridden) > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf(
			"the files differ from the state store in %s; nodes boot with what kops has applied, so store them with `kops replace`", list(c.Overridden)))
	}
	return plan, systems, nil
}

// Delete removes all that is ours from a cluster that stays.
func (r Run) Delete(ctx context.Context, c *state.Cluster) error {
	return r.locked(ctx, c.PublishDir(), "delete", func(ctx context.Context) error {
		plan, err := r.update(ctx, c, Rendered(nil))
		if err != nil {
			return err
		}
		return r.concludeDeletion(plan)
	})
}

// CleanUp removes what is ours in AWS of a cluster that kops has deleted. There is no state store to hold a lock.
func (r Run) CleanUp(ctx context.Context, cluster string, aws *cloud.Clients) error {
	aws.Progress = r.Progress
	s, systems := state.ReadDeleted(ctx, cluster, aws)
	plan := MakeCleanup(s, r.Options)
	if err := r.carryOut(ctx, plan, systems); err != nil {
		return err
	}
	return r.concludeDeletion(plan)
}

// Copy publishes a package in a folder that no known cluster reads, and so checks none.
func (r Run) Copy(ctx context.Context, dir vfs.Path, public *addons.Package) (plan *Plan, err error) {
	next, err := contents.Parse(public)
	if err != nil {
		return nil, err
	}
	err = r.locked(ctx, dir, "publish", func(ctx context.Context) error {
		folder, err := store.OpenFolder(ctx, dir)
		if err != nil {
			return err
		}
		s, systems := state.ReadFolder(ctx, folder)
		plan = MakeCopy(next, s, r.Options)
		return r.carryOut(ctx, plan, systems)
	})
	if err != nil {
		return nil, err
	}
	return plan, r.conclude(plan, plan.state.Folder.Value.ChannelURL+" has this package.")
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
func (r Run) carryOut(ctx context.Context, plan *Plan, systems *state.Systems) error {
	if err := r.show(plan); err != nil {
		return err
	}
	if err := plan.Err(); err != nil || !r.Yes {
		return err
	}
	return r.executor(plan, systems).execute(ctx)
}

func (r Run) show(plan *Plan) error {
	for _, warning := range plan.Warnings {
		fmt.Fprintf(r.Progress, "warning: %s\n", warning)
	}
	out := &printer{w: r.Results}
	plan.preview(out)
	return out.err
}

func (r Run) executor(plan *Plan, systems *state.Systems) *executor {
	return &executor{Plan: plan, Systems: systems, progress: r.Progress, timeout: r.Timeout}
}

// conclude says that this was a preview, or else what was done and what is left to do.
func (r Run) conclude(plan *Plan, done string) error {
	out := &printer{w: r.Results}
	if !r.Yes && plan.Changes() {
		out.line(previewOnly)
		return out.err
	}
	if done != "" {
		out.line("%s", done)
	}
	out.nextSteps(plan.NextSteps)
	return out.err
}

func (r Run) concludeDeletion(plan *Plan) error {
	if !plan.Changes() {
		return r.conclude(plan, fmt.Sprintf("Nothing to delete for %s.", plan.state.Cluster))
	}
	return r.conclude(plan, fmt.Sprintf("Removed kops-karpenter from %s.", plan.state.Cluster))
}

// replan is plan, with the state store read again.
func (r Run) replan(ctx context.Context, c *state.Cluster, render Renderer) (*Plan, *state.Systems, error) {
	c, err := c.Reopen(ctx)
	if err != nil {
		return nil, nil, err
	}
	return r.plan(ctx, c, render)
}

// updateIfNeeded is a further round of an update. It shows its plan only if that has more to do now than to revoke,
// which an earlier round has announced.
func (r Run) updateIfNeeded(ctx context.Context, c *state.Cluster, render Renderer) (*Plan, error) {
	plan, systems, err := r.replan(ctx, c, render)
	if err != nil {
		return nil, err
	}
	if len(plan.Refusals) == 0 && !slices.ContainsFunc(plan.Steps, func(step Step) bool {
		return step.HeldBy == "" && (step.Text != "" || step.Action == Grant)
	}) {
		return plan, r.executor(plan, systems).execute(ctx)
	}
	return plan, r.carryOut(ctx, plan, systems)
}

// published is the Renderer of the package in force.
func published(ctx context.Context, c *state.Cluster) (*addons.Package, error) {
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	p, err := folder.Package()
	if err == nil && !folder.Serving() { // `delete` empties the channel first
		err = fmt.Errorf("nothing is published for %s, or `delete` has begun to remove it; `update --yes` publishes", c.Name)
	}
	return p, err
}
