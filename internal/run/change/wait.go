package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// UpdateAndWait is Update, followed by a wait until the cluster has what is published. With Yes, it makes the live objects match, and revokes.
func (r Run) UpdateAndWait(ctx context.Context, c *state.Cluster, render Renderer) (*plan.Plan, error) {
	r.Waits = true
	p, err := r.update(ctx, c, "update", render)
	if err != nil {
		return nil, err
	}
	if r.Yes && p.AwaitsTerraform() {
		return p, r.conclude(p, "") // nothing is published until Terraform has run
	}
	last, err := r.waitAndFinish(ctx, c)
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
	text := fmt.Sprintf("%s has the package that is published.", p.Cluster)
	if p.Hold != "" {
		text += fmt.Sprintf("\nNothing was deleted or narrowed in AWS: %s.", p.Hold)
	}
	return text
}

// waitAndFinish waits until the cluster has the published package, and then takes the steps that were held back until then.
// It holds no lock while it waits, so that another command can correct a package that does not work.
func (r Run) waitAndFinish(ctx context.Context, c *state.Cluster) (*plan.Plan, error) {
	c, err := c.Reopen(ctx)
	if err != nil {
		return nil, err
	}
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	r.Repair, r.Reviewed = false, folder.Revision()
	p, systems, err := r.makePlan(ctx, c, published)
	if err != nil {
		return nil, err
	}
	if err := p.CheckDeliverable(); err != nil {
		return nil, err
	}
	e := r.executor(p, systems)
	if err := e.await(ctx, patiently(func(s *state.State) (string, error) { return plan.AddonsAwaited(s, p.Next, p.Delivery) })); err != nil {
		return nil, err
	}
	if r.Yes {
		// Revoking is left until the controller has rolled.
		if _, err := r.finish(ctx, c, plan.Restore, plan.HandBack, plan.Prune); err != nil {
			return nil, err
		}
	}
	matches := patiently(func(s *state.State) (string, error) { return plan.Awaited(s, p.Next, p.Delivery) })
	if err := e.await(ctx, matches); err != nil || !r.Yes {
		return p, err
	}
	last, err := r.finish(ctx, c)
	if err != nil {
		return nil, err
	}
	return last, e.await(ctx, matches)
}

// finish takes more steps towards the published package: those with one of some actions, or else all.
func (r Run) finish(ctx context.Context, c *state.Cluster, only ...plan.Action) (p *plan.Plan, err error) {
	err = r.locked(ctx, c.PublishDir(), "update", func(ctx context.Context) error {
		var systems *state.Systems
		switch p, systems, err = r.replan(ctx, c, published); {
		case err != nil:
			return err
		case p.NextRevision != r.Reviewed:
			return fmt.Errorf("another command published in place of revision %s during the wait; run this again", r.Reviewed)
		case p.Refused():
			return p.Err()
		}
		// The spec may have been edited during the wait, and so is no longer known to be what kops has applied.
		p.Steps = slices.DeleteFunc(p.Steps, func(step plan.Step) bool { return step.Action == plan.RecordAppliedSpec })
		return r.executor(p, systems).execute(ctx, only...)
	})
	return p, err
}

// patiently makes a wait outlast a cluster that stops answering for a while, as when an API server restarts.
func patiently(awaited func(*state.State) (string, error)) func(*state.State) (string, error) {
	return func(s *state.State) (string, error) {
		waiting, err := awaited(s)
		if err != nil && !problem.Has(err, plan.Differs) {
			return fmt.Sprintf("the cluster to answer (%v)", err), nil
		}
		return waiting, err
	}
}
