package nodegroup

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
)

// The defaults of the kubelet and of kops.
const (
	DefaultMaxPods      = 110
	defaultEvictionHard = "memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<10%,imagefs.inodesFree<5%"
)

// karpenterSignals are the eviction signals that Karpenter takes. No other affects a node's size.
var karpenterSignals = []string{"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available"}

// EvictionSignals reads evictionHard, evictionSoft or evictionSoftGracePeriod of the kubelet, which kops holds as text.
// It returns the signals that Karpenter takes, and the entries that cannot be read.
func (g Group) EvictionSignals(field string) (signals map[string]string, malformed []string) {
	list, separator := g.Kubelet.EvictionSoft, "<"
	switch field {
	case "evictionHard":
		list = ptr.Deref(g.Kubelet.EvictionHard, defaultEvictionHard)
	case "evictionSoftGracePeriod":
		list, separator = g.Kubelet.EvictionSoftGracePeriod, "="
	}
	signals = map[string]string{}
	for entry := range strings.SplitSeq(list, ",") {
		signal, value, found := strings.Cut(entry, separator)
		if signal = strings.TrimSpace(signal); !found && signal != "" {
			malformed = append(malformed, entry)
		} else if slices.Contains(karpenterSignals, signal) {
			signals[signal] = strings.TrimSpace(value)
		}
	}
	return signals, malformed
}

// PodsUseENIs reports whether each pod takes an address of one of the node's network interfaces.
func (g Group) PodsUseENIs() bool {
	networking := g.Cluster.Spec.Networking
	return networking.AmazonVPC != nil || (networking.Cilium != nil && networking.Cilium.IPAM == kops.CiliumIpamEni)
}

// DelegatesPrefixes reports whether the CNI gives a network interface whole prefixes, so that addresses do not limit a node's pods.
func (g Group) DelegatesPrefixes() bool {
	networking := g.Cluster.Spec.Networking
	return g.Cluster.Spec.IsIPv6Only() || networking.Cilium != nil && networking.Cilium.ExtraConfig["aws-enable-prefix-delegation"] == "true" ||
		networking.AmazonVPC != nil && slices.Contains(networking.AmazonVPC.Env, kops.EnvVar{Name: "ENABLE_PREFIX_DELEGATION", Value: "true"})
}

// MaxPods returns the number of pods to tell Karpenter for a pool with these requirements of its own, or nil if Karpenter's
// count of a type's addresses is to decide. Exact is false if Karpenter then plans more than the kubelet takes on some types.
//
// Where pods use ENIs, nodeup takes the lower of 110 and that count, so one number is right only for types that are all small or all large.
func (g Group) MaxPods(own scheduling.Requirements) (maxPods *int32, exact bool) {
	if g.Kubelet.MaxPods != nil || !g.PodsUseENIs() {
		return new(ptr.Deref(g.Kubelet.MaxPods, DefaultMaxPods)), true
	}
	// Where the pool sets the group's types aside and lists none, they still decide this, since a change would replace the nodes.
	types := g.MachineTypes()
	if own.Has(corev1.LabelInstanceTypeStable) {
		types = instancetype.ListedValues(own, corev1.LabelInstanceTypeStable)
	}
	size := instancetype.FewAddresses
	if allMatch(types, instancetype.ManyAddresses) {
		size, maxPods = instancetype.ManyAddresses, new(int32(DefaultMaxPods))
	}
	if g.TypesAreSetAsideBy(own) {
		types = instancetype.AdmittedNames(own)
	}
	return maxPods, allMatch(types, size)
}

func allMatch(names []string, pattern *regexp.Regexp) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !pattern.MatchString(name) })
}
