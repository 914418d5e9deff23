package nodepool

import (
	"maps"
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

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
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

	v.Taints, v.StartupTaints = b.splitTaints(pool, taints)
	return v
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
		if !ofKarpenter && key != corev1.LabelHostname && b.decided.PoolAPI.HasLabel(key) {
			continue
		}
		delete(labels, key)
		if key != nodelabels.RoleLabelNode16 {
			b.Warnf(b.group.At.Spec("nodeLabels").Key(key), "Karpenter %s takes no such label on a pool, and will launch no node for a pod that selects it; use a label of your own domain", b.decided.PoolAPI.Version.Short())
		}
	}
	return labels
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
	if !b.ours {
		b.warnLeftOutByKops(taints[ofGroup:])
		taints = taints[:ofGroup]
	}

	if b.hasGPU() && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, gpuTaintKey) }) {
		taints = append(taints, corev1.Taint{Key: gpuTaintKey, Effect: corev1.TaintEffectNoSchedule})
	}
	return taints
}
