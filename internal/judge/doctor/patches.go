package doctor

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// conflicts returns the fields that other managers keep from the patcher, once it has the published patches.
func (c *checker) conflicts() []diff.Conflict {
	live, err := c.live()
	if err != nil || c.Published.Value == nil || !c.delivered() {
		return nil
	}
	return diff.PatchConflicts(c.Published.Value, live)
}

// comparePatches finds the published patches that are not in force, and says why.
func (c *checker) comparePatches(live []*kube.Object) error {
	conflicts, patcher := c.conflicts(), c.Patcher.Value
	if patcher == nil {
		return c.Patcher.Err // or it is reported as missing
	}
	fault := c.patcherFault(conflicts)
	arrived := lastApplied(live, kube.ConfigMap, names.Patcher)
	for _, patch := range c.Published.Value.Patches {
		have := kube.Find(live, patch)
		blocking := filter(conflicts, func(conflict diff.Conflict) bool { return conflict.Object == kube.IDOf(patch) })
		switch success := patcher.Status.LastSuccessfulTime; {
		case len(blocking) > 0:
			c.add(c.conflicted(objectOf(patch.GetKind(), patch), blocking))
		case have == nil || len(kube.ComparePatch(have, patch)) == 0:
		case fault != nil && c.old(fault.Since): // it is reported as the cause
		case success == nil || !success.After(arrived):
			f := c.pendingPatch(have, patch)
			f.Since = arrived
			c.add(f)
		default:
			c.compare(patch, have, kube.ComparePatch, "The patcher sets it again on its next run.", c.runPatcher())
		}
	}
	return nil
}

func (c *checker) pendingPatch(have, patch *kube.Object) Finding {
	object, difference := objectOf(patch.GetKind(), patch), "It differs in "+listed(kube.Paths(kube.ComparePatch(have, patch)))+"."
	return Finding{
		Code: patchPending, Object: object, Summary: "The patch of " + object.String() + " is pending",
		Evidence: []string{difference, "The patcher has the patch, and has not finished a run since it arrived. It runs every two minutes."},
		Fixes:    []Fix{c.runPatcher()},
	}
}

func (c *checker) conflicted(object Object, conflicts []diff.Conflict) Finding {
	f := Finding{Code: patchConflict, Object: object, Summary: "Another manager blocks our patch of " + object.String()}
	for _, conflict := range conflicts {
		f.Evidence = append(f.Evidence, conflict.String()+".")
	}
	f.Evidence = append(f.Evidence, "The patcher takes no field by force, so none of the patch is applied, now or after later changes to the config.")
	command := conflicts[0].TakeBack(func(args ...string) string { return c.kubectl(append([]string{"-n", names.Namespace}, args...)...) })
	switch {
	case slices.ContainsFunc(conflicts, diff.Conflict.WithKops):
		f.Fixes = []Fix{c.update("kops now sets that field, so publish a package without it. If your config sets it, take it out first.")}
	case command == "":
		f.Fixes = []Fix{{Text: "Settle the conflict with kops first, and then run doctor again."}}
	default:
		text := "Apply the whole patch by force, which takes the field back. To keep the value that it has now, publish that first."
		if object.Kind != kube.Deployment {
			text += " A change to a pool's template or to a class replaces the nodes."
		}
		f.Fixes = []Fix{{text, command}}
	}
	return f
}
