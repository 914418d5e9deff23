package nodepool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// The nodes of a group all boot alike, whatever their pool. This file checks that a pool can still be what it says.

// guardsRegistration reports whether the kubelet registers with the taint that Karpenter removes once it has put
// the pool's labels and taints on the node.
func (b *builder) guardsRegistration() bool {
	ofKubelet := func(kubelet *kops.KubeletConfigSpec) []string {
		return ptr.Deref(kubelet, kops.KubeletConfigSpec{}).Taints
	}
	taints := slices.Concat(b.group.Spec.Taints, ofKubelet(b.group.Spec.Kubelet), ofKubelet(b.decided.Cluster.Spec.Kubelet))
	guarded := b.group.IsKarpenterManaged() && b.decided.Kops.TaintsUnregistered ||
		slices.ContainsFunc(taints, func(taint string) bool { return strings.HasPrefix(taint, karpv1.UnregisteredTaintKey) })
	if !guarded {
		// Not spec.taints, which a later kops would copy to the pool.
		b.Warnf(b.group.At.Spec("kubelet.taints"), "pods can land on a new node before Karpenter has labelled it; add %s=:NoExecute here", karpv1.UnregisteredTaintKey)
	}
	return guarded
}

// ownMarkFaults finds the labels and taints of a pool that would not be on its nodes before the first pod, or would not stay.
// For the group's own pool they are no errors, since earlier releases have published such pools.
// Nor are they for an imported pool, which has run so, and whose nodes the fix would replace.
func (c checker) ownMarkFaults(spec map[string]any) []finding {
	var found []finding
	ownPool, ofGroup := c.pool.wanted.NamedAfterGroup(), kube.SpecOf(c.pool.Pool.fromGroup)
	lenient := ownPool || c.pool.wanted.Config.Imported.Until != ""
	add := func(path, format string, args ...any) {
		found = append(found, finding{path: path, message: fmt.Sprintf(format, args...), warning: lenient})
	}
	const unguarded = "pods can land on a new node before Karpenter has given it the %s %s; add %s=:NoExecute to spec.kubelet.taints of the InstanceGroup %s"
	unguardedMatters := !c.pool.guarded && !ownPool // which has the group's warning

	labels := kube.Entries(spec, "template", "metadata", "labels")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := fmt.Sprintf("template.metadata.labels[%q]", key)
		switch theirs := kube.Lookup(ofGroup, "template", "metadata", "labels", key); {
		case theirs == nil && unguardedMatters:
			add(at, unguarded, "label", key, karpv1.UnregisteredTaintKey, c.pool.Group.Name)
		case theirs != nil && theirs != labels[key]:
			add(at, "the group gives its nodes the label %s=%v, which kops-controller puts back; remove it from the group, or use another key", key, theirs)
		}
	}
	for i, taint := range kube.Items(spec, "template", "spec", "taints") {
		switch j := slices.IndexFunc(kube.Items(ofGroup, "template", "spec", "taints"), func(theirs any) bool { return sameItem(input.ListKeys["taints"], taint, theirs) }); {
		case j < 0 && unguardedMatters:
			add(fmt.Sprintf("template.spec.taints[%d]", i), unguarded, "taint", kube.Text(taint, "key"), karpv1.UnregisteredTaintKey, c.pool.Group.Name)
		case j >= 0 && kube.Text(kube.Items(ofGroup, "template", "spec", "taints")[j], "value") != kube.Text(taint, "value"):
			add(fmt.Sprintf("template.spec.taints[%d]", i), "the kubelet registers the taint %s with the group's value, and Karpenter leaves that; remove it from the group, or use another key", kube.Text(taint, "key"))
		}
	}
	return found
}

// checkSharedCapacity finds a pool whose instance types hold another number of pods than its class says.
func (b *builder) checkSharedCapacity(pool *Pool) {
	if b.class.Namesake() == pool.wanted || kube.Lookup(b.class.Config, "kubelet", "maxPods") != nil {
		return
	}
	own, known := b.maxPods()
	if shared, set := kube.Lookup(kube.SpecOf(pool.Class.fromGroup), "kubelet", "maxPods").(int64); known != set || int64(own) != shared {
		b.Warnf(pool.wanted.At.Path("nodePool.template.spec.requirements"),
			"with this CNI a node's number of pods depends on its type, and the class %s was made for other types than this pool's; "+
				"set spec.kubelet.maxPods on the InstanceGroup, or give the pool a class of its own with `nodeClassName: %s`", b.class.Name, pool.wanted.Name)
	}
}
