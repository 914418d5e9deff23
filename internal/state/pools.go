package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// A Pool is a NodePool, typed and as it was served.
type Pool struct {
	*karpv1.NodePool
	Raw *kube.Object
}

// Conditions returns the pool's in Kubernetes's own type. Karpenter's accessor would write to the pool.
func (p Pool) Conditions() (conditions []metav1.Condition) {
	for _, condition := range p.Status.Conditions {
		conditions = append(conditions, metav1.Condition(condition))
	}
	return conditions
}

// Class names the pool's EC2NodeClass.
func (p Pool) Class() string {
	return cmp.Or(p.Spec.Template.Spec.NodeClassRef, &karpv1.NodeClassReference{}).Name
}

// NodesLimit is the name under which a pool limits and counts its nodes.
const NodesLimit corev1.ResourceName = "nodes"

// EveryNodeHas reports whether each node counts against a limit. One on GPUs, say, leaves room for nodes that have none.
func EveryNodeHas(limit corev1.ResourceName) bool {
	return slices.Contains([]corev1.ResourceName{NodesLimit, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, limit)
}

// Stopped reports whether a limit of zero keeps the pool from launching any node.
func (p Pool) Stopped() bool {
	for name, limit := range p.Spec.Limits {
		if limit.IsZero() && EveryNodeHas(name) {
			return true
		}
	}
	return false
}

// Use reads "cpu 8 of 64, nodes 1 of 5", with the given text between each use and its limit.
func Use(used corev1.ResourceList, limits map[corev1.ResourceName]resource.Quantity, between string) string {
	return strings.Join(lists.Map(slices.Sorted(maps.Keys(limits)), func(name corev1.ResourceName) string {
		return string(name) + " " + Amount(used[name]) + between + Amount(limits[name])
	}), ", ")
}

// Amount writes a quantity for people. Karpenter adds up memory in Ki, which cannot be held against a limit at a glance.
func Amount(quantity resource.Quantity) string {
	const gi = 1 << 30
	if bytes := quantity.AsApproximateFloat64(); quantity.Format == resource.BinarySI && bytes > gi && quantity.Value()%gi != 0 {
		return strconv.FormatFloat(bytes/gi, 'f', 1, 64) + "Gi"
	}
	return quantity.String()
}

// MissingPools returns the NodePools that the state store says the cluster should have, and that it is seen to lack.
// One that kops should have made and has not is an object with only a name.
func (s *State) MissingPools() []*kube.Object {
	if s.Pools.Err != nil {
		return nil
	}
	expected := s.Package().Objects
	if len(s.Spec.Value.KopsPools) > 0 {
		expected = slices.Concat(expected, s.Bootstrap.Value.KopsAddon)
	}
	expected = kube.OfKind(expected, kube.NodePool)
	for _, name := range s.Spec.Value.KopsPools {
		expected = append(expected, kube.KindNamed(kube.NodePool).Object(name))
	}
	seen := map[string]bool{}
	for _, pool := range s.Pools.Value {
		seen[pool.Name] = true
	}
	var missing []*kube.Object
	for _, pool := range expected {
		if !seen[pool.GetName()] {
			missing, seen[pool.GetName()] = append(missing, pool), true
		}
	}
	return missing
}

// MayPruneUnknownPools reports whether the control plane reads a channel of ours that is not there, in a cluster that was not seen.
// If that channel was lost, the cluster has pools of ours that no file names, and the next channel prunes them.
func (s *State) MayPruneUnknownPools() bool {
	return !s.Folder.Value.Exists && s.Spec.Value.AppliedListsChannel() && s.Spec.Value.ChannelCopy == "" && s.Controller.Err != nil
}
