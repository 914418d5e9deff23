// Package nodepool turns InstanceGroups into NodePools and EC2NodeClasses, or into patches for those of kops.
// It reports only a config that cannot be merged. Package poolcheck judges the groups and the result.
package nodepool

import (
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/specrecord"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A Set has the NodePools and EC2NodeClasses that a package ships or patches.
type Set struct {
	NodePools []*NodePool
	Classes   []*Class
}

// An Object is a NodePool or an EC2NodeClass at each step of its making, so that a fault can be blamed on the first step that has it.
type Object struct {
	// FromGroup is what the InstanceGroup alone gives.
	FromGroup *kube.Object
	// Configured is the object with the config merged in. Where kops makes the object, it is our model of the result.
	Configured *kube.Object
	// Final is the object after spec.patches, or nil if they delete it.
	Final *kube.Object
	// Patch is what to apply over kops's object. It is nil where we ship the whole.
	Patch *kube.Object

	// Config is the nodePool or nodeClass that was merged in, and ConfigAt its place.
	Config   map[string]any
	ConfigAt yamldoc.Place
}

// Build makes the pools of a cluster. Its error is a fault of ours; those of the input go to the report.
func Build(decided *resolve.Decisions, report *problem.Report) (set Set, err error) {
	classes := map[*resolve.WantedClass]*Class{}
	for _, wanted := range decided.Pools.All {
		class := classes[wanted.Class]
		if class == nil {
			if class, err = buildClass(decided, wanted.Class, report); err != nil {
				return set, err
			}
			classes[wanted.Class], set.Classes = class, append(set.Classes, class)
		}
		pool, err := buildNodePool(decided, wanted, class, report)
		if err != nil {
			return set, err
		}
		set.NodePools = append(set.NodePools, pool)
	}
	for _, g := range decided.Groups {
		if slices.ContainsFunc(set.Classes, func(c *Class) bool { return c.Wanted.Group == g && c.Wanted.Ours && !c.Wanted.Sets("userData") }) {
			record(decided, g)
		}
	}
	return set, nil
}

// configure merges a config over what the group gives.
func configure(fromGroup *kube.Object, config map[string]any, at yamldoc.Place) Object {
	configured := fromGroup.DeepCopy()
	configured.Object["spec"] = mergeSpec(kube.SpecOf(configured), config)
	return Object{FromGroup: fromGroup, Configured: configured, Final: configured, Config: config, ConfigAt: at}
}

// PoolsOf returns the NodePools that use a class.
func (s Set) PoolsOf(class *Class) []*NodePool {
	return lists.Filter(s.NodePools, func(pool *NodePool) bool { return pool.Class == class })
}

// ShippedObjects returns the objects that are ours, each class before its first pool.
func (s Set) ShippedObjects() []*Object {
	var objects []*Object
	for _, pool := range s.NodePools {
		for _, object := range []*Object{&pool.Class.Object, &pool.Object} {
			if object.Patch == nil && object.Final != nil && !slices.Contains(objects, object) {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// Shipped returns those objects as they go into a manifest.
func (s Set) Shipped() []*kube.Object {
	return lists.Map(s.ShippedObjects(), func(object *Object) *kube.Object { return object.Final })
}

// RecordKopsPools records what kops renders its own pools from.
func RecordKopsPools(decided *resolve.Decisions) {
	for _, g := range decided.Groups {
		if g.HasPoolOfKops {
			record(decided, g)
		}
	}
}

func record(decided *resolve.Decisions, g *resolve.Group) {
	groups := lists.Map(decided.Groups, func(g *resolve.Group) *kops.InstanceGroup { return g.InstanceGroup })
	spec := specrecord.Spec{Cluster: decided.Cluster.Cluster, Groups: groups, Kops: decided.Kops.Version, Kubernetes: decided.Kubernetes}
	spec.Record(&decided.Facts.Known.History, g.InstanceGroup, g.HasPoolOfKops)
}
