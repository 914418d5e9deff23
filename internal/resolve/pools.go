package resolve

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/input"
)

// kopsDefaultSize is the minSize and maxSize of an ordinary group that sets none.
const kopsDefaultSize = 2

// Pools says which groups become pools, and who makes them.
type Pools struct {
	// Whole: we ship whole objects. Otherwise kops makes them, and we patch them.
	Whole  bool
	Groups []*input.Group
	// OfKops names the pools that kops makes.
	OfKops []string
	// Released names those of them that we once patched and now do not.
	Released []string
}

func (r *resolver) resolvePools() {
	pools, listed := &r.Pools, r.Cluster.Config.NodePools
	pools.Whole = r.Standalone() || !r.Kops.MakesPools

	var known []string
	for _, g := range r.Cluster.Groups {
		known = append(known, g.Name)
		_, isListed := listed[g.Name]
		wanted := isListed || (r.Standalone() && g.IsKarpenterManaged())
		if wanted && r.canBePool(g) {
			pools.Groups = append(pools.Groups, g)
		}
		if pools.Whole || !g.IsKarpenterManaged() {
			continue
		}
		pools.OfKops = append(pools.OfKops, g.Name)
		if isListed || slices.Contains(r.Facts.given.History.PatchedGroups, g.Name) {
			r.Facts.Known.History.PatchedGroups = append(r.Facts.Known.History.PatchedGroups, g.Name)
			if !isListed {
				pools.Released = append(pools.Released, g.Name)
			}
		}
	}
	for name := range listed {
		if !slices.Contains(known, name) {
			r.Errorf(r.Cluster.ConfigAt.Key("nodePools").Key(name), "the cluster %s has no InstanceGroup %q; %s", r.Name, name, input.Suggest(name, known))
		}
	}
	if r.Standalone() && len(pools.Groups) == 0 {
		r.Notes = append(r.Notes, "the package has no pool; to get one, list a group of size 0 under spec.nodePools of a KarpenterAddon")
	}
}

func (r *resolver) canBePool(g *input.Group) bool {
	listing := r.Cluster.ConfigAt.Key("nodePools").Key(g.Name)
	switch {
	case len(validation.IsDNS1123Subdomain(g.Name)) > 0 || len(validation.IsValidLabelValue(g.Name)) > 0:
		r.Errorf(g.At.Path("metadata.name"), "%q cannot name a pool; use at most 63 lower-case letters, digits, dashes and dots", g.Name)
	case !g.Spec.Role.HasNode():
		r.Errorf(listing, "this group's role is %s, and Karpenter launches only the role Node; remove it here", g.Spec.Role)
	case g.IsKarpenterManaged() && r.Standalone() && r.Kops.GroupsNeedAddon:
		r.Errorf(g.At.Spec("manager"), "kops %s rejects this unless spec.karpenter.enabled is true; use an ordinary group of size 0, and list it under spec.nodePools", r.Kops.Version.Short())
	case g.IsKarpenterManaged():
		return true
	case !r.Standalone():
		r.Errorf(listing, "with kops's Karpenter a pool comes from a group with `manager: Karpenter`, and this one (%s) has an ASG; list such a group", g.At)
	case ptr.Deref(g.Spec.MinSize, kopsDefaultSize) != 0 || ptr.Deref(g.Spec.MaxSize, kopsDefaultSize) != 0:
		r.Errorf(g.At.Spec("maxSize"), "this group lends its configuration to a pool, so its ASG must stay empty; set minSize and maxSize to 0, and bound the pool with nodePool.limits")
	default:
		return true
	}
	return false
}
