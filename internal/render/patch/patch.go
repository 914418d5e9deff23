// Package patch applies spec.patches, and refuses one that breaks an object.
package patch

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Apply returns the objects after the cluster's patches. movedBy is the last patch to change where our pod may run, or nil.
func Apply(c *input.Cluster, objects []*kube.Object, report *problem.Report) (_ []*kube.Object, movedBy problem.Locator) {
	for i, patch := range c.Config.Patches {
		at := c.ConfigAt.Key("patches").Index(i)
		switch patched, err := applyPatch(objects, patch); {
		case errors.Is(err, kube.ErrNoTarget):
			report.Error("patch-no-target", at, "this names no object of ours; it can name %s", identities(objects))
		case err != nil:
			report.Error("bad-patch", at, "cannot apply this patch: %v", err)
		case reflect.DeepEqual(objects, patched):
			report.Warn("patch-no-change", at, "this patch changes nothing; its target can be %s", identities(objects))
		default:
			if !reflect.DeepEqual(placement(objects), placement(patched)) {
				movedBy = at
			}
			objects = patched
		}
	}
	return objects, movedBy
}

func placement(objects []*kube.Object) []any {
	pod, _ := kube.PodTemplate(kube.Workload(objects))
	return []any{pod.Spec.NodeSelector, pod.Spec.Tolerations, pod.Spec.Affinity, pod.Spec.HostNetwork}
}

func applyPatch(objects []*kube.Object, patch api.Patch) ([]*kube.Object, error) {
	if err := yamldoc.CheckLimits([]byte(patch.Patch)); err != nil {
		return nil, err
	}
	patched, err := kube.Patch(objects, patch)
	if err != nil {
		return nil, err
	}
	return patched, checkPatched(objects, patched)
}

// checkPatched refuses a patch that breaks an object, or hides it from the channel's prune rules.
func checkPatched(before, after []*kube.Object) error {
	replaced := lists.Filter(before, func(object *kube.Object) bool { return !slices.Contains(after, object) })
	for _, object := range lists.Filter(after, func(object *kube.Object) bool { return !slices.Contains(before, object) }) {
		original := kube.Find(replaced, object)
		if original == nil || original.GetAPIVersion() != object.GetAPIVersion() {
			return fmt.Errorf("it makes %s, which was not there; leave names, namespaces and kinds alone", kube.IDOf(object))
		}
		if reflect.DeepEqual(original, object) {
			continue
		}
		labels, _, err := unstructured.NestedStringMap(object.Object, "metadata", "labels")
		if err == nil {
			err = metavalidation.ValidateLabels(labels, nil).ToAggregate()
		}
		if err == nil {
			err = cmp.Or(checkSize(object), checkFields(object))
		}
		if err != nil {
			return fmt.Errorf("it breaks %s: %w", kube.IDOf(object), err)
		}
		for _, key := range []string{names.AddonLabel, names.ManagedByLabel} {
			if labels[key] != original.GetLabels()[key] {
				return fmt.Errorf("it changes the label %s, by which %s is known to be ours; leave that alone", key, kube.IDOf(object))
			}
		}
	}
	return nil
}

// checkSize holds what patches have added up to, to the limits of any input.
func checkSize(object *kube.Object) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return yamldoc.CheckLimits(data)
}

// checkFields decodes an object strictly. Of a kind that has no Go type here, it passes over the spec.
func checkFields(object *kube.Object) error {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	var into any = typed
	if err != nil {
		into = &struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        metav1.ObjectMeta `json:"metadata"`
			Spec            map[string]any    `json:"spec"`
		}{}
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, into, true)
}

func identities(objects []*kube.Object) string {
	return strings.Join(lists.Set(lists.Map(objects, func(o *kube.Object) string { return kube.IDOf(o).String() })), ", ")
}
