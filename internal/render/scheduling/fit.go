package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A fit says where a pod can run.
type fit struct {
	// groups take the pod, each in the zones that are left in it.
	groups []resolve.NodeGroup
	// assumed are the labels that are not known, if no group takes the pod without such labels.
	assumed []string
	reasons []string
}

func (f fit) refusals() string {
	const shown = 3
	if len(f.reasons) > shown {
		return fmt.Sprintf("%s; nor do %d more groups take it", strings.Join(f.reasons[:shown], "; "), len(f.reasons)-shown)
	}
	return strings.Join(f.reasons, "; ")
}

// fitOn holds a pod against each zone of each group.
func fitOn(groups []resolve.NodeGroup, pod corev1.PodSpec) fit {
	var f fit
	certain := false
	for _, group := range groups {
		node := kube.FutureNode{Labels: maps.Clone(group.Labels), Taints: group.Taints, MayHave: setAtLaunch}
		if group.Assumed {
			node.MayHave = func(key string) bool { return !strings.HasPrefix(key, "karpenter.") }
		}
		var refusal string
		group.Zones = slices.DeleteFunc(slices.Clone(group.Zones), func(zone string) bool {
			if delete(node.Labels, corev1.LabelTopologyZone); zone != "" { // a subnet that has an id need not name its zone
				node.Labels[corev1.LabelTopologyZone] = zone
			}
			why, assumed := node.Refuses(pod)
			refusal, certain, f.assumed = cmp.Or(refusal, why), certain || why == "" && assumed == nil, append(f.assumed, assumed...)
			return why != ""
		})
		switch {
		case len(group.Zones) > 0, refusal == "": // a group with no subnet is an error of its own
			f.groups = append(f.groups, group)
		case group.IsControlPlane():
			f.reasons = slices.Insert(f.reasons, 0, describe(group)+" "+refusal)
		default:
			f.reasons = append(f.reasons, describe(group)+" "+refusal)
		}
	}
	if slices.Sort(f.assumed); certain {
		f.assumed = nil
	}
	f.assumed = slices.Compact(f.assumed)
	return f
}

func describe(group resolve.NodeGroup) string {
	if group.Assumed {
		return "the control plane"
	}
	return "the group " + group.Name
}

// launchLabel matches the labels that the kubelet, the cloud or a driver gives a node, and that no InstanceGroup shows.
var launchLabel = regexp.MustCompile(`^((beta|node|topology|feature\.node|failure-domain\.beta)\.)?kubernetes\.io/|^topology\.|/spot-worker$`)

func setAtLaunch(key string) bool { return launchLabel.MatchString(key) }

// poolsThatTake names the pools on whose nodes a pod may run.
func poolsThatTake(pools []*kube.Object, pod corev1.PodSpec) []string {
	var takers []string
	for _, object := range pools {
		var pool karpv1.NodePool
		if kube.Convert(object.Object, &pool) != nil {
			continue // the check of pools has reported it
		}
		template := pool.Spec.Template
		node := kube.FutureNode{Labels: labels.Merge(template.Labels, labels.Set{karpv1.NodePoolLabelKey: pool.Name}), Taints: template.Spec.Taints}
		node.MayHave = func(key string) bool { return setAtLaunch(key) || strings.HasPrefix(key, "karpenter.") }
		if why, _ := node.Refuses(pod); why == "" {
			takers = append(takers, pool.Name)
		}
	}
	return takers
}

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
