package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

func (c *Client) resource(kindName string) dynamic.ResourceInterface {
	k := kube.KindNamed(kindName)
	if k.Namespaced {
		return c.api.Resource(k.Resource).Namespace(names.Namespace)
	}
	return c.api.Resource(k.Resource)
}

// List returns the objects of one of Kinds that match a label selector. A kind without its CRD has none.
func (c *Client) List(ctx context.Context, kind, selector string) ([]*kube.Object, error) {
	list, err := c.resource(kind).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing each %s: %w", kind, err)
	}
	objects := make([]*kube.Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// Ours returns the objects that our packages have put in the cluster, but for the CRDs.
func (c *Client) Ours(ctx context.Context) ([]*kube.Object, error) {
	var ours []*kube.Object
	for _, kind := range kube.ShippedKinds {
		objects, err := c.List(ctx, kind.Name, names.ManagedByLabel+"="+names.Manager)
		if err != nil {
			return nil, err
		}
		ours = append(ours, objects...)
	}
	return ours, nil
}

// Delete asks for the deletion of objects, unless they have been replaced since they were read.
func (c *Client) Delete(ctx context.Context, objects []*kube.Object) error {
	for _, object := range objects {
		err := c.resource(object.GetKind()).Delete(ctx, object.GetName(), metav1.DeleteOptions{
			Preconditions:     metav1.NewUIDPreconditions(string(object.GetUID())),
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", kube.Name(object), err)
		}
	}
	return nil
}

// Patched returns the objects in which our patches own a field.
func (c *Client) Patched(ctx context.Context) ([]*kube.Object, error) {
	var patched []*kube.Object
	for _, kind := range []string{kube.Deployment, kube.NodePool, kube.NodeClass} {
		objects, err := c.List(ctx, kind, "")
		if err != nil {
			return nil, err
		}
		patched = append(patched, kube.Filter(objects, kube.IsPatched)...)
	}
	return patched, nil
}

// GiveBack applies an empty patch to each object. A field that kops sets as well keeps its value.
func (c *Client) GiveBack(ctx context.Context, objects []*kube.Object) error {
	for _, object := range objects {
		empty := &kube.Object{}
		empty.SetGroupVersionKind(object.GroupVersionKind())
		empty.SetName(object.GetName())
		empty.SetUID(object.GetUID()) // or the patch would create an object that has gone
		_, err := c.resource(object.GetKind()).Apply(ctx, object.GetName(), empty, metav1.ApplyOptions{FieldManager: names.Manager})
		if err != nil {
			return fmt.Errorf("giving back the patch of %s: %w", kube.Name(object), err)
		}
	}
	return nil
}

// addonRecord starts the annotation in which kops notes the hash of an addon that it has applied.
const addonRecord = "addons.k8s.io/"

// Applied returns those of the addons that kops has a record of.
func (c *Client) Applied(ctx context.Context, addons []string) ([]string, error) {
	namespace, err := c.resource("Namespace").Get(ctx, names.Namespace, metav1.GetOptions{})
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
	_, err = c.resource("Namespace").Patch(ctx, names.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
