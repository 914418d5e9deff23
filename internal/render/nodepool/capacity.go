package nodepool

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/util/pkg/reflectutils"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// The defaults of the kubelet and of kops.
const (
	defaultMaxPods      = 110
	defaultEvictionHard = "memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<10%,imagefs.inodesFree<5%"
)

// effectiveKubelet merges as kops does: maps by key, and the group wins.
func effectiveKubelet(cluster *kops.Cluster, group *kops.InstanceGroup) *kops.KubeletConfigSpec {
	merged := &kops.KubeletConfigSpec{}
	for _, layer := range []*kops.KubeletConfigSpec{cluster.Spec.Kubelet, group.Spec.Kubelet} {
		if layer != nil {
			reflectutils.JSONMergeStruct(merged, layer)
		}
	}
	return merged
}

// kubeletAt returns the place of a kubelet setting: on the group, unless only the cluster has it.
func (b *builder) kubeletAt(path string) input.Place {
	ofGroup, ofCluster := b.group.At.Spec("kubelet."+path), b.decided.Cluster.At.Spec("kubelet."+path)
	if !ofGroup.Written() && ofCluster.Written() {
		return ofCluster
	}
	return ofGroup
}

// capacity returns what Karpenter must know of the kubelet to plan a node's true size.
func (b *builder) capacity() map[string]any {
	// Karpenter fills in EKS's reservations and thresholds key by key, so each needs an explicit zero.
	kubeReserved := map[string]string{"cpu": "0", "memory": "0", "ephemeral-storage": "0"}
	maps.Copy(kubeReserved, b.kubelet.KubeReserved)
	evictionHard := map[string]string{"memory.available": "0%", "nodefs.available": "0%"}
	maps.Copy(evictionHard, b.signals("evictionHard", ptr.Deref(b.kubelet.EvictionHard, defaultEvictionHard), "<"))

	kubelet := map[string]any{"kubeReserved": kubeReserved, "evictionHard": evictionHard}
	if len(b.kubelet.SystemReserved) > 0 {
		kubelet["systemReserved"] = b.kubelet.SystemReserved
	}
	if soft := b.signals("evictionSoft", b.kubelet.EvictionSoft, "<"); len(soft) > 0 {
		grace := b.signals("evictionSoftGracePeriod", b.kubelet.EvictionSoftGracePeriod, "=")
		maps.DeleteFunc(grace, func(signal, _ string) bool { return soft[signal] == "" })
		kubelet["evictionSoft"], kubelet["evictionSoftGracePeriod"] = soft, grace
	}
	if maxPods, known := b.maxPods(); known {
		kubelet["maxPods"] = maxPods
	}
	return kubelet
}

// karpenterSignals are the eviction signals that Karpenter takes. No other affects a node's size.
var karpenterSignals = []string{"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available"}

func (b *builder) signals(field, list, separator string) map[string]string {
	signals := map[string]string{}
	for entry := range strings.SplitSeq(list, ",") {
		signal, value, found := strings.Cut(entry, separator)
		switch signal = strings.TrimSpace(signal); {
		case signal == "" && !found:
		case !found:
			b.Errorf(b.kubeletAt(field), "%q should be a signal and a value with %s between them", entry, separator)
		case slices.Contains(karpenterSignals, signal):
			signals[signal] = strings.TrimSpace(value)
		}
	}
	return signals
}

// The types whose network interfaces are known to hold fewer than 110 pods, and more. A test checks both against Karpenter's table.
var (
	fewAddresses  = regexp.MustCompile(`^[cmrt]\d[a-z-]*\.(nano|micro|small|medium|large)$|^([cmr][4-7]|t[2-4])[a-z-]*\.2?xlarge$`)
	manyAddresses = regexp.MustCompile(`^[cmr]\d[a-z-]*\.(([4-9]|\d\d)xlarge|metal.*)$`)
)

// maxPods returns the kubelet's limit, unless that depends on the instance type in the way that Karpenter assumes.
func (b *builder) maxPods() (int32, bool) {
	networking := b.decided.Cluster.Spec.Networking
	byENI := networking.AmazonVPC != nil || (networking.Cilium != nil && networking.Cilium.IPAM == kops.CiliumIpamEni)
	if b.kubelet.MaxPods != nil || !byENI {
		return ptr.Deref(b.kubelet.MaxPods, defaultMaxPods), true
	}

	// nodeup takes the lower of 110 and what the interfaces hold. Karpenter takes only the latter.
	// Where the config sets the group's types aside and lists none, they still decide this, since a change would replace the nodes.
	types, wanted := b.machineTypes(), b.configRequirements()
	if constrains(wanted, corev1.LabelInstanceTypeStable) {
		types = listedTypes(wanted)
	}
	all := func(form *regexp.Regexp) bool {
		return len(types) > 0 && !slices.ContainsFunc(types, func(name string) bool { return !form.MatchString(name) })
	}
	planned, form := all(manyAddresses), fewAddresses
	if planned {
		form = manyAddresses
	}
	if b.setsTypesAside() {
		types = admittedNames(wanted)
	}
	if !all(form) && kube.Lookup(b.config.NodeClass, "kubelet", "maxPods") == nil {
		b.Warnf(b.kubeletAt("maxPods"), "with this CNI, the kubelet takes as many pods as its instance has addresses, but at most %d, and for some of the pool's instance types Karpenter plans more; "+
			"set this, or give the group and the pool only small types or only large ones", defaultMaxPods)
	}
	if planned {
		return defaultMaxPods, true
	}
	return 0, false
}
