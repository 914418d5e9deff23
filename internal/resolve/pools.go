package resolve

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/input"
)

// kopsDefaultSize is the minSize and maxSize of an ordinary group that sets none.
const kopsDefaultSize = 2

// Pools says which groups become pools, and who makes them.
type Pools struct {
	// Ours is set if the package ships the NodePools and EC2NodeClasses. Otherwise kops makes them, and the package patches them.
	Ours bool
	// Groups are those whose pools the package ships or patches.
	Groups []*input.Group
	// MadeByKops names the pools that kops makes.
	MadeByKops []string
	// NoLongerPatched names those of them that an earlier package patched. They get an empty patch, which takes our fields back.
	NoLongerPatched []string
}

// WantsPool reports whether the input asks us to ship or patch a pool for a group. The cluster and the config may be nil.
func WantsPool(cluster *kops.Cluster, config *api.ConfigSpec, group *kops.InstanceGroup) bool {
	_, listed := ptr.Deref(config, api.ConfigSpec{}).NodePools[group.Name]
	return group.Spec.Role.HasNode() && (listed || group.IsKarpenterManaged() && cluster != nil && !KopsRunsKarpenter(cluster))
}

func (r *resolver) resolvePools() {
	pools, listed := &r.Pools, r.Cluster.Config.NodePools
	pools.Ours = r.Controller.Ours || !r.Kops.MakesPools

	var known []string
	for _, g := range r.Cluster.Groups {
		known = append(known, g.Name)
		_, isListed := listed[g.Name]
		if isListed && !g.Spec.Role.HasNode() {
			r.Errorf(r.Cluster.ConfigAt.Key("nodePools").Key(g.Name), "this group's role is %s, and Karpenter launches only the role Node; remove it here", g.Spec.Role)
		}
		if WantsPool(r.Cluster.Cluster, &r.Cluster.Config, g.InstanceGroup) && r.canBePool(g) {
			pools.Groups = append(pools.Groups, g)
		}
		if pools.Ours || !g.IsKarpenterManaged() {
			continue
		}
		pools.MadeByKops = append(pools.MadeByKops, g.Name)
		if isListed || slices.Contains(r.Facts.given.History.PatchedGroups, g.Name) {
			r.Facts.Known.History.PatchedGroups = append(r.Facts.Known.History.PatchedGroups, g.Name)
			if !isListed {
				pools.NoLongerPatched = append(pools.NoLongerPatched, g.Name)
			}
		}
	}
	for name := range listed {
		if !slices.Contains(known, name) {
			r.Errorf(r.Cluster.ConfigAt.Key("nodePools").Key(name), "the cluster %s has no InstanceGroup %q; %s", r.Name, name, input.Suggest(name, known))
		}
	}
	if r.Controller.Ours && len(pools.Groups) == 0 {
		r.Notes = append(r.Notes, "the package has no pool; to get one, list a group of size 0 under spec.nodePools of a KarpenterAddon")
	}
}

func (r *resolver) canBePool(g *input.Group) bool {
	listing := r.Cluster.ConfigAt.Key("nodePools").Key(g.Name)
	switch {
	case len(validation.IsDNS1123Subdomain(g.Name)) > 0 || len(validation.IsValidLabelValue(g.Name)) > 0:
		r.Errorf(g.At.Path("metadata.name"), "%q cannot name a pool; use at most 63 lower-case letters, digits, dashes and dots", g.Name)
	case g.IsKarpenterManaged() && r.Controller.Ours && r.Kops.GroupsNeedAddon:
		r.Errorf(g.At.Spec("manager"), "kops %s rejects this unless spec.karpenter.enabled is true; use an ordinary group of size 0, and list it under spec.nodePools", r.Kops.Version.Short())
	case g.IsKarpenterManaged():
		return true
	case !r.Controller.Ours:
		r.Errorf(listing, "with kops's Karpenter a pool comes from a group with `manager: Karpenter`, and this one (%s) has an ASG; list such a group", g.At)
	case ptr.Deref(g.Spec.MinSize, kopsDefaultSize) != 0 || ptr.Deref(g.Spec.MaxSize, kopsDefaultSize) != 0:
		r.Errorf(g.At.Spec("maxSize"), "a pool takes only the node configuration of a group, whose ASG must stay empty. If this group has nodes, emptying it terminates them all; "+
			"copy it under a new name with minSize and maxSize 0 (`kops get ig %s -o yaml`, then `kops create -f`), and list the copy under spec.nodePools", g.Name)
	default:
		return true
	}
	return false
}
