package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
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
