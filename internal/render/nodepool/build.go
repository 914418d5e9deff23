// Package nodepool turns InstanceGroups into NodePools and EC2NodeClasses, or into patches for those of kops.
// It reports only a config that cannot be merged. Package poolcheck judges the groups and the result.
package nodepool

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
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
	return slices.DeleteFunc(slices.Clone(s.NodePools), func(pool *NodePool) bool { return pool.Class != class })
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
	kopsSpec(decided).Record(&decided.Facts.Known.History, g.InstanceGroup, g.HasPoolOfKops)
}

func kopsSpec(decided *resolve.Decisions) specrecord.Spec {
	spec := specrecord.Spec{Cluster: decided.Cluster.Cluster, Kops: decided.Kops.Version, Kubernetes: decided.Kubernetes}
	for _, g := range decided.Groups {
		spec.Groups = append(spec.Groups, g.InstanceGroup)
	}
	return spec
}

// Uses is what a cluster's classes refer to in AWS, and so what the controller needs permission for.
type Uses struct {
	Parameters []string // SSM parameters that hold images
	VolumeKeys []string // KMS keys, by id, alias or ARN
	// Roles are named by classes, and Karpenter makes instance profiles for them.
	Roles []string
	// ProfileRoles are in instance profiles that the user made.
	ProfileRoles []string

	Reservations, PlacementGroups bool
}

// Uses reads the final classes, so that what the config and the patches add is covered too.
func (s Set) Uses() Uses {
	var uses Uses
	for _, class := range s.Classes {
		if class.Final == nil {
			continue
		}
		if class.NodeRoleARN != "" {
			uses.ProfileRoles = append(uses.ProfileRoles, class.NodeRoleARN)
		}
		for _, need := range release.ClassNeeds(class.Final) {
			switch need.Kind {
			case release.NeedParameter:
				uses.Parameters = append(uses.Parameters, need.Name)
			case release.NeedVolumeKey:
				// kops grants the keys of its own classes.
				if class.Wanted.Ours {
					uses.VolumeKeys = append(uses.VolumeKeys, need.Name)
				}
			case release.NeedNodeRole:
				uses.Roles = append(uses.Roles, need.Name)
			case release.NeedReservations:
				uses.Reservations = true
			case release.NeedPlacementGroups:
				uses.PlacementGroups = true
			}
		}
	}
	return uses
}
