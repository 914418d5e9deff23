// Package nodepool turns an InstanceGroup into a NodePool and an EC2NodeClass, or into patches for those of kops.
package nodepool

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/input"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/resolve"
)

// The kinds of a pool's objects.
const (
	PoolKind  = "NodePool"
	ClassKind = "EC2NodeClass"
)

// A Pool is the two objects of one group.
type Pool struct {
	Group       *input.Group
	Pool, Class *Object
	// NodeRoleARN is the role in the group's own instance profile, if it has one.
	NodeRoleARN string

	image image
	// The class is built in its first revision. Revise needs these to bring it to the latest.
	published api.ClassHistory
	revisions []revisedField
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

	config   map[string]any
	configAt input.Place
}

// A builder makes the objects of one group.
type builder struct {
	*input.Report
	decided *resolve.Decisions
	group   *input.Group
	config  api.Pool
	facts   api.GroupFacts
	// kubelet is the cluster's settings with the group's laid over them.
	kubelet *kops.KubeletConfigSpec
}

// Build makes the pool of a group. Its error is a fault of ours; those of the input go to the report.
func Build(decided *resolve.Decisions, group *input.Group, report *input.Report) (*Pool, error) {
	b := &builder{Report: report, decided: decided, group: group, config: decided.Cluster.Config.NodePools[group.Name], facts: decided.Facts.Group(group.Name)}
	b.kubelet = effectiveKubelet(decided.Cluster.Cluster, group.InstanceGroup)
	b.checkSwap()
	b.warnNotCarried()

	labels, taints := b.labels(), b.taints()
	var batch kube.Batch
	batch.Add(b.poolValues(labels, taints), "pools/nodepool")
	class := b.classValues(labels, taints)
	batch.Add(class, "pools/ec2nodeclass")
	if batch.Err != nil {
		return nil, batch.Err
	}

	at := decided.Cluster.ConfigAt.Key("nodePools").Key(group.Name)
	pool := &Pool{
		Group:       group,
		Pool:        configure(batch.Objects[0], b.config.NodePool, at.Key("nodePool")),
		Class:       configure(batch.Objects[1], b.config.NodeClass, at.Key("nodeClass")),
		NodeRoleARN: b.nodeRoleARN(),
		image:       image{b.knownArchitecture(), b.facts.RootDeviceName},
	}
	if decided.Pools.Ours {
		pool.published, pool.revisions = b.publishedClass(), b.revisedFields(class)
	} else {
		b.makePatch(pool.Pool)
		b.makePatch(pool.Class)
	}
	return pool, nil
}

func configure(fromGroup *unstructured.Unstructured, config map[string]any, at input.Place) *Object {
	configured := fromGroup.DeepCopy()
	spec := merge(specOf(configured), config)
	configured.Object["spec"] = spec

	// A class has either a role or an instance profile.
	if _, hasProfile := config["instanceProfile"]; spec["role"] != nil && !hasProfile {
		delete(spec, "instanceProfile")
	}
	// Older CRDs require this field, and default it only along with the whole of disruption.
	if disruption, ok := spec["disruption"].(map[string]any); ok && disruption["consolidateAfter"] == nil {
		disruption["consolidateAfter"] = "0s"
	}
	trimUserData(specOf(fromGroup))
	trimUserData(spec)
	return &Object{fromGroup: fromGroup, Configured: configured, Final: configured, config: config, configAt: at}
}

func specOf(object *unstructured.Unstructured) map[string]any {
	spec, _ := object.Object["spec"].(map[string]any)
	return spec
}

// assume records a missing fact. Where kops makes the objects, the stand-in is only in our model of them.
func (b *builder) assume(fact, standIn string) {
	if b.decided.Pools.Ours {
		b.decided.Facts.AssumeForGroup(b.group, fact, standIn)
	}
}

// overrides reports whether the config replaces a field of the class, so that the group's is not needed.
func (b *builder) overrides(field string) bool {
	_, set := b.config.NodeClass[field]
	return set
}
