package nodepool

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// Cilium's operator puts this on a node until the agent there is ready.
var ciliumTaint = corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}

// startupTaintKey matches the taints that something removes once a node is ready: those of Cilium, the CSI drivers,
// Istio's CNI, the cloud controller manager, the node readiness controller and Nidhogg, and those that are so marked for cluster-autoscaler.
var startupTaintKey = regexp.MustCompile(`/agent-not-ready$|^cni\.istio\.io/not-ready$|^node\.cloudprovider\.kubernetes\.io/uninitialized$|` +
	`^(readiness\.k8s\.io|nidhogg\.uswitch\.com|(startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io)/`)

// splitTaints sorts the kubelet's taints into those that a node keeps and those that it has only as it starts.
// Karpenter launches a node only for pods that tolerate the first kind.
func (b *builder) splitTaints(pool *resolve.Pool, taints []corev1.Taint) (lasting, startup []corev1.Taint) {
	for _, taint := range taints {
		switch {
		case !b.ours:
			lasting = append(lasting, taint)
		case b.configLists("startupTaints", taint): // the config's own item takes its place
			b.recordStartupTaint(pool, taint)
		case b.configLists("taints", taint) || !startupTaintKey.MatchString(taint.Key):
			lasting = append(lasting, taint)
		case taint.Key != ciliumTaint.Key && pool.NamedAfterGroup() && b.publishedWithLastingTaints():
			lasting = append(lasting, taint)
		default:
			startup = append(startup, taint)
			b.recordStartupTaint(pool, taint)
		}
	}
	isCiliums := func(taint corev1.Taint) bool { return taint.Key == ciliumTaint.Key }
	if b.decided.Cluster.Spec.Networking.Cilium != nil && !slices.ContainsFunc(taints, isCiliums) && !b.configLists("taints", ciliumTaint) {
		startup = append(startup, ciliumTaint)
	}
	return lasting, startup
}

func (b *builder) configLists(list string, taint corev1.Taint) bool {
	return slices.ContainsFunc(kube.Items(b.config.NodePool, "template", "spec", list), func(listed any) bool {
		return kube.Text(listed, "key") == taint.Key && kube.Text(listed, "effect") == string(taint.Effect)
	})
}

// publishedWithLastingTaints reports whether an earlier release may have published the pool, with a driver's taint as a lasting one.
// Such a pool has nodes if it is static or its pods tolerate the taint, and moving the taint would replace them.
// So it moves only with the next change of the group's node config, which replaces them anyway.
func (b *builder) publishedWithLastingTaints() bool {
	facts := b.decided.Cluster.Facts
	if slices.Contains(facts.History.StartupTaints, b.group.Name) {
		return false
	}
	published, found := facts.History.NodeConfigs[b.group.Name]
	if !found {
		return b.overrides("userData") // No node config is recorded for such a pool.
	}
	now := earlierDigest(b.decided, b.group, false)
	return published == now || published == Hidden || now == Hidden || published == earlierDigest(b.decided, b.group, true)
}

func (b *builder) recordStartupTaint(pool *resolve.Pool, taint corev1.Taint) {
	if pool.NamedAfterGroup() && taint.Key != ciliumTaint.Key && startupTaintKey.MatchString(taint.Key) {
		b.decided.Facts.RecordStartupTaints(b.group.Name)
	}
}

// lastingStartupTaints finds the taints that a pool has for good, although something removes them from each node.
func lastingStartupTaints(taints []any, fix func(taint any) string) []finding {
	var found []finding
	for _, taint := range taints {
		if key := kube.Text(taint, "key"); startupTaintKey.MatchString(key) {
			found = append(found, warning("template.spec.taints", lastingTaint+"%s", key, fix(taint)))
		}
	}
	return found
}

const (
	lastingTaint = "each node loses %s once it is ready, but the pool has it for good, so Karpenter launches no node for a pod that does not tolerate it; "
	// kops copies spec.taints to its pool, and leaves the kubelet's out.
	startupTaintOfKopsPool = "move it to kubelet.taints of the group, and list it under nodePool.template.spec.startupTaints"
)

// warnLeftOutByKops is for the kubelet's own taints, of which kops's pool says nothing.
func (b *builder) warnLeftOutByKops(taints []corev1.Taint) {
	for _, taint := range taints {
		switch {
		case b.configLists("startupTaints", taint), !ptr.Deref(b.config.Launch, true):
		case startupTaintKey.MatchString(taint.Key):
			b.Warnf(b.kubeletAt("taints"), "kops leaves %s out of its pool, so Karpenter launches more nodes while the first ones have it; list it under nodePool.template.spec.startupTaints as well", taint.Key)
		default:
			b.Warnf(b.kubeletAt("taints"), "kops leaves %s out of its pool, so Karpenter launches nodes for pods that cannot run there; move it to spec.taints of the group", taint.Key)
		}
	}
}
