package resolve

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Pools says which pools there are, and who makes them.
type Pools struct {
	// Ours is set if the package ships every NodePool and EC2NodeClass. Otherwise kops makes those of each Karpenter group,
	// which the package patches, and the package ships only pools of other names.
	Ours bool
	// All lists the pools that the package ships or patches, by name.
	All []*WantedPool
	// Groups are the groups of those pools.
	Groups []*Group
	// MadeByKops names the pools that kops makes.
	MadeByKops []string
	// Patched names those of them whose pool or class this package patches, or an earlier one did.
	// One that has left the config gets an empty patch, which takes our fields back.
	Patched []string
	// BesideKops is set if the package ships pools beside those of kops, or an earlier one did.
	BesideKops bool
}

// A WantedPool is a NodePool that the package ships or patches.
type WantedPool struct {
	Name  string
	Group *Group
	Class *WantedClass
	// Ours is set if the package ships it.
	Ours bool
	// Config has nodePoolDefaults under it. Its NodeClass is that of Class, which another pool may have written.
	Config api.Pool
	At     yamldoc.Place
	// Form has the earlier defaults that the pool keeps.
	Form *history.Form
	// Corrected is set if the pool is kops's, and our patch gives it the defaults of ours.
	Corrected bool
	// Unlisted is set for a pool of kops's that has left the config. It or its class keeps our corrections, since to take them back would replace nodes.
	Unlisted bool
}

// NamedAfterGroup reports whether this is the group's own pool, which alone has the group's sizes.
func (p *WantedPool) NamedAfterGroup() bool { return p.Name == p.Group.Name }

// Stopped reports whether the config has `launch: false`.
func (p *WantedPool) Stopped() bool { return !ptr.Deref(p.Config.Launch, true) }

// Requirements returns those that the config writes for the pool.
func (p *WantedPool) Requirements() scheduling.Requirements {
	return instancetype.RequirementsOf(p.Config.NodePool)
}

// Lists reports whether the config has a taint under the pool's taints or startupTaints.
func (p *WantedPool) Lists(list string, taint corev1.Taint) bool {
	return slices.ContainsFunc(kube.Items(p.Config.NodePool, "template", "spec", list), func(listed any) bool {
		return kube.Text(listed, "key") == taint.Key && kube.Text(listed, "effect") == string(taint.Effect)
	})
}

// HeldAsImported reports whether the pool's field `imported` is in force, as it is until kops changes the group's user data.
// A package for review does not know that user data, and takes it to be unchanged.
func (p *WantedPool) HeldAsImported() bool {
	until, ofKops := p.Config.Imported.Until, p.Group.Facts.UserData
	return until != "" && (ofKops == "" || until == userdata.Digest(ofKops))
}

// WantsPool reports whether the input may ask us to ship or patch a pool for a group. The cluster and the config may be nil.
func WantsPool(cluster *kops.Cluster, config *api.ConfigSpec, group *kops.InstanceGroup) bool {
	spec := ptr.Deref(config, api.ConfigSpec{})
	named := spec.NodePoolDefaults.InstanceGroup == group.Name
	for name, pool := range spec.NodePools {
		named = named || pool.InstanceGroup == group.Name || (pool.InstanceGroup == "" && name == group.Name)
	}
	return group.Spec.Role.HasNode() && (named || group.IsKarpenterManaged() && cluster != nil && !KopsRunsKarpenter(cluster))
}

// resolvePools decides which pools the package ships or patches, and gives each its group and its class.
func resolvePools(c *input.Cluster, groups []*Group, kops release.Kops, report *problem.Report) Pools {
	standalone := !KopsRunsKarpenter(c.Cluster)
	pools := Pools{Ours: standalone || !kops.MakesPools}
	wanted := slices.Collect(maps.Keys(c.Config.NodePools))
	for _, g := range groups {
		if g.HasPoolOfKops {
			pools.MadeByKops = append(pools.MadeByKops, g.Name)
		} else if g.IsKarpenterManaged() && standalone && g.Spec.Role.HasNode() {
			wanted = append(wanted, g.Name)
		}
	}
	slices.Sort(wanted)
	for _, name := range slices.Compact(wanted) {
		g := groupOfPool(c, groups, name, report)
		if g == nil || !canBePool(c, kops, name, g, report) {
			continue
		}
		pool := &WantedPool{Name: name, Group: g, Ours: !slices.Contains(pools.MadeByKops, name)}
		pool.Config, pool.At = c.Pool(name)
		pools.All = append(pools.All, pool)
	}
	earlier := c.Facts.History
	for _, name := range pools.MadeByKops {
		if _, listed := c.Config.NodePools[name]; !listed && slices.Contains(earlier.PatchedGroups, name) && (wasCorrected(earlier.NodePools, name) || wasCorrected(earlier.NodeClasses, name)) {
			pools.All = append(pools.All, &WantedPool{Name: name, Group: groupNamed(groups, name), Unlisted: true})
		}
	}
	pools.Groups = slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool {
		return !slices.ContainsFunc(pools.All, func(p *WantedPool) bool { return p.Group == g && !p.Unlisted })
	})
	assignClasses(c, pools, report)
	assignForms(c, pools.All, report)

	pools.Patched = slices.DeleteFunc(slices.Clone(pools.MadeByKops), func(name string) bool {
		return !slices.Contains(earlier.PatchedGroups, name) && !drift.IsPaused(c.Facts, name) &&
			!slices.ContainsFunc(pools.All, func(p *WantedPool) bool { return p.Class.Name == name && p.Class.patched() })
	})
	pools.BesideKops = !pools.Ours && (earlier.PoolsBesideKops || pools.ShipsAny())
	return pools
}

// ShipsAny reports whether the package ships a NodePool.
func (p Pools) ShipsAny() bool {
	return slices.ContainsFunc(p.All, func(pool *WantedPool) bool { return pool.Ours })
}

// groupOfPool returns the group that a pool names, or has the name of, or gets from nodePoolDefaults. It returns nil after an error.
func groupOfPool(c *input.Cluster, groups []*Group, pool string, report *problem.Report) *Group {
	at, namesake, name := c.PoolAt(pool), groupNamed(groups, pool), c.Config.NodePools[pool].InstanceGroup
	switch {
	case name != "" && name != pool && namesake != nil && namesake.IsKarpenterManaged():
		report.Error("pool-name-taken", at.Key("instanceGroup"), "the name %s belongs to the pool of the Karpenter group %[1]s; give this pool another name", pool)
		return nil
	case name != "":
		at = at.Key("instanceGroup")
	case namesake == nil && c.Config.NodePoolDefaults.InstanceGroup != "":
		name, at = c.Config.NodePoolDefaults.InstanceGroup, c.ConfigAt.Path("nodePoolDefaults.instanceGroup")
	default:
		name = pool
	}
	if group := groupNamed(groups, name); group != nil {
		return group
	}

	known := lists.Map(groups, func(g *Group) string { return g.Name })
	advice := ". To name a pool otherwise than its group, give it an instanceGroup"
	if name != pool {
		advice = ". If you have deleted the group, create it again before kops next updates the cluster, or no node of this pool can join"
	}
	report.Error("unknown-group", at, "the cluster %s has no InstanceGroup %q; %s%s", c.Name, name, problem.Suggest(name, known), advice)
	return nil
}

const nameRule = "use at most 63 lower-case letters, digits, dashes and dots"

// isObjectName reports whether a name suits a pool or a class. Karpenter puts those names in labels, so it must suit a label too.
func isObjectName(name string) bool {
	return len(validation.IsDNS1123Subdomain(name)) == 0 && len(validation.IsValidLabelValue(name)) == 0
}

func canBePool(c *input.Cluster, kops release.Kops, name string, g *Group, report *problem.Report) bool {
	listing, standalone := c.PoolAt(name), !KopsRunsKarpenter(c.Cluster)
	switch {
	case !g.Spec.Role.HasNode():
		report.Error("group-not-workers", listing, "this group's role is %s, and Karpenter launches only the role Node; remove it here", g.Spec.Role)
	case !isObjectName(g.Name):
		report.Error("invalid-name", g.At.Path("metadata.name"), "%q cannot name a pool; "+nameRule, g.Name)
	case !isObjectName(name):
		report.Error("invalid-name", listing, "%q cannot name a pool; "+nameRule, name)
	case g.IsKarpenterManaged() && standalone && kops.GroupsNeedAddon:
		report.Error("kops-rejects", g.At.Spec("manager"), "kops %s rejects this unless spec.karpenter.enabled is true; use an ordinary group of size 0, and list it under spec.nodePools", kops.Version.Short())
	case g.IsKarpenterManaged():
		return true
	case !standalone:
		report.Error("group-has-asg", listing, "with kops's Karpenter a pool comes from a group with `manager: Karpenter`, and this one (%s) has an ASG; list such a group", g.At)
	case ptr.Deref(g.Spec.MinSize, KopsDefaultSize) != 0 || ptr.Deref(g.Spec.MaxSize, KopsDefaultSize) != 0:
		report.Error("group-has-nodes", g.At.Spec("maxSize"), "a pool takes only the node configuration of a group, whose ASG must stay empty. If this group has nodes, emptying it terminates them all; "+
			"copy it under a new name with minSize and maxSize 0 (`kops get ig %s -o yaml`, then `kops create -f`), and list the copy under spec.nodePools", g.Name)
	default:
		return true
	}
	return false
}
