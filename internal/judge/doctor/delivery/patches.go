package delivery

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// patchConflicts returns the fields that other managers keep from the patcher, once it has the published patches.
func patchConflicts(s *state.State) []diff.Conflict {
	live, err := liveObjects(s)
	if err != nil || s.Published.Value == nil || !Delivered(s) {
		return nil
	}
	return diff.PatchConflicts(s.Published.Value, live)
}

// comparePatches finds the published patches that are not in force, and says why.
func comparePatches(p *check.Pass, s *state.State, live []*kube.Object) error {
	conflicts, patcher := patchConflicts(s), s.Patcher.Value
	if patcher == nil {
		return s.Patcher.Err // or it is reported as missing
	}
	fault := patcherFault(p, s, conflicts)
	arrived := lastApplied(live, kube.ConfigMap, names.Patcher)
	for _, patch := range s.Published.Value.Patches {
		have := kube.Find(live, patch)
		blocking := lists.Filter(conflicts, func(conflict diff.Conflict) bool { return conflict.Object == kube.IDOf(patch) })
		switch success := patcher.Status.LastSuccessfulTime; {
		case len(blocking) > 0:
			p.Report(conflicted(p, check.ObjectOf(patch.GetKind(), patch), blocking))
		case have == nil || len(kube.ComparePatch(have, patch)) == 0:
		case fault != nil && p.Old(fault.Since): // it is reported as the cause
		case success == nil || !success.After(arrived):
			f := pendingPatch(p, have, patch)
			f.Since = arrived
			p.Report(f)
		default:
			compare(p, patch, have, kube.ComparePatch, "The patcher sets it again on its next run.", RunPatcher(p))
		}
	}
	return nil
}

func pendingPatch(p *check.Pass, have, patch *kube.Object) check.Finding {
	object, difference := check.ObjectOf(patch.GetKind(), patch), "It differs in "+display.Series(kube.Paths(kube.ComparePatch(have, patch)))+"."
	return check.Finding{
		Code: patchPending, Object: object, Summary: "The patch of " + object.String() + " is pending",
		Evidence: []string{difference, "The patcher has the patch, and has not finished a run since it arrived. It runs every two minutes."},
		Fixes:    []check.Fix{RunPatcher(p)},
	}
}

func conflicted(p *check.Pass, object check.Object, conflicts []diff.Conflict) check.Finding {
	f := check.Finding{Code: patchConflict, Object: object, Summary: "Another manager blocks our patch of " + object.String()}
	for _, conflict := range conflicts {
		f.Evidence = append(f.Evidence, conflict.String()+".")
	}
	f.Evidence = append(f.Evidence, "The patcher takes no field by force, so none of the patch is applied, now or after later changes to the config.")
	command := conflicts[0].TakeBack(func(args ...string) string {
		return p.Commands.Kubectl(append([]string{"-n", names.Namespace}, args...)...)
	})
	switch {
	case slices.ContainsFunc(conflicts, diff.Conflict.WithKops):
		f.Fixes = []check.Fix{p.Apply("kops now sets that field, so publish a package without it. If your config sets it, take it out first.")}
	case command == "":
		f.Fixes = []check.Fix{{Text: "Settle the conflict with kops first, and then run doctor again."}}
	default:
		text := "Apply the whole patch by force, which takes the field back. To keep the value that it has now, publish that first."
		if object.Kind != kube.Deployment {
			text += " A change to a pool's template or to a class replaces the nodes."
		}
		f.Fixes = []check.Fix{{Text: text, Command: command}}
	}
	return f
}
