package change

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func (e *executor) restrain(ctx context.Context, restraints []*kube.Object) error {
	live, err := e.LiveObjects()
	for _, restraint := range restraints {
		fields := strings.Replace(display.Series(kube.SortedKeys(kube.SpecOf(restraint))), "disruption", "budgets", 1)
		err = errors.Join(err, e.logged(e.Cluster.Restrain(ctx, kube.Find(live, restraint), restraint), "Set the %s of %s", fields, kube.Name(restraint)))
	}
	return err
}

func (e *executor) handBack(ctx context.Context, pools []*kube.Object) error {
	live, err := e.LiveObjects()
	for _, pool := range pools {
		err = errors.Join(err, e.Cluster.HandBack(ctx, kube.Find(live, pool)))
	}
	return err
}

// restore closes each gap. One that fails does not keep the others back.
func (e *executor) restore(ctx context.Context, gaps []state.Gap) (err error) {
	for _, gap := range gaps {
		err = errors.Join(err, e.close(ctx, gap))
	}
	return err
}

// close applies the patch first, so that a field which a hand edit has taken from it is never missing.
func (e *executor) close(ctx context.Context, gap state.Gap) error {
	if gap.Deleting() {
		// A class waits for its nodes to go, and launches none meanwhile. They find a new one by its name.
		if err := e.Cluster.FinishDeleting(ctx, gap.Live); err != nil {
			return err
		}
		gap.Live = nil
	}
	if gap.Live != nil {
		if err := e.patch(ctx, gap); err != nil || gap.OnlyLacksPatch() {
			return err
		}
	}
	var addedBy []string
	for _, d := range gap.Differences {
		if d.Added {
			addedBy = append(addedBy, d.Managers...)
		}
	}
	switch err := e.Cluster.Restore(ctx, gap.Wanted, addedBy); {
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err): // the user may not write it, or its CRD is gone too
		return e.logged(e.Cluster.ForgetAddons(ctx, e.addonsThatRestore(gap)), "Left %s for the control plane to restore: %v", kube.Name(gap.Wanted), err)
	case err != nil:
		return err
	}
	if e.log("Restored %s", kube.Name(gap.Wanted)); gap.Live != nil {
		return nil
	}
	return e.afterRecreating(ctx, gap)
}

// afterRecreating does what an object needs once it has been made anew.
func (e *executor) afterRecreating(ctx context.Context, gap state.Gap) (err error) {
	if gap.Patch != nil {
		err = e.logged(e.Cluster.Patch(ctx, nil, gap.Patch, false), "Patched %s", kube.Name(gap.Patch))
	}
	if gap.Wanted.GetKind() == "ServiceAccount" && gap.Wanted.GetName() == names.Controller {
		err = errors.Join(err, e.logged(e.Cluster.RestartController(ctx), "Restarted Karpenter, whose token was that of the deleted ServiceAccount"))
	}
	return err
}

// patch takes the patch's fields from whoever has them, unless that is kops. It does so even if they have our values,
// or they would go with the other fields of that manager.
func (e *executor) patch(ctx context.Context, gap state.Gap) error {
	if gap.Patch == nil {
		return nil
	}
	blockers := gap.Blockers()
	force := len(blockers) > 0 && !slices.Contains(blockers, names.KopsManager)
	return e.logged(e.Cluster.Patch(ctx, gap.Live, gap.Patch, force), "Patched %s", kube.Name(gap.Patch))
}

// addonsThatRestore names the addons that have an object and its CRD.
func (e *executor) addonsThatRestore(gap state.Gap) []string {
	addons := []string{store.KarpenterAddon}
	if kube.IsOurs(gap.Wanted) {
		addons = append(addons, e.Delivery.Carrier(names.CRDs), e.Delivery.Carrier(kube.AddonOf(gap.Wanted)))
	}
	return addons
}
