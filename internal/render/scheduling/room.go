package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// checkRoom warns of replicas that stay pending, since the pod's anti-affinity allows one to a node or to a zone.
func checkRoom(pod corev1.PodTemplateSpec, replicas int64, groups []resolve.NodeGroup, at problem.Locator, report *problem.Report) {
	var nodes int64
	zones := map[string]bool{}
	for _, group := range groups {
		nodes += int64(group.Least)
		for _, zone := range group.Zones {
			zones[zone] = true
		}
	}
	const fix = "a pending one fails `kops validate cluster`, so lower this"
	switch {
	case nodes == 0 && replicas > 0:
		report.Warn("no-room", groups[0].At.Spec("minSize"),
			"the controller can run only in groups that may be empty, and Karpenter does not fill those; raise this to %d", replicas)
	case replicas > nodes && keptApartBy(pod, corev1.LabelHostname):
		kind := "node"
		if pinnedToControlPlane(pod.Spec) {
			kind = "control-plane node"
		}
		report.Warn("no-room", at, "each replica needs a %s of its own, and there are %d; %s", kind, nodes, fix)
	case replicas > int64(len(zones)) && !zones[""] && keptApartBy(pod, corev1.LabelTopologyZone):
		report.Warn("no-room", at, "each replica needs a zone of its own, and there are %d; %s", len(zones), fix)
	}
}

func keptApartBy(pod corev1.PodTemplateSpec, topologyKey string) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return term.TopologyKey == topologyKey && err == nil && selector.Matches(labels.Set(pod.Labels))
	})
}
