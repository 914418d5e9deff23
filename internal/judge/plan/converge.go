package plan

import (
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file makes the live objects match. kops applies an addon only when its manifest changes, prunes only some, and undoes only some edits.

// converge restores what is missing or edited, and deletes what has left the package.
// It leaves alone an object that is about to get another version, since to restore the old one could replace its nodes twice.
func converge(s *Situation) (d Decision) {
	live, unseen := s.LiveObjects()
	if !s.restores() || unseen != nil || s.kopsIsDue() {
		return d
	}
	// Additional objects belong together: a pool is about to get another version if its class is.
	arrived := func(wanted *kube.Object) bool {
		return wanted != nil && s.HasArrived(s.Next, s.Delivery, wanted) && (!s.Delivery.AwaitsKops() || !kube.IsOurs(wanted))
	}
	if gaps := lists.Filter(s.Gaps, func(gap state.Gap) bool { return arrived(gap.Wanted) }); len(gaps) > 0 {
		d.take(Step{Action: Restore, Gaps: gaps})
	}
	wanted := state.WantedObjects(s.Next, s.KopsAddonToCome())
	restrained := lists.Filter(kube.OfKind(live, kube.NodePool), func(pool *kube.Object) bool {
		return kube.IsManagedBy(pool, names.RestraintManager) && arrived(kube.Find(wanted, pool))
	})
	if len(restrained) > 0 && len(s.Delivery.ShipsLater) == 0 {
		d.take(Step{Action: HandBack, Objects: restrained})
	}
	// While any addon is on its way, the control plane may still apply one that has the object.
	if left := leftOver(s); len(left) > 0 && s.Applied.Err == nil && len(s.Delivery.NotApplied(s.Applied.Value)) == 0 && !s.NeedsPublish {
		d.take(Step{Action: Prune, Objects: left})
	}
	return d
}

// leftOver returns our live objects that have left the package, and are not being deleted yet.
func leftOver(s *Situation) []*kube.Object {
	return lists.Map(lists.Filter(s.Gaps, func(gap state.Gap) bool { return gap.Wanted == nil && !gap.Deleting() }), state.Gap.Object)
}

// Pruned returns the objects that the command deletes from the cluster, now or in a later round.
func (s *Situation) Pruned() []*kube.Object {
	if !s.restores() {
		return nil
	}
	return leftOver(s)
}

// Unclosed returns the gaps that the command leaves, and that no delivery on its way will close.
func (s *Situation) Unclosed() (gaps []state.Gap) {
	if s.restores() || s.delivers() {
		return nil
	}
	return lists.Filter(s.Gaps, func(gap state.Gap) bool {
		return s.HasArrived(s.Next, s.Delivery, gap.Object()) && !gap.AwaitsPatcher()
	})
}
