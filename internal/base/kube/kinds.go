package kube

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// The kinds that the code names.
const (
	NodePool        = "NodePool"
	NodeClass       = "EC2NodeClass"
	NodeClaim       = "NodeClaim"
	Deployment      = "Deployment"
	CronJob         = "CronJob"
	ConfigMap       = "ConfigMap"
	ServiceMonitor  = "ServiceMonitor"
	PodTemplateKind = "PodTemplate"
	PriorityClass   = "PriorityClass"
	NodeOverlay     = "NodeOverlay"
	CapacityBuffer  = "CapacityBuffer"
	CRD             = "CustomResourceDefinition"
)

// A Kind is a kind of object, with the resource that serves it.
type Kind struct {
	Name       string
	Resource   schema.GroupVersionResource
	Namespaced bool
}

func newKind(name, apiVersion, resource string, namespaced bool) Kind {
	return Kind{name, schema.FromAPIVersionAndKind(apiVersion, name).GroupVersion().WithResource(resource), namespaced}
}

const rbac = "rbac.authorization.k8s.io/v1"

// ShippedKinds lists the kinds that a package can hold, less the CRDs, in the order in which they are removed.
var ShippedKinds = []Kind{
	newKind(NodePool, "karpenter.sh/v1", "nodepools", false),
	newKind(NodeClass, "karpenter.k8s.aws/v1", "ec2nodeclasses", false),
	newKind(CronJob, "batch/v1", "cronjobs", true),
	newKind(Deployment, "apps/v1", "deployments", true),
	newKind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", true),
	newKind(ServiceMonitor, "monitoring.coreos.com/v1", "servicemonitors", true),
	newKind("Service", "v1", "services", true),
	newKind(ConfigMap, "v1", "configmaps", true),
	newKind("RoleBinding", rbac, "rolebindings", true),
	newKind("ClusterRoleBinding", rbac, "clusterrolebindings", false),
	newKind("Role", rbac, "roles", true),
	newKind("ClusterRole", rbac, "clusterroles", false),
	newKind("ServiceAccount", "v1", "serviceaccounts", true),
}

// Kinds adds to ShippedKinds and ExtraKinds those that we only read.
var Kinds = append(ShippedWith(lists.Map(ExtraKinds, func(kind ExtraKind) string { return kind.Name })),
	newKind(NodeClaim, "karpenter.sh/v1", "nodeclaims", false),
	newKind("Node", "v1", "nodes", false),
	newKind("Pod", "v1", "pods", true),
	newKind("Secret", "v1", "secrets", true),
	newKind(CRD, "apiextensions.k8s.io/v1", "customresourcedefinitions", false),
	newKind("Namespace", "v1", "namespaces", false),
)

// NeedsCRD reports whether a cluster has one of Kinds only once its CRD is installed.
func NeedsCRD(kind string) bool {
	return slices.Contains([]string{NodePool, NodeClass, NodeClaim, NodeOverlay, CapacityBuffer, ServiceMonitor}, kind)
}

// KindNamed returns one of Kinds. The name must be among them.
func KindNamed(name string) Kind {
	return Kinds[slices.IndexFunc(Kinds, func(kind Kind) bool { return kind.Name == name })]
}

// Object returns an object of this kind that has nothing but a name. It is in our namespace, if the kind has one.
func (k Kind) Object(name string) *Object {
	object := &Object{}
	object.SetGroupVersionKind(k.Resource.GroupVersion().WithKind(k.Name))
	object.SetName(name)
	if k.Namespaced {
		object.SetNamespace(names.Namespace)
	}
	return object
}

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
