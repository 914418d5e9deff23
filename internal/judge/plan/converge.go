package plan

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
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
	restore, handBack := Step{Action: Restore}, Step{Action: HandBack}
	for _, gap := range s.Gaps {
		if gap.Wanted != nil && s.HasArrived(s.Next, s.Delivery, gap.Wanted) {
			restore.Gaps, restore.Objects = append(restore.Gaps, gap), append(restore.Objects, gap.Wanted)
		}
	}
	if len(restore.Gaps) > 0 {
		d.take(restore)
	}
	wanted := state.WantedObjects(s.Next, s.KopsAddonToCome())
	for _, pool := range kube.OfKind(live, kube.NodePool) {
		if want := kube.Find(wanted, pool); kube.IsManagedBy(pool, names.RestraintManager) && want != nil && s.HasArrived(s.Next, s.Delivery, want) && !s.Delivery.ShipsLater {
			handBack.Objects = append(handBack.Objects, pool)
		}
	}
	if len(handBack.Objects) > 0 {
		d.take(handBack)
	}
	// While any addon is on its way, the control plane may still apply one that has the object.
	if left := leftOver(s); len(left) > 0 && s.Applied.Err == nil && len(s.Delivery.NotApplied(s.Applied.Value)) == 0 && !s.NeedsPublish {
		d.take(Step{Action: Prune, Objects: left})
	}
	return d
}

// leftOver returns our live objects that have left the package, and are not being deleted yet.
func leftOver(s *Situation) (objects []*kube.Object) {
	for _, gap := range s.Gaps {
		if gap.Wanted == nil && !gap.Deleting() {
			objects = append(objects, gap.Live)
		}
	}
	return objects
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
	return slices.DeleteFunc(slices.Clone(s.Gaps), func(gap state.Gap) bool {
		return !s.HasArrived(s.Next, s.Delivery, gap.Object()) || gap.AwaitsPatcher()
	})
}
