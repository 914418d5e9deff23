package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// UpdateAndWait is Update, followed by a wait until the cluster has what is published. With Yes, it then revokes.
func (r Run) UpdateAndWait(ctx context.Context, c *state.Cluster, render Renderer) (*plan.Plan, error) {
	r.Waits = true
	p, err := r.updateLocked(ctx, c, render)
	if err != nil {
		return nil, err
	}
	if r.Yes && p.AwaitsTerraform() {
		return p, r.conclude(p, "") // nothing is published until Terraform has run
	}
	last, err := r.waitAndFinish(ctx, c, false)
	if err != nil {
		return nil, err
	}
	if !r.Yes {
		last = p
	}
	return p, r.conclude(last, outcome(last))
}

// outcome ends a wait. It says why nothing was revoked, if that is so.
func outcome(p *plan.Plan) string {
	text := fmt.Sprintf("%s has the package that is published.", p.State.Cluster)
	if p.Hold != "" {
		text += fmt.Sprintf("\nNothing was deleted or narrowed in AWS: %s.", p.Hold)
	}
	return text
}

// waitAndFinish waits until the cluster has the published package, and then takes the steps that were held back until then.
// It holds no lock while it waits, so that another command can correct a package that does not work.
func (r Run) waitAndFinish(ctx context.Context, c *state.Cluster, patchNow bool) (*plan.Plan, error) {
	r.Repair, r.FailOn = false, nil
	p, systems, err := r.replan(ctx, c, published)
	if err != nil {
		return nil, err
	}
	if err := p.CheckDeliverable(); err != nil {
		return nil, err
	}
	next, delivery, e := p.Next, p.Delivery, r.executor(p, systems)
	if err := e.await(ctx, patiently(func(s *state.State) (string, error) { return plan.AddonsAwaited(s, next, delivery) })); err != nil {
		return nil, err
	}
	if patchNow && len(next.Patches) > 0 {
		if err := r.patch(ctx, c); err != nil {
			return nil, err
		}
	}
	if err := e.await(ctx, patiently(func(s *state.State) (string, error) { return plan.RolloutAwaited(s, next) })); err != nil || !r.Yes {
		return p, err
	}
	err = r.locked(ctx, c.PublishDir(), "update", func(ctx context.Context) (err error) {
		p, err = r.updateIfNeeded(ctx, c, published)
		return err
	})
	if err != nil {
		return nil, err
	}
	if waitedFor := e.State.Folder.Value.Revision; p.State.Folder.Value.Revision != waitedFor {
		return nil, fmt.Errorf("another command published in place of revision %s during the wait; run this again", waitedFor)
	}
	return p, nil
}

// patch takes the one step of an update that applies the patches. Revoking is left until the controller has rolled.
func (r Run) patch(ctx context.Context, c *state.Cluster) error {
	r.PatchNow = true
	return r.locked(ctx, c.PublishDir(), "apply", func(ctx context.Context) error {
		p, systems, err := r.replan(ctx, c, published)
		if err != nil {
			return err
		}
		if err := p.Err(); err != nil {
			return err
		}
		p.Steps = slices.DeleteFunc(p.Steps, func(step plan.Step) bool { return step.Action != plan.ApplyPatches })
		return r.executor(p, systems).execute(ctx)
	})
}

// patiently makes a wait outlast a cluster that stops answering for a while, as when an API server restarts.
func patiently(awaited func(*state.State) (string, error)) func(*state.State) (string, error) {
	return func(s *state.State) (string, error) {
		waiting, unseen := awaited(s)
		if unseen != nil {
			waiting = fmt.Sprintf("the cluster to answer (%v)", unseen)
		}
		return waiting, nil
	}
}
