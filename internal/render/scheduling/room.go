package scheduling

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// room is the number of nodes and zones on which the controller can always count.
type room struct {
	nodes, zones int64
	// pods is how many of its pods they take, given its anti-affinity.
	pods int64
}

func roomFor(pod corev1.PodTemplateSpec, groups []resolve.NodeGroup) room {
	r, zones := room{pods: math.MaxInt64}, map[string]bool{}
	for _, group := range groups {
		r.nodes += int64(group.Least)
		for _, zone := range group.Zones {
			zones[zone] = true
		}
	}
	if keptApartBy(pod, corev1.LabelHostname) {
		r.pods = r.nodes
	}
	if r.zones = int64(len(zones)); !zones[""] && keptApartBy(pod, corev1.LabelTopologyZone) {
		r.pods = min(r.pods, r.zones)
	}
	return r
}

// fitDefaults changes two defaults of the Deployment to suit the room, where the user has left them alone. It returns the replicas.
func (r room) fitDefaults(deployment *kube.Object, c controller.Controller, replicasGiven bool) int64 {
	spec := kube.SpecOf(deployment)
	replicas, _ := spec["replicas"].(int64)
	if !replicasGiven && replicas == int64(c.Replicas) && r.pods > 0 {
		replicas = min(replicas, r.pods)
		spec["replicas"] = replicas
	}
	// With a node to spare, an old pod goes only once the new one is ready. So an image that cannot be pulled stops nothing.
	update := kube.Entries(spec, "strategy", "rollingUpdate")
	if len(update) == 1 && update["maxUnavailable"] == int64(1) && replicas < min(r.pods, r.nodes) {
		update["maxUnavailable"] = int64(0)
	}
	return replicas
}

// checkReplicas warns of replicas that would stay pending.
func (r room) checkReplicas(replicas int64, pinnedToControlPlane bool, at problem.Locator, report *problem.Report) {
	each := "node"
	switch {
	case replicas <= r.pods:
		return
	case r.pods < r.nodes:
		each = "zone"
	case pinnedToControlPlane:
		each = "control-plane node"
	}
	report.Warn("no-room", at, "each replica needs a %s of its own, and there are %d; a pending one fails `kops validate cluster`, so lower this", each, r.pods)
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
