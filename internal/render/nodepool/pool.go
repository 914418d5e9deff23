// Package nodepool turns InstanceGroups into NodePools and EC2NodeClasses, or into patches for those of kops.
package nodepool

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// The kinds of a pool's objects.
const (
	PoolKind  = "NodePool"
	ClassKind = "EC2NodeClass"
)

// A Pool is a NodePool with its EC2NodeClass, which other pools may share.
type Pool struct {
	Group       *input.Group
	Pool, Class *Object
	// NodeRoleARN is the role in the group's own instance profile, if it has one.
	NodeRoleARN string

	wanted *resolve.Pool
	// stopped is set by `launch: false`, and guarded if the kubelet keeps pods off a node until Karpenter has registered it.
	stopped, guarded bool
	image            image
	// The class is built in its first revision. Revise needs these to bring it to the latest.
	published api.ClassHistory
	revisions []revisedField
	// exactUserData is set if the class's user data is kept to the byte, even a newline at its end.
	exactUserData bool
}

// An Object is a NodePool or an EC2NodeClass at each step of its making. A fault is blamed on the first step that has it.
type Object struct {
	fromGroup *unstructured.Unstructured
	// Configured is the object with the config merged in. Where kops makes the object, it is our model of the result.
	Configured *unstructured.Unstructured
	// Final is the object after spec.patches, or nil if they delete it.
	Final *unstructured.Unstructured
	// Patch is what to apply over kops's object. It is nil where we ship the whole.
	Patch *unstructured.Unstructured

	ours     bool
	config   map[string]any
	configAt input.Place
}

// A builder makes one NodePool or one EC2NodeClass.
type builder struct {
	*input.Report
	decided *resolve.Decisions
	group   *input.Group
	class   *resolve.Class
	// ours is set if the package ships the object. Otherwise the builder makes a model of kops's, and a patch.
	ours   bool
	config api.Pool
	facts  api.GroupFacts
	// kubelet is the cluster's settings with the group's laid over them.
	kubelet *kops.KubeletConfigSpec
}

// Build makes the pools of a cluster. Its error is a fault of ours; those of the input go to the report.
func Build(decided *resolve.Decisions, report *input.Report) ([]*Pool, error) {
	var pools []*Pool
	classes := map[*resolve.Class]Pool{}
	for _, wanted := range decided.Pools.All {
		b := builder{
			Report: report, decided: decided, group: wanted.Group, class: wanted.Class, ours: wanted.Ours, config: wanted.Config,
			facts: decided.Facts.Group(wanted.Group.Name), kubelet: effectiveKubelet(decided.Cluster.Cluster, wanted.Group.InstanceGroup),
		}
		pool, built := classes[wanted.Class]
		if !built {
			if err := b.forClass().buildClass(&pool); err != nil {
				return nil, err
			}
			classes[wanted.Class] = pool
		}
		pool.Group, pool.wanted = wanted.Group, wanted
		if err := b.buildPool(&pool); err != nil {
			return nil, err
		}
		pools = append(pools, &pool)
	}
	return pools, nil
}

// forClass returns the builder of the pool's class. That heeds no pool but its namesake, so that adding a pool changes no class.
func (b *builder) forClass() *builder {
	class := *b
	class.ours, class.config = b.class.Ours, api.Pool{NodeClass: b.class.Config, Corrections: new(false)}
	if namesake := b.class.Namesake(); namesake != nil {
		class.config = namesake.Config
	}
	return &class
}

func (b *builder) buildClass(pool *Pool) error {
	b.checkSwap()
	values := b.classValues(b.labels(), b.taints())
	fromGroup, err := kube.Render("pools/ec2nodeclass", values)
	if err != nil {
		return err
	}
	b.leaveOut(fromGroup, "nodeClass", b.class.Pools...)
	pool.Class = b.configure(fromGroup, b.class.Config, b.class.At)
	pool.NodeRoleARN, pool.image = b.nodeRoleARN(), image{b.knownArchitecture(), b.facts.RootDeviceName}
	if b.ours {
		pool.published, pool.revisions = b.publishedClass(), b.revisedFields(values)
	} else {
		b.makePatch(pool.Class)
	}
	b.setExactUserData(pool)
	return nil
}

func (b *builder) buildPool(pool *Pool) error {
	b.warnNotCarried()
	b.checkSharedCapacity(pool)
	if !b.ours {
		b.config.NodePool = b.withoutDefaultsThatKopsOwns(pool.wanted)
	}
	fromGroup, err := kube.Render("pools/nodepool", b.poolValues(pool.wanted, b.labels(), b.taints()))
	if err != nil {
		return err
	}
	b.checkImported(pool.wanted)
	b.leaveOut(fromGroup, "nodePool", pool.wanted)
	pool.guarded, pool.stopped = b.guardsRegistration(), !ptr.Deref(b.config.Launch, true)
	if pool.stopped {
		b.config.NodePool = b.withLaunchesStopped(fromGroup, pool.wanted.At.Key("launch"))
	}
	pool.Pool = b.configure(fromGroup, b.config.NodePool, pool.wanted.At.Key("nodePool"))
	if !b.ours {
		b.makePatch(pool.Pool)
	}
	return nil
}

// onePerClass returns the first pool of each class.
func onePerClass(pools []*Pool) []*Pool {
	seen := map[*Object]bool{}
	return slices.DeleteFunc(slices.Clone(pools), func(pool *Pool) bool {
		repeated := seen[pool.Class]
		seen[pool.Class] = true
		return repeated
	})
}

// ShippedObjects returns the objects that are ours, each class once and before its pools.
func ShippedObjects(pools []*Pool) []*Object {
	var objects []*Object
	for _, pool := range pools {
		for _, object := range []*Object{pool.Class, pool.Pool} {
			if object.ours && object.Final != nil && !slices.Contains(objects, object) {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// Shipped returns those objects as they go into a manifest.
func Shipped(pools []*Pool) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, object := range ShippedObjects(pools) {
		objects = append(objects, object.Final)
	}
	return objects
}

func (b *builder) configure(fromGroup *unstructured.Unstructured, config map[string]any, at input.Place) *Object {
	configured := fromGroup.DeepCopy()
	spec := merge(kube.SpecOf(configured), config)
	configured.Object["spec"] = spec

	// A class has either a role or an instance profile.
	if _, hasProfile := config["instanceProfile"]; spec["role"] != nil && !hasProfile {
		delete(spec, "instanceProfile")
	}
	completeDisruption(spec)
	trimUserData(kube.SpecOf(fromGroup))
	trimUserData(spec)
	return &Object{fromGroup: fromGroup, Configured: configured, Final: configured, ours: b.ours, config: config, configAt: at}
}

// completeDisruption adds a field that older CRDs require, and default only along with the whole of disruption.
func completeDisruption(spec map[string]any) {
	if disruption, ok := spec["disruption"].(map[string]any); ok && disruption["consolidateAfter"] == nil {
		disruption["consolidateAfter"] = "0s"
	}
}

// assume records a missing fact. Where kops makes the object, the stand-in is only in our model of it.
func (b *builder) assume(fact, standIn string) {
	if b.ours {
		b.decided.Facts.AssumeForGroup(b.group, fact, standIn)
	}
}

// overrides reports whether the config replaces a field of the class, so that the group's is not needed.
func (b *builder) overrides(field string) bool {
	_, set := b.config.NodeClass[field]
	return set
}
