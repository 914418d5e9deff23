package nodepool

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	kopsutil "k8s.io/kops/pkg/apis/kops/util"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/input"
	"github.com/kops-karpenter/kops-karpenter/internal/resolve"
)

// poolValues is what the NodePool's template is given.
type poolValues struct {
	Name, ClassName       string
	Replicas              int32
	MaxNodes              string
	Labels                map[string]string
	Requirements          []corev1.NodeSelectorRequirement
	Taints, StartupTaints []corev1.Taint
}

// Cilium's operator puts this on a node until the agent there is ready.
var ciliumTaint = corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}

const gpuTaintKey = "nvidia.com/gpu"

func (b *builder) poolValues(pool *resolve.Pool, labels map[string]string, taints []corev1.Taint) poolValues {
	v := poolValues{Name: pool.Name, ClassName: b.class.Name, Labels: b.poolLabels(labels), Requirements: b.requirements()}
	if spec := b.group.Spec; b.group.IsKarpenterManaged() && pool.NamedAfterGroup() {
		v.Replicas = max(0, ptr.Deref(spec.MinSize, 0))
		if spec.MaxSize != nil {
			v.MaxNodes = strconv.Itoa(int(*spec.MaxSize))
		}
		if spec.MaxSize != nil && *spec.MaxSize < v.Replicas {
			b.Errorf(b.group.At.Spec("maxSize"), "this is below minSize (%d); raise it", v.Replicas)
		}
	}

	for _, taint := range taints {
		switch {
		case taint.Key == ciliumTaint.Key:
			v.StartupTaints = append(v.StartupTaints, taint)
		case b.ours && b.declaresStartupTaint(taint): // the config's own item takes its place
		default:
			v.Taints = append(v.Taints, taint)
			b.warnIfDriverRemoves(taint)
		}
	}
	switch {
	case len(v.StartupTaints) > 0 && !b.ours:
		b.Warnf(b.group.At.Spec("taints"), "kops makes %s a lasting taint of the pool, so Karpenter launches it only for pods that tolerate that; remove it here, and it becomes a startup taint", ciliumTaint.Key)
		v.Taints, v.StartupTaints = taints, nil
	case len(v.StartupTaints) == 0 && b.decided.Cluster.Spec.Networking.Cilium != nil:
		v.StartupTaints = []corev1.Taint{ciliumTaint}
	}
	return v
}

func (b *builder) declaresStartupTaint(taint corev1.Taint) bool {
	return slices.ContainsFunc(items(b.config.NodePool, "template", "spec", "startupTaints"), func(declared any) bool {
		return text(declared, "key") == taint.Key && text(declared, "effect") == string(taint.Effect)
	})
}

// driverTaint matches the taints that the CSI drivers of AWS, and Istio's CNI, remove once they are ready on a node.
var driverTaint = regexp.MustCompile(`\.csi\.aws\.com/agent-not-ready$|^cni\.istio\.io/not-ready$`)

// warnIfDriverRemoves does not move the taint itself, since that would replace the nodes of a pool that is published.
func (b *builder) warnIfDriverRemoves(taint corev1.Taint) {
	if !driverTaint.MatchString(taint.Key) {
		return
	}
	fix := "list it under nodePool.template.spec.startupTaints as well"
	if !b.ours {
		fix = "kops has no startup taints, so remove it here, or " + needsStandalone
	}
	b.Warnf(b.group.At.Spec("taints"), "its driver removes %s from each node, but the pool has it for good, so Karpenter launches no node for a pod that does not tolerate it; %s", taint.Key, fix)
}

// labels returns the labels that kops gives the group's nodes.
func (b *builder) labels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, b.kubelet.NodeLabels)
	labels[nodelabels.RoleLabelNode16] = ""
	maps.Copy(labels, b.group.Spec.NodeLabels)
	if b.hasGPU() {
		labels["kops.k8s.io/gpu"] = "1"
	}
	if b.group.HasGVisor() {
		labels["kops.k8s.io/gvisor"] = "1"
	}
	return labels
}

// poolLabels leaves out those that the CRD rejects. The node still gets them, from the instance's tags.
func (b *builder) poolLabels(all map[string]string) map[string]string {
	labels := maps.Clone(all)
	for key := range all {
		domain, _, _ := strings.Cut(key, "/")
		ofKarpenter := key != karpv1.CapacityTypeLabelKey && (strings.HasSuffix(domain, "karpenter.sh") || strings.HasSuffix(domain, "karpenter.k8s.aws"))
		if !ofKarpenter && key != corev1.LabelHostname && (b.decided.Karpenter.TakesKubernetesLabels() || !isKubernetesLabel(key)) {
			continue
		}
		delete(labels, key)
		if key != nodelabels.RoleLabelNode16 {
			b.Warnf(b.group.At.Spec("nodeLabels").Key(key), "Karpenter %s takes no such label on a pool, and will launch no node for a pod that selects it; use a label of your own domain", b.decided.Karpenter.Version.Short())
		}
	}
	return labels
}

// isKubernetesLabel reports whether a label is among those that Karpenter before 1.9 kept from pools.
func isKubernetesLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	inAny := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(suffix string) bool { return strings.HasSuffix(domain, suffix) })
	}
	_, isOldName := karpv1.NormalizedLabels[key]
	return inAny("kubernetes.io", "k8s.io") && !inAny("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io") &&
		!karpv1.WellKnownLabels.Has(key) && !isOldName
}

// taints returns those that the kubelet registers with, less the one that Karpenter removes at registration.
func (b *builder) taints() []corev1.Taint {
	var taints []corev1.Taint
	add := func(specs []string, at input.Place) {
		for i, spec := range specs {
			parts, err := kopsutil.ParseTaint(spec)
			taint := corev1.Taint{Key: parts["key"], Value: parts["value"], Effect: corev1.TaintEffect(parts["effect"])}
			switch {
			case err != nil || taint.Effect == "" || len(validation.IsQualifiedName(taint.Key)) > 0:
				b.Errorf(at.Index(i), "%q is not a taint; write key=value:NoSchedule, or another effect", spec)
			case taint.Key == karpv1.UnregisteredTaintKey:
			case !slices.Contains(taints, taint):
				taints = append(taints, taint)
			}
		}
	}
	add(b.group.Spec.Taints, b.group.At.Spec("taints"))
	// kops leaves the kubelet's own taints out of the pools that it makes, and the list is not ours to patch.
	ofGroup := len(taints)
	if !b.ours && slices.ContainsFunc(b.group.Spec.Taints, func(t string) bool { return strings.HasPrefix(t, karpv1.UnregisteredTaintKey) }) {
		b.Warnf(b.group.At.Spec("taints"), "kops makes %s a lasting taint of the pool, so no pod fits it; remove it here, since kops gives it to the kubelet itself", karpv1.UnregisteredTaintKey)
	}
	add(ptr.Deref(b.group.Spec.Kubelet, kops.KubeletConfigSpec{}).Taints, b.group.At.Spec("kubelet.taints"))
	add(ptr.Deref(b.decided.Cluster.Spec.Kubelet, kops.KubeletConfigSpec{}).Taints, b.decided.Cluster.At.Spec("kubelet.taints"))
	if !b.ours && len(taints) > ofGroup {
		b.Warnf(b.kubeletAt("taints"), "kops leaves these out of its pool, so Karpenter launches nodes for pods that cannot run there; move them to spec.taints of the group")
		taints = taints[:ofGroup]
	}

	if b.hasGPU() && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, gpuTaintKey) }) {
		taints = append(taints, corev1.Taint{Key: gpuTaintKey, Effect: corev1.TaintEffectNoSchedule})
	}
	return taints
}
