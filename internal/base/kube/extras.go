package kube

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
)

// An ExtraKind is one that the config can ship under spec.objects.
type ExtraKind struct {
	Kind
	Type reflect.Type
}

// ExtraKinds lists the kinds that go with Karpenter and that can be checked offline.
var ExtraKinds = []ExtraKind{
	{newKind(NodeOverlay, "karpenter.sh/v1alpha1", "nodeoverlays", false), reflect.TypeFor[karpv1alpha1.NodeOverlay]()},
	{newKind(CapacityBuffer, "autoscaling.x-k8s.io/v1beta1", "capacitybuffers", true), reflect.TypeFor[autoscalingv1beta1.CapacityBuffer]()},
	{newKind(PodTemplateKind, "v1", "podtemplates", true), reflect.TypeFor[corev1.PodTemplate]()},
	{newKind(PriorityClass, "scheduling.k8s.io/v1", "priorityclasses", false), reflect.TypeFor[schedulingv1.PriorityClass]()},
	{newKind(ConfigMap, "v1", "configmaps", true), reflect.TypeFor[corev1.ConfigMap]()},
}

// ExtraKindNamed returns one of ExtraKinds, or nil.
func ExtraKindNamed(name string) *ExtraKind {
	if i := slices.IndexFunc(ExtraKinds, func(kind ExtraKind) bool { return kind.Name == name }); i >= 0 {
		return &ExtraKinds[i]
	}
	return nil
}

// ShippedWith returns ShippedKinds, and after them those of ExtraKinds that are named.
func ShippedWith(extra []string) []Kind {
	kinds := slices.Clone(ShippedKinds)
	for _, kind := range ExtraKinds {
		if slices.Contains(extra, kind.Name) && !slices.Contains(kinds, kind.Kind) {
			kinds = append(kinds, kind.Kind)
		}
	}
	return kinds
}
