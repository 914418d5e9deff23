package state

import (
	"cmp"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// This file has the one answer to "does the cluster have it?".

// A Gap is an object in which the cluster is not as a package, or kops's Karpenter addon, wants it.
type Gap struct {
	// Live is nil if the object is missing, and Wanted if it is left over.
	Live, Wanted *kube.Object
	// Patch is what we add to an object of kops's, if anything.
	Patch *kube.Object
	// Differences are the fields that differ, including those that someone has added.
	Differences []kube.Difference
}

// Object returns the object that the gap is about.
func (g Gap) Object() *kube.Object { return cmp.Or(g.Wanted, g.Live) }

// Deleting reports whether the live object is on its way out.
func (g Gap) Deleting() bool { return g.Live != nil && g.Live.GetDeletionTimestamp() != nil }

// OnlyLacksPatch reports whether the object is as wanted, but for our patch.
func (g Gap) OnlyLacksPatch() bool {
	return g.Patch != nil && g.Live != nil && !g.Deleting() && len(kube.ComparePatch(g.Live, g.Patch)) == len(g.Differences)
}

// AwaitsPatcher reports whether the patcher closes the gap on its next run.
func (g Gap) AwaitsPatcher() bool { return g.OnlyLacksPatch() && len(g.Blockers()) == 0 }

// Blockers names the managers of the fields that our patch would change.
func (g Gap) Blockers() (managers []string) {
	if g.Patch == nil || g.Live == nil {
		return nil
	}
	for _, d := range kube.Conflicts(g.Live, g.Patch) {
		managers = append(managers, d.Managers...)
	}
	return managers
}

// String reads "nodepool/workers differs in spec.limits.cpu (set by kubectl-edit)".
func (g Gap) String() string {
	switch name := kube.Name(g.Object()); {
	case g.Live == nil:
		return name + " is missing"
	case g.Deleting():
		return name + " is being deleted"
	case g.Wanted == nil:
		return name + " is left over"
	default:
		fields := lists.Map(g.Differences, kube.Difference.String)
		return name + " differs in " + display.Series(fields)
	}
}

// Gaps compares the cluster with a package and with the objects of kops's Karpenter addon. Classes come after what they need, and pools last.
func (s *State) Gaps(p *contents.Package, kopsAddon []*kube.Object) ([]Gap, error) {
	live, unseen := s.ObjectsWithKops()
	if unseen != nil {
		return nil, unseen
	}
	wanted := WantedObjects(p, kopsAddon)
	var gaps []Gap
	for _, object := range wanted {
		gap := Gap{Live: kube.Find(live, object), Wanted: object, Patch: kube.Find(p.Patches, object)}
		if gap.Live != nil {
			gap.Differences = kube.ComparePatched(gap.Live, object, gap.Patch)
		}
		if gap.Live == nil || gap.Deleting() || len(gap.Differences) > 0 {
			gaps = append(gaps, gap)
		}
	}
	for _, object := range s.leftOver(p, wanted) {
		gaps = append(gaps, Gap{Live: object})
	}
	return gaps, nil
}

// ObjectsWithKops is LiveObjects with the rest of kops's Karpenter addon.
func (s *State) ObjectsWithKops() ([]*kube.Object, error) {
	live, unseen := s.LiveObjects()
	return append(live, lists.Filter(s.OfKopsAddon.Value, func(o *kube.Object) bool { return kube.Find(live, o) == nil })...), cmp.Or(unseen, s.OfKopsAddon.Err)
}

// WantedObjects returns a package's objects and those of kops's, in the order in which they are applied.
func WantedObjects(p *contents.Package, kopsAddon []*kube.Object) []*kube.Object {
	return inApplyOrder(slices.Concat(p.Objects, KopsObjects(p, kopsAddon)))
}

// KopsObjects returns the objects of kops's addon that we can read, and that a package leaves to kops.
func KopsObjects(p *contents.Package, kopsAddon []*kube.Object) []*kube.Object {
	return lists.Filter(kopsAddon, func(o *kube.Object) bool {
		return !p.ShipsController() && isReadable(o) && kube.Find(p.Objects, o) == nil
	})
}

func isReadable(object *kube.Object) bool {
	return slices.ContainsFunc(kube.ShippedKinds, func(kind kube.Kind) bool { return kube.IDOf(kind.Object(object.GetName())) == kube.IDOf(object) })
}

// IsUnwanted reports whether a live object is ours, and not among the WantedObjects of a package. A pool that is passing to kops is still wanted.
func IsUnwanted(live *kube.Object, p *contents.Package, wanted []*kube.Object) bool {
	passesToKops := kube.IsPoolOrClass(live) && slices.Contains(p.KopsPools, live.GetName())
	return kube.IsOurs(live) && len(live.GetOwnerReferences()) == 0 && kube.Find(wanted, live) == nil && !passesToKops
}

// leftOver returns the unwanted objects that may go. It spares a class that a pool which stays uses,
// and the patcher until the end of a move to standalone mode removes it.
func (s *State) leftOver(p *contents.Package, wanted []*kube.Object) []*kube.Object {
	live, _ := s.LiveObjects() // Gaps has seen to that
	left := lists.Filter(live, func(o *kube.Object) bool {
		return IsUnwanted(o, p, wanted) && (!p.ShipsController() || kube.AddonOf(o) != names.PatcherAddon)
	})
	return lists.Filter(left, func(o *kube.Object) bool {
		return o.GetKind() != kube.NodeClass || !slices.ContainsFunc(s.Pools.Value, func(pool Pool) bool {
			return pool.Class() == o.GetName() && !slices.Contains(left, pool.Raw)
		})
	})
}

// ClaimsOfRemovedPools names the NodeClaims that are going, or will, since their pool is gone or is not in a package.
func (s *State) ClaimsOfRemovedPools(p *contents.Package) (claims []string) {
	stays := map[string]bool{}
	for _, pool := range s.Pools.Value {
		stays[pool.Name] = !kube.IsOurs(pool.Raw)
	}
	for _, pool := range append(kube.NamesOfKind(p.Objects, kube.NodePool), p.KopsPools...) {
		stays[pool] = true
	}
	for _, claim := range s.Claims.Value {
		// One that has no owner was orphaned on purpose, and nothing deletes it.
		if pool, has := claim.Labels[karpv1.NodePoolLabelKey]; has && !stays[pool] && len(claim.OwnerReferences) > 0 {
			claims = append(claims, "nodeclaim/"+claim.Name)
		}
	}
	return claims
}
