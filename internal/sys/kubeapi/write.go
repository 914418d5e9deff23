package kubeapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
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

// apply is a server-side apply. With a live object it changes only that one, and creates none if that has gone.
func (k *Client) apply(ctx context.Context, live, object *kube.Object, options metav1.ApplyOptions) error {
	if live != nil {
		object = object.DeepCopy()
		object.SetUID(live.GetUID())
	}
	err := k.write(ctx, func(ctx context.Context) (any, error) {
		return k.Resource(object.GetKind()).Apply(ctx, object.GetName(), object, options)
	})
	if err != nil {
		return fmt.Errorf("applying %s as %s: %w", kube.Name(object), options.FieldManager, err)
	}
	return nil
}

type fields = map[string]any

// mergePatch sets fields of an object.
func (k *Client) mergePatch(ctx context.Context, kind, name string, patch fields) error {
	return k.write(ctx, func(ctx context.Context) (any, error) {
		return k.Resource(kind).Patch(ctx, name, types.MergePatchType, []byte(jsondoc.Line(patch)), metav1.PatchOptions{})
	})
}

// Patch applies a patch to a live object as the patcher does. Only with force does it take a field from another manager.
func (k *Client) Patch(ctx context.Context, live, patch *kube.Object, force bool) error {
	return k.apply(ctx, live, patch, metav1.ApplyOptions{FieldManager: names.Manager, Force: force})
}

// Restrain sets the budgets and limits of a live pool under a manager of their own, so that the patcher cannot set them back.
func (k *Client) Restrain(ctx context.Context, live, restraint *kube.Object) error {
	return k.apply(ctx, live, restraint, metav1.ApplyOptions{FieldManager: names.RestraintManager, Force: true})
}

// Restore applies an object as kops does, and removes the fields that some managers have added to it.
func (k *Client) Restore(ctx context.Context, object *kube.Object, addedBy []string) error {
	if len(addedBy) > 0 {
		if err := k.giveFields(ctx, object, addedBy, names.KopsManager); err != nil {
			return err
		}
	}
	return k.apply(ctx, nil, object, metav1.ApplyOptions{FieldManager: names.KopsManager, Force: true})
}

// HandBack passes what Restrain has set to whoever applies it from the package: kops for a pool of ours, and else the patcher.
func (k *Client) HandBack(ctx context.Context, live *kube.Object) error {
	applier := names.Manager
	if kube.IsOurs(live) {
		applier = names.KopsManager
	}
	return k.giveFields(ctx, live, []string{names.RestraintManager}, applier)
}

// giveFields passes what some managers own of an object to another, and changes no value.
func (k *Client) giveFields(ctx context.Context, object *kube.Object, from []string, to string) error {
	// Karpenter writes the status of a pool at any time, so the first try may find the object changed.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := k.Object(ctx, object)
		if live == nil {
			return err
		}
		entries, err := kube.GiveFields(live, from, to)
		if err != nil {
			return err
		}
		return k.mergePatch(ctx, live.GetKind(), live.GetName(), fields{"metadata": fields{"managedFields": entries, "resourceVersion": live.GetResourceVersion()}})
	})
	if err != nil {
		return fmt.Errorf("taking the fields of %s from %s: %w", kube.Name(object), strings.Join(from, " and "), err)
	}
	return nil
}

// AnnotateClaims sets annotations on each of some NodeClaims that still exists.
func (k *Client) AnnotateClaims(ctx context.Context, claims []string, annotations map[string]string) error {
	_, err := parallel.Calls(claims, func(claim string) (any, error) {
		if err := k.mergePatch(ctx, kube.NodeClaim, claim, fields{"metadata": fields{"annotations": annotations}}); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("annotating nodeclaim/%s: %w", claim, err)
		}
		return nil, nil
	})
	return err
}

// RestartController replaces Karpenter's pods, as `kubectl rollout restart` does. If its Deployment is missing, it has none.
func (k *Client) RestartController(ctx context.Context) error {
	annotations := fields{"kubectl.kubernetes.io/restartedAt": time.Now().Format(time.RFC3339)}
	err := k.mergePatch(ctx, kube.Deployment, names.Controller, fields{"spec": fields{"template": fields{"metadata": fields{"annotations": annotations}}}})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("restarting Karpenter: %w", err)
	}
	return nil
}

// FinishDeleting removes the finalizers of an object that is being deleted, so that it can be made again.
func (k *Client) FinishDeleting(ctx context.Context, live *kube.Object) error {
	return k.mergePatch(ctx, live.GetKind(), live.GetName(), fields{"metadata": fields{"finalizers": nil, "uid": live.GetUID()}})
}

// Unpatch applies an empty patch to each live object. A field that kops sets as well keeps its value.
func (k *Client) Unpatch(ctx context.Context, objects []*kube.Object) error {
	for _, object := range objects {
		if err := k.Release(ctx, object, names.Manager); err != nil {
			return err
		}
	}
	return nil
}

// ForgetAddons removes kops's record of addons. With it, kops would skip the same addon if it came again.
func (k *Client) ForgetAddons(ctx context.Context, addons []string) error {
	annotations := fields{}
	for _, addon := range addons {
		annotations[AddonRecord+addon] = nil
	}
	return k.mergePatch(ctx, "Namespace", names.Namespace, fields{"metadata": fields{"annotations": annotations}})
}

// Release has a field manager let go of a live object. A field that another manager has keeps its value, and any other goes.
func (k *Client) Release(ctx context.Context, live *kube.Object, manager string) error {
	return k.apply(ctx, live, kube.KindNamed(live.GetKind()).Object(live.GetName()), metav1.ApplyOptions{FieldManager: manager})
}
