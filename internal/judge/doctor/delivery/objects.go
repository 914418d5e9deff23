package delivery

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// liveObjects returns the objects that we may ship or patch, or why they cannot be held against the state store.
func liveObjects(s *state.State) ([]*kube.Object, error) {
	objects, _ := s.LiveObjects() // each of its reasons is given below
	return objects, errors.Join(s.Published.Err, s.Bootstrap.Err, s.Applied.Err, s.Labelled.Err, s.Controller.Err, s.Pools.Err, s.Classes.Err)
}

// Objects finds what was changed or deleted after it was applied. kops does not notice, since the addon's hash is the same.
func Objects(p *check.Pass, s *state.State) error {
	if s.Published.Value == nil && len(s.Bootstrap.Value.KopsAddon) == 0 {
		return check.OrNotApplicable(errors.Join(s.Published.Err, s.Bootstrap.Err))
	}
	published := s.Package()
	live, unseen := liveObjects(s)
	delivery, err := s.DeliveryOf(published)
	gaps, gapsErr := s.Gaps(published, s.Bootstrap.Value.KopsAddon)
	if err := cmp.Or(unseen, err, gapsErr); err != nil {
		return err
	}
	for _, gap := range gaps {
		// A missing pool or controller of kops's has a check of its own.
		if want := gap.Wanted; want != nil && s.HasArrived(published, delivery, want) &&
			(gap.Live != nil || kube.IsOurs(want) || want.GetKind() != kube.NodePool && want.GetKind() != kube.Deployment) {
			reportGap(p, s, gap)
		}
	}
	if s.Published.Value == nil || !s.IsDelivered(published) {
		return nil
	}
	return comparePatches(p, s, live)
}

// reportGap leaves the fields of our patch to comparePatches.
func reportGap(p *check.Pass, s *state.State, gap state.Gap) {
	differences := gap.Differences
	if gap.Patch != nil && gap.Live != nil {
		differences = differences[:len(differences)-len(kube.ComparePatch(gap.Live, gap.Patch))]
	}
	why, fixes := "kops applies an addon once, and does not undo later changes.", Redeliver(p, s, kube.AddonOf(gap.Wanted))
	if s.Package().External() {
		why = "It was changed after it was applied, or on its way there. Changes of your own belong in spec.patches."
	} else if !lists.All(differences, kube.Difference.UndoneByKops) {
		fixes = fixes[:1] // only `apply` removes what another manager has added
	}
	reportDifferences(p, gap.Wanted, gap.Live, differences, why, fixes)
}

func reportDifferences(p *check.Pass, want, have *kube.Object, differences []kube.Difference, why string, fixes []check.Fix) {
	object := check.ObjectOf(want.GetKind(), want)
	f := check.Finding{Code: "object-differs", Object: object, Summary: object.String() + " is missing", Fixes: fixes}
	f.Evidence = []string{"What was published has it, and the cluster does not.", why}
	if have == nil && want.GetKind() == kube.NodePool {
		f.Evidence = append(f.Evidence, nodesOfDeletedPool)
	}
	if have != nil {
		// The queue's setting has a check of its own.
		fields := slices.DeleteFunc(kube.Paths(differences), func(field string) bool { return strings.Contains(field, "["+names.QueueSetting+"]") })
		if len(fields) == 0 {
			return
		}
		f.Summary, f.Evidence[0] = object.String()+" is not as it was published", "It differs in "+display.Series(fields)+"."
	}
	p.Report(f)
}
