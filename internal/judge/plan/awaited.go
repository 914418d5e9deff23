package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// CheckDeliverable refuses to wait for what will not come by itself.
func (s *Situation) CheckDeliverable() error {
	_, unseen := s.LiveObjects()
	if err := cmp.Or(s.Bootstrap.Err, unseen, s.Applied.Err); err != nil {
		return fmt.Errorf("it is not known whether the cluster has the package: %w", err)
	}
	return s.awaitsUser()
}

// awaitsUser says what the user has yet to do for the package to be delivered, if anything.
func (s *Situation) awaitsUser() error {
	stage, ship := commands{s.Commands.Ours("update", "--yes")}, s.kopsUpdate()
	if !s.Waits { // only `update --wait` shows that the user runs kops
		stage = commands{s.Commands.Ours("apply", "--yes")}
		ship = stage
	}
	switch reads, known := s.ControlPlane.Value.Reads(store.OurChannelIn(s.Spec.Value.Channels)); {
	case len(s.Delivery.NotStaged) > 0:
		return fmt.Errorf("the cluster will not get the package until you run %s", stage)
	case s.Delivery.ByChannel && !s.Spec.Value.AppliedListsChannel(), !s.Delivery.ByChannel && len(s.Delivery.NotShipped) > 0:
		return fmt.Errorf("the cluster will not get the package until you run %s", ship)
	case s.Spec.Value.ChannelCopy != "" && s.CopyRevision.Err == nil && s.CopyRevision.Value != s.Folder.Value.Revision:
		return fmt.Errorf("the cluster will not get the package until you copy it to %s, which the cluster lists; `%s` says how",
			s.Spec.Value.ChannelCopy, s.Commands.Ours("update"))
	case s.Delivery.ByChannel && known && !reads:
		return s.ErrNeedsRoll()
	}
	return nil
}

// ErrNeedsRoll says that the control plane does not read the channel yet.
func (s *Situation) ErrNeedsRoll() error {
	return fmt.Errorf("the package is published, but the control plane reads spec.addons only when it boots; run `%s`, and then this command again", s.rollControlPlane())
}

// AddonsAwaited names the addons, ours and kops's Karpenter, that the control plane has yet to apply, or the objects that others have.
func AddonsAwaited(s *state.State, p *contents.Package, delivery state.Delivery) (string, error) {
	if delivery.External {
		if missing, unseen := s.NotLive(p); unseen != nil || len(missing) > 0 {
			return "your delivery tool to apply " + list(missing), unseen
		}
	}
	waiting := delivery.NotApplied(s.Applied.Value)
	if !s.KopsAddonApplied() {
		waiting = append(waiting, store.KarpenterAddon)
	}
	if len(waiting) == 0 {
		return "", s.Applied.Err
	}
	return "the control plane to apply " + list(waiting), s.Applied.Err
}

// Differs is the code of the error for a cluster that is not as its package says, and that will not become so by itself.
const Differs problem.Code = "cluster-differs"

// Awaited says what is still to happen until a cluster has all of a package, or returns "". It fails with Differs if waiting would not help.
func Awaited(s *state.State, p *contents.Package, delivery state.Delivery) (string, error) {
	if waiting, unseen := AddonsAwaited(s, p, delivery); waiting != "" || unseen != nil {
		return waiting, unseen
	}
	gaps, unseen := s.Gaps(p, s.Bootstrap.Value.KopsAddon)
	if unseen != nil {
		return "", unseen
	}
	var unpatched, going, lasting []string
	for _, gap := range gaps {
		switch {
		case gap.AwaitsPatcher():
			unpatched = append(unpatched, kube.Name(gap.Live))
		case gap.Wanted == nil && gap.Deleting():
			going = append(going, kube.Name(gap.Live))
		default:
			lasting = append(lasting, gap.String())
		}
	}
	switch going = append(going, s.ClaimsOfRemovedPools(p)...); {
	case len(lasting) > 0:
		return "", problem.New(Differs, "the cluster is not as its package says: %s", display.List(lasting, 8))
	case len(unpatched) > 0:
		return "the patcher to patch " + list(unpatched), nil
	case rolloutAwaited(s) != "":
		return rolloutAwaited(s), nil
	case len(going) > 0:
		return list(going) + " to go", nil
	}
	return "", nil
}

// rolloutAwaited says what keeps Karpenter's Deployment from being rolled out, or returns "".
func rolloutAwaited(s *state.State) string {
	controller := s.Controller.Value
	if controller == nil {
		return "Karpenter's Deployment to be made"
	}
	status, want := controller.Status, *cmp.Or(controller.Spec.Replicas, new(int32(1)))
	if status.ObservedGeneration < controller.Generation {
		return "Karpenter to start rolling out" // the counts are still those of the last rollout
	}
	if status.UpdatedReplicas < want || status.Replicas > status.UpdatedReplicas || status.AvailableReplicas < want {
		return fmt.Sprintf("Karpenter to roll out (%d of %d pods are new, and %d available)", status.UpdatedReplicas, want, status.AvailableReplicas)
	}
	return ""
}

// Awaited says what a step still waits for in a State, or returns "".
func (step Step) Awaited(s *state.State) (string, error) {
	var left []string
	var unseen error
	switch step.Action {
	case DeletePools: // the garbage collector deletes a pool's NodeClaims
		left, unseen = claimsOf(s, step.Names), s.Claims.Err
	case DeleteClasses:
		var live []*kube.Object
		live, unseen = s.LiveObjects()
		left = kube.Names(lists.Filter(live, func(class *kube.Object) bool { return kube.Find(step.Objects, class) != nil }))
	case AwaitInstances:
		left, unseen = instancesOf(s, step.Names), s.Instances.Err
	case AwaitController:
		for _, need := range s.Running.Value.Needs {
			if isQueue(need) && slices.Contains(step.Names, need.Name) || need == (release.Need{Kind: release.NeedRole, Name: s.Cluster.Role()}) || need.Kind == release.NeedInstanceRole {
				return "the controller to stop using " + need.String(), nil
			}
		}
		unseen = s.Running.Err
	}
	if len(left) > 0 {
		return list(left) + " to go", unseen
	}
	return "", unseen
}
