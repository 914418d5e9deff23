package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// AddonRecord starts the annotation in which kops notes the hash of an addon that it has applied.
const AddonRecord = "addons.k8s.io/"

// write makes one change, if the run still holds its lock.
func (k *Client) write(ctx context.Context, call func(context.Context) (any, error)) error {
	if err := store.CheckLock(ctx); err != nil {
		return err
	}
	_, err := request(ctx, k, call)
	return err
}

// Delete asks for the deletion of live objects, unless they have been replaced since they were read.
func (k *Client) Delete(ctx context.Context, objects []*kube.Object) error {
	for _, object := range objects {
		err := k.write(ctx, func(ctx context.Context) (any, error) {
			return nil, k.Resource(object.GetKind()).Delete(ctx, object.GetName(), metav1.DeleteOptions{
				Preconditions:     metav1.NewUIDPreconditions(string(object.GetUID())),
				PropagationPolicy: new(metav1.DeletePropagationBackground),
			})
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", kube.Name(object), err)
		}
	}
	return nil
}

// Patch applies a patch to a live object as the patcher does, which takes no field from another manager.
func (k *Client) Patch(ctx context.Context, live, patch *kube.Object) error {
	patch = patch.DeepCopy()
	patch.SetUID(live.GetUID()) // or the patch would create an object that has gone
	err := k.write(ctx, func(ctx context.Context) (any, error) {
		return k.Resource(live.GetKind()).Apply(ctx, live.GetName(), patch, metav1.ApplyOptions{FieldManager: names.Manager})
	})
	if err != nil {
		return fmt.Errorf("patching %s: %w", kube.Name(live), err)
	}
	return nil
}

// Unpatch applies an empty patch to each live object. A field that kops sets as well keeps its value.
func (k *Client) Unpatch(ctx context.Context, objects []*kube.Object) error {
	for _, object := range objects {
		if err := k.Patch(ctx, object, kube.KindNamed(object.GetKind()).Object(object.GetName())); err != nil {
			return err
		}
	}
	return nil
}

// ForgetAddons removes kops's record of addons. With it, kops would skip the same addon if it came again.
func (k *Client) ForgetAddons(ctx context.Context, addons []string) error {
	annotations := map[string]any{}
	for _, addon := range addons {
		annotations[AddonRecord+addon] = nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	return k.write(ctx, func(ctx context.Context) (any, error) {
		return k.Resource("Namespace").Patch(ctx, names.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	})
}

// Release has a field manager let go of a live object. A field that another manager has keeps its value, and any other goes.
func (k *Client) Release(ctx context.Context, live *kube.Object, manager string) error {
	empty := kube.KindNamed(live.GetKind()).Object(live.GetName())
	empty.SetUID(live.GetUID()) // or this would create an object that has gone
	err := k.write(ctx, func(ctx context.Context) (any, error) {
		return k.Resource(live.GetKind()).Apply(ctx, live.GetName(), empty, metav1.ApplyOptions{FieldManager: manager})
	})
	if err != nil {
		return fmt.Errorf("having %s let go of %s: %w", manager, kube.Name(live), err)
	}
	return nil
}
