package nodegroup

import (
	"regexp"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	kopsutil "k8s.io/kops/pkg/apis/kops/util"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// kops gives these to the nodes of a group with GPUs.
const (
	GPULabel    = "kops.k8s.io/gpu"
	GPUTaintKey = "nvidia.com/gpu"
)

// Labels returns the labels that kops gives the group's nodes.
func (g Group) Labels() map[string]string {
	labels := lists.Merged(g.Kubelet.NodeLabels, map[string]string{nodelabels.RoleLabelNode16: ""}, g.Spec.NodeLabels)
	if g.HasGPU() {
		labels[GPULabel] = "1"
	}
	if g.HasGVisor() {
		labels["kops.k8s.io/gvisor"] = "1"
	}
	return labels
}

// ParseTaint reads key=value:effect, and reports whether the text has that form.
func ParseTaint(text string) (taint corev1.Taint, valid bool) {
	parts, err := kopsutil.ParseTaint(text)
	taint = corev1.Taint{Key: parts["key"], Value: parts["value"], Effect: corev1.TaintEffect(parts["effect"])}
	return taint, err == nil && taint.Effect != "" && len(validation.IsQualifiedName(taint.Key)) == 0
}

// TaintsOf returns the taints in a kubelet's settings, which may be nil.
func TaintsOf(kubelet *kops.KubeletConfigSpec) []string {
	return ptr.Deref(kubelet, kops.KubeletConfigSpec{}).Taints
}

// WrittenTaints returns the taints of the group, of its kubelet and of the Cluster's kubelet, as the user wrote them.
func (g Group) WrittenTaints() []string {
	return slices.Concat(g.Spec.Taints, TaintsOf(g.Spec.Kubelet), TaintsOf(g.Cluster.Spec.Kubelet))
}

// Taints returns those that the kubelet registers with, less the one that Karpenter removes at registration.
func (g Group) Taints() []corev1.Taint { return g.parseTaints(g.WrittenTaints()) }

// TaintsOfKopsPool returns those of Taints that kops copies to its own NodePool. It leaves out the kubelet's.
func (g Group) TaintsOfKopsPool() []corev1.Taint { return g.parseTaints(g.Spec.Taints) }

func (g Group) parseTaints(texts []string) []corev1.Taint {
	var taints []corev1.Taint
	for _, text := range texts {
		if taint, valid := ParseTaint(text); valid && taint.Key != karpv1.UnregisteredTaintKey && !slices.Contains(taints, taint) {
			taints = append(taints, taint)
		}
	}
	if g.HasGPU() && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, GPUTaintKey) }) {
		taints = append(taints, corev1.Taint{Key: GPUTaintKey, Effect: corev1.TaintEffectNoSchedule})
	}
	return taints
}

// startupTaintKey matches the taints of Cilium, the CSI drivers, Istio's CNI, the cloud controller manager,
// the node readiness controller and Nidhogg, and those that are marked as startup taints for cluster-autoscaler.
var startupTaintKey = regexp.MustCompile(`/agent-not-ready$|^cni\.istio\.io/not-ready$|^node\.cloudprovider\.kubernetes\.io/uninitialized$|` +
	`^(readiness\.k8s\.io|nidhogg\.uswitch\.com|(startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io)/`)

// IsStartupTaint reports whether something is known to remove the taint with this key once a node is ready.
func IsStartupTaint(key string) bool { return startupTaintKey.MatchString(key) }

// Without these two tags on its instance, kops-controller refuses a node its configuration.
const (
	ClusterTag = "KubernetesCluster"
	// GroupTag names the InstanceGroup whose configuration the node gets.
	GroupTag = "kops.k8s.io/instancegroup"
)

// JoinsBy reports whether a node needs a tag to join the cluster.
func JoinsBy(tag string) bool { return tag == ClusterTag || tag == GroupTag }

// IsKarpenterTag reports whether Karpenter keeps a tag's key for itself, and so rejects it in a class.
func IsKarpenterTag(key string) bool {
	return strings.HasPrefix(key, "kubernetes.io/cluster") ||
		slices.ContainsFunc(awsv1.RestrictedTagPatterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(key) })
}

// TerminationHandlerTag returns the tag by which the node termination handler knows the instances that it drains.
func (g Group) TerminationHandlerTag() string {
	handler := ptr.Deref(g.Cluster.Spec.CloudProvider.AWS.NodeTerminationHandler, kops.NodeTerminationHandlerSpec{})
	return ptr.Deref(handler.ManagedASGTag, "aws-node-termination-handler/managed")
}

// NameTag is the Name tag that kops gives the group's instances. A group with an ASG has a launch template of that name too.
func (g Group) NameTag() string { return g.Name + "." + g.Cluster.Name }

// KarpenterNameTag is the Name tag that we give Karpenter's instances of a group that has a launch template.
func KarpenterNameTag(group, cluster string) string { return group + ".karpenter." + cluster }
