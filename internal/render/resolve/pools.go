package resolve

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// kopsDefaultSize is the minSize and maxSize of an ordinary group that sets none.
const kopsDefaultSize = 2

// Pools says which pools there are, and who makes them.
type Pools struct {
	// Ours is set if the package ships every NodePool and EC2NodeClass. Otherwise kops makes those of each Karpenter group,
	// which the package patches, and the package ships only pools of other names.
	Ours bool
	// All lists the pools that the package ships or patches, by name.
	All []*Pool
	// Groups are the groups of those pools.
	Groups []*input.Group
	// MadeByKops names the pools that kops makes.
	MadeByKops []string
	// Patched names those of them whose pool or class this package patches, or an earlier one did.
	// One that has left the config gets an empty patch, which takes our fields back.
	Patched []string
	// BesideKops is set if the package ships pools beside those of kops, or an earlier one did.
	BesideKops bool
}

// A Pool is a NodePool that the package ships or patches.
type Pool struct {
	Name  string
	Group *input.Group
	Class *Class
	// Ours is set if the package ships it.
	Ours bool
	// Config has nodePoolDefaults under it. Its NodeClass is that of Class, which another pool may have written.
	Config api.Pool
	At     input.Place
}

// NamedAfterGroup reports whether this is the group's own pool, which alone has the group's sizes.
func (p *Pool) NamedAfterGroup() bool { return p.Name == p.Group.Name }

// WantsPool reports whether the input may ask us to ship or patch a pool for a group. The cluster and the config may be nil.
func WantsPool(cluster *kops.Cluster, config *api.ConfigSpec, group *kops.InstanceGroup) bool {
	spec := ptr.Deref(config, api.ConfigSpec{})
	named := spec.NodePoolDefaults.InstanceGroup == group.Name
	for name, pool := range spec.NodePools {
		named = named || pool.InstanceGroup == group.Name || (pool.InstanceGroup == "" && name == group.Name)
	}
	return group.Spec.Role.HasNode() && (named || group.IsKarpenterManaged() && cluster != nil && !KopsRunsKarpenter(cluster))
}

func (r *resolver) resolvePools() {
	pools := &r.Pools
	pools.Ours = r.Controller.Ours || !r.Kops.MakesPools

	wanted := slices.Collect(maps.Keys(r.Cluster.Config.NodePools))
	for _, g := range r.Cluster.Groups {
		switch {
		case !g.IsKarpenterManaged():
		case !pools.Ours:
			pools.MadeByKops = append(pools.MadeByKops, g.Name)
		case r.Controller.Ours && g.Spec.Role.HasNode():
			wanted = append(wanted, g.Name)
		}
	}
	slices.Sort(wanted)
	for _, name := range slices.Compact(wanted) {
		if pool := r.resolvePool(name); pool != nil {
			pools.All = append(pools.All, pool)
		}
	}
	for _, g := range r.Cluster.Groups {
		if slices.ContainsFunc(pools.All, func(p *Pool) bool { return p.Group == g }) {
			pools.Groups = append(pools.Groups, g)
		}
	}
	r.resolveClasses()
	r.rememberPools()
	if r.Controller.Ours && len(pools.All) == 0 {
		r.Notes = append(r.Notes, "no NodePool is configured, so Karpenter launches no node; docs/pools.md shows how to add one")
	}
}

// resolvePool returns nil for a pool that it has reported.
func (r *resolver) resolvePool(name string) *Pool {
	group := r.groupOfPool(name)
	if group == nil || !r.canBePool(name, group) {
		return nil
	}
	pool := &Pool{Name: name, Group: group, Ours: !slices.Contains(r.Pools.MadeByKops, name)}
	pool.Config, pool.At = r.Cluster.Pool(name)
	if pool.Ours && !ptr.Deref(pool.Config.Corrections, true) {
		r.Warnf(pool.At.Key("corrections"), "this has no effect, since kops does not make the pool %s; remove it", name)
	}
	return pool
}

func (r *resolver) group(name string) *input.Group {
	if i := slices.IndexFunc(r.Cluster.Groups, func(g *input.Group) bool { return g.Name == name }); i >= 0 {
		return r.Cluster.Groups[i]
	}
	return nil
}

func (r *resolver) groupOfPool(pool string) *input.Group {
	config, at, namesake := r.Cluster.Config, r.Cluster.PoolAt(pool), r.group(pool)
	name := config.NodePools[pool].InstanceGroup
	switch {
	case name != "" && name != pool && namesake != nil && namesake.IsKarpenterManaged():
		r.Errorf(at.Key("instanceGroup"), "the name %s belongs to the pool of the Karpenter group %[1]s; give this pool another name", pool)
		return nil
	case name != "":
		at = at.Key("instanceGroup")
	case namesake == nil && config.NodePoolDefaults.InstanceGroup != "":
		name, at = config.NodePoolDefaults.InstanceGroup, r.Cluster.ConfigAt.Path("nodePoolDefaults.instanceGroup")
	default:
		name = pool
	}
	group := r.group(name)
	if group != nil {
		return group
	}

	var known []string
	for _, g := range r.Cluster.Groups {
		known = append(known, g.Name)
	}
	advice := ". To name a pool otherwise than its group, give it an instanceGroup"
	if name != pool {
		advice = ". If you have deleted the group, create it again before kops next updates the cluster, or no node of this pool can join"
	}
	r.Errorf(at, "the cluster %s has no InstanceGroup %q; %s%s", r.Name, name, input.Suggest(name, known), advice)
	return nil
}

const nameRule = "use at most 63 lower-case letters, digits, dashes and dots"

// Karpenter puts the names of a pool and of a class in labels.
func isObjectName(name string) bool {
	return len(validation.IsDNS1123Subdomain(name)) == 0 && len(validation.IsValidLabelValue(name)) == 0
}

func (r *resolver) canBePool(name string, g *input.Group) bool {
	listing := r.Cluster.PoolAt(name)
	switch {
	case !g.Spec.Role.HasNode():
		r.Errorf(listing, "this group's role is %s, and Karpenter launches only the role Node; remove it here", g.Spec.Role)
	case !isObjectName(g.Name):
		r.Errorf(g.At.Path("metadata.name"), "%q cannot name a pool; "+nameRule, g.Name)
	case !isObjectName(name):
		r.Errorf(listing, "%q cannot name a pool; "+nameRule, name)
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

// rememberPools carries on the history by which a later package undoes what this one does beside kops's pools.
func (r *resolver) rememberPools() {
	pools, earlier := &r.Pools, r.Facts.given.History
	for _, name := range pools.MadeByKops {
		patched := slices.ContainsFunc(pools.All, func(p *Pool) bool { return p.Class.Name == name && p.Class.Patched() })
		if patched || slices.Contains(earlier.PatchedGroups, name) {
			pools.Patched = append(pools.Patched, name)
		}
	}
	pools.BesideKops = !pools.Ours && (earlier.PoolsBesideKops || slices.ContainsFunc(pools.All, func(p *Pool) bool { return p.Ours }))
	r.Facts.Known.History.PatchedGroups, r.Facts.Known.History.PoolsBesideKops = pools.Patched, pools.BesideKops
}
