package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// UpdateAndWait is Update, followed by a wait until the cluster has what is published. With Yes, it then revokes.
func (r Run) UpdateAndWait(ctx context.Context, c *state.Cluster, render Renderer) (*Plan, error) {
	r.Waits = true
	plan, err := r.updateLocked(ctx, c, render)
	if err != nil {
		return nil, err
	}
	if r.Yes && plan.awaitsTerraform() {
		return plan, r.conclude(plan, "") // nothing is published until Terraform has run
	}
	last, err := r.waitAndFinish(ctx, c, false)
	if err != nil {
		return nil, err
	}
	if !r.Yes {
		last = plan
	}
	return plan, r.conclude(last, last.outcome())
}

// outcome ends a wait. It says why nothing was revoked, if that is so.
func (p *Plan) outcome() string {
	text := fmt.Sprintf("%s has the package that is published.", p.state.Cluster)
	if p.hold != "" {
		text += fmt.Sprintf("\nNothing was deleted or narrowed in AWS: %s.", p.hold)
	}
	return text
}

// waitAndFinish waits until the cluster has the published package, and then takes the steps that were held back until then.
// It holds no lock while it waits, so that another command can correct a package that does not work.
func (r Run) waitAndFinish(ctx context.Context, c *state.Cluster, patchNow bool) (*Plan, error) {
	r.Repair, r.FailOn = false, nil
	plan, systems, err := r.replan(ctx, c, published)
	if err != nil {
		return nil, err
	}
	if err := plan.checkDeliverable(); err != nil {
		return nil, err
	}
	next, delivery, e := plan.next, plan.delivery, r.executor(plan, systems)
	if err := e.await(ctx, patiently(func(s *state.State) (string, error) { return addonsAwaited(s, next, delivery) })); err != nil {
		return nil, err
	}
	if patchNow && len(next.Patches) > 0 {
		if err := r.patch(ctx, c); err != nil {
			return nil, err
		}
	}
	if err := e.await(ctx, patiently(func(s *state.State) (string, error) { return rolloutAwaited(s, next) })); err != nil || !r.Yes {
		return plan, err
	}
	err = r.locked(ctx, c.PublishDir(), "update", func(ctx context.Context) (err error) {
		plan, err = r.updateIfNeeded(ctx, c, published)
		return err
	})
	if err != nil {
		return nil, err
	}
	if waitedFor := e.state.Folder.Value.Revision; plan.state.Folder.Value.Revision != waitedFor {
		return nil, fmt.Errorf("another command published in place of revision %s during the wait; run this again", waitedFor)
	}
	return plan, nil
}

// patch takes the one step of an update that applies the patches. Revoking is left until the controller has rolled.
func (r Run) patch(ctx context.Context, c *state.Cluster) error {
	r.PatchNow = true
	return r.locked(ctx, c.PublishDir(), "apply", func(ctx context.Context) error {
		plan, systems, err := r.replan(ctx, c, published)
		if err != nil {
			return err
		}
		if err := plan.Err(); err != nil {
			return err
		}
		plan.Steps = slices.DeleteFunc(plan.Steps, func(step Step) bool { return step.Action != ApplyPatches })
		return r.executor(plan, systems).execute(ctx)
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

// checkDeliverable refuses to wait for what will not come by itself.
func (p *Plan) checkDeliverable() error {
	s := p.state
	_, unseen := s.LiveObjects()
	if err := cmp.Or(s.Bootstrap.Err, unseen, s.Applied.Err); err != nil {
		return fmt.Errorf("it is not known whether the cluster has the package: %w", err)
	}
	return p.awaitsUser()
}

// awaitsUser says what the user has yet to do for the package to be delivered, if anything.
func (p *Plan) awaitsUser() error {
	s := p.state
	switch reads, known := s.ControlPlane.Value.Reads(store.OurChannelIn(s.Spec.Value.Channels)); {
	case len(p.delivery.NotStaged) > 0:
		return fmt.Errorf("the cluster will not get the package until you run `%s`", p.command("kops-karpenter update", "--yes"))
	case p.delivery.ByChannel && !s.Spec.Value.AppliedListsChannel(), !p.delivery.ByChannel && len(p.delivery.NotShipped) > 0:
		return fmt.Errorf("the cluster will not get the package until you run %s", p.kopsUpdate())
	case s.Spec.Value.ChannelCopy != "" && s.CopyRevision.Err == nil && s.CopyRevision.Value != s.Folder.Value.Revision:
		return fmt.Errorf("the cluster will not get the package until you copy it to %s, which the cluster lists; `%s` says how",
			s.Spec.Value.ChannelCopy, p.command("kops-karpenter update"))
	case p.delivery.ByChannel && known && !reads:
		return p.errNeedsRoll()
	}
	return nil
}

func (p *Plan) errNeedsRoll() error {
	return fmt.Errorf("the package is published, but the control plane reads spec.addons only when it boots; run `%s`, and then this command again", p.rollControlPlane())
}

// addonsAwaited names the addons, ours and kops's Karpenter, that the control plane has yet to apply, or the objects that others have.
func addonsAwaited(s *state.State, p *contents.Package, delivery state.Delivery) (string, error) {
	if delivery.External {
		if missing, unseen := s.NotLive(p); unseen != nil || len(missing) > 0 {
			return "your delivery tool to apply " + list(missing), unseen
		}
	}
	waiting := delivery.NotApplied(s.Applied.Value)
	if hash := s.Bootstrap.Value.Hashes[store.KarpenterAddon]; hash != "" && s.Applied.Value[store.KarpenterAddon].Hash != hash {
		waiting = append(waiting, store.KarpenterAddon)
	}
	if len(waiting) == 0 {
		return "", s.Applied.Err
	}
	return "the control plane to apply " + list(waiting), s.Applied.Err
}

// rolloutAwaited says what is still to happen once the addons are applied.
func rolloutAwaited(s *state.State, p *contents.Package) (string, error) {
	live, unseen := s.LiveObjects()
	if unseen != nil {
		return "", unseen
	}
	if pending := p.PendingPatches(live); len(pending) > 0 {
		return "the patcher to patch " + list(kube.Names(pending)), nil
	}
	controller := s.Controller.Value
	if controller == nil {
		return "Karpenter's Deployment to be made", nil
	}
	status, want := controller.Status, *cmp.Or(controller.Spec.Replicas, new(int32(1)))
	if status.ObservedGeneration < controller.Generation {
		return "Karpenter to start rolling out", nil // the counts are still those of the last rollout
	}
	if status.UpdatedReplicas < want || status.Replicas > status.UpdatedReplicas || status.AvailableReplicas < want {
		return fmt.Sprintf("Karpenter to roll out (%d of %d pods are new, and %d available)", status.UpdatedReplicas, want, status.AvailableReplicas), nil
	}
	return "", nil
}
