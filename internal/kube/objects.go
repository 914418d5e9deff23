package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kops-karpenter/kops-karpenter/internal/layout"
)

// An Object is any Kubernetes object.
type Object = unstructured.Unstructured

// The kinds that are treated apart.
const (
	NodePool   = "NodePool"
	NodeClass  = "EC2NodeClass"
	NodeClaim  = "NodeClaim"
	Deployment = "Deployment"
	CRD        = "CustomResourceDefinition"
)

// A Kind is a kind of object, with the resource that serves it.
type Kind struct {
	Name       string
	Resource   schema.GroupVersionResource
	Namespaced bool
}

func kind(name, apiVersion, resource string, namespaced bool) Kind {
	return Kind{name, schema.FromAPIVersionAndKind(apiVersion, name).GroupVersion().WithResource(resource), namespaced}
}

const rbac = "rbac.authorization.k8s.io/v1"

// shipped lists the kinds that a package can hold, less the CRDs, in the order of their removal.
var shipped = []Kind{
	kind(NodePool, "karpenter.sh/v1", "nodepools", false),
	kind(NodeClass, "karpenter.k8s.aws/v1", "ec2nodeclasses", false),
	kind("CronJob", "batch/v1", "cronjobs", true),
	kind(Deployment, "apps/v1", "deployments", true),
	kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", true),
	kind("ServiceMonitor", "monitoring.coreos.com/v1", "servicemonitors", true),
	kind("Service", "v1", "services", true),
	kind("ConfigMap", "v1", "configmaps", true),
	kind("RoleBinding", rbac, "rolebindings", true),
	kind("ClusterRoleBinding", rbac, "clusterrolebindings", false),
	kind("Role", rbac, "roles", true),
	kind("ClusterRole", rbac, "clusterroles", false),
	kind("ServiceAccount", "v1", "serviceaccounts", true),
}

// Kinds lists every kind that a Client touches.
var Kinds = append(slices.Clone(shipped),
	kind(NodeClaim, "karpenter.sh/v1", "nodeclaims", false),
	kind("Pod", "v1", "pods", true),
	kind("Namespace", "v1", "namespaces", false),
)

func (c *Client) resource(kindName string) dynamic.ResourceInterface {
	k := Kinds[slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == kindName })]
	if k.Namespaced {
		return c.api.Resource(k.Resource).Namespace(layout.Namespace)
	}
	return c.api.Resource(k.Resource)
}

// Name returns an object's kind and name, as kubectl takes them.
func Name(object *Object) string { return strings.ToLower(object.GetKind()) + "/" + object.GetName() }

// Names applies Name to each object.
func Names(objects []*Object) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = Name(object)
	}
	return names
}

// Filter returns the objects that keep accepts.
func Filter(objects []*Object, keep func(*Object) bool) []*Object {
	return slices.DeleteFunc(slices.Clone(objects), func(object *Object) bool { return !keep(object) })
}

// OfKind returns the objects of some kinds.
func OfKind(objects []*Object, kinds ...string) []*Object {
	return Filter(objects, func(object *Object) bool { return slices.Contains(kinds, object.GetKind()) })
}

// OfAddon returns the objects of one of our addons.
func OfAddon(objects []*Object, addon layout.Addon) []*Object {
	return Filter(objects, func(object *Object) bool { return object.GetLabels()[layout.AddonLabel] == addon.Name() })
}

// Find returns the one of objects that has the kind, namespace and name of like, or nil.
func Find(objects []*Object, like *Object) *Object {
	for _, object := range objects {
		if Name(object) == Name(like) && object.GetNamespace() == like.GetNamespace() {
			return object
		}
	}
	return nil
}

// List returns the objects of one of Kinds that match a label selector. A kind without its CRD has none.
func (c *Client) List(ctx context.Context, kind, selector string) ([]*Object, error) {
	list, err := c.resource(kind).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing each %s: %w", kind, err)
	}
	objects := make([]*Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// Ours returns the objects that our packages have put in the cluster, but for the CRDs.
func (c *Client) Ours(ctx context.Context) ([]*Object, error) {
	var ours []*Object
	for _, kind := range shipped {
		objects, err := c.List(ctx, kind.Name, layout.ManagedByLabel+"="+layout.Manager)
		if err != nil {
			return nil, err
		}
		ours = append(ours, objects...)
	}
	return ours, nil
}

// Delete asks for the deletion of objects, unless they have been replaced since they were read.
func (c *Client) Delete(ctx context.Context, objects []*Object) error {
	for _, object := range objects {
		err := c.resource(object.GetKind()).Delete(ctx, object.GetName(), metav1.DeleteOptions{
			Preconditions:     metav1.NewUIDPreconditions(string(object.GetUID())),
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", Name(object), err)
		}
	}
	return nil
}

// Patched returns the objects in which our patches own a field.
func (c *Client) Patched(ctx context.Context) ([]*Object, error) {
	var patched []*Object
	for _, kind := range []string{Deployment, NodePool, NodeClass} {
		objects, err := c.List(ctx, kind, "")
		if err != nil {
			return nil, err
		}
		patched = append(patched, Filter(objects, isPatched)...)
	}
	return patched, nil
}

func isPatched(object *Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == layout.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
}

// GiveBack applies an empty patch to each object. A field that kops sets as well keeps its value.
func (c *Client) GiveBack(ctx context.Context, objects []*Object) error {
	for _, object := range objects {
		empty := &Object{}
		empty.SetGroupVersionKind(object.GroupVersionKind())
		empty.SetName(object.GetName())
		empty.SetUID(object.GetUID()) // or the patch would create an object that has gone
		_, err := c.resource(object.GetKind()).Apply(ctx, object.GetName(), empty, metav1.ApplyOptions{FieldManager: layout.Manager})
		if err != nil {
			return fmt.Errorf("giving back the patch of %s: %w", Name(object), err)
		}
	}
	return nil
}

// addonRecord starts the annotation in which kops notes the hash of an addon that it has applied.
const addonRecord = "addons.k8s.io/"

// Applied returns those of the addons that kops has a record of.
func (c *Client) Applied(ctx context.Context, addons []string) ([]string, error) {
	namespace, err := c.resource("Namespace").Get(ctx, layout.Namespace, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(addons), func(addon string) bool {
		return namespace.GetAnnotations()[addonRecord+addon] == ""
	}), nil
}

// Forget removes kops's record of addons. With it, kops would skip the same addon if it came again.
func (c *Client) Forget(ctx context.Context, addons []string) error {
	annotations := map[string]any{}
	for _, addon := range addons {
		annotations[addonRecord+addon] = nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = c.resource("Namespace").Patch(ctx, layout.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
