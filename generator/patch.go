package generator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kops/pkg/assets"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// labelAndRemap marks the objects as ours, and points their images at the mirror in spec.assets.
func (d *draft) labelAndRemap() error {
	images := map[string]string{}
	if location := d.decided.Cluster.Spec.Assets; location != nil {
		image := d.kubectlImage()
		if d.decided.Controller.Ours {
			image = d.decided.Controller.Image
		}
		name, _ := release.SplitImage(image)
		images[name] = assets.NormalizeImage(assets.NewAssetBuilder(nil, location, false), name)
	}
	for addon, objects := range d.objects {
		if err := errors.Join(kube.AddLabels(objects, contents.AddonLabels(addon)), kube.RenameImages(objects, images)); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) applyUserPatches() error {
	if len(d.decided.Cluster.Config.Patches) == 0 {
		return nil
	}
	var objects []*unstructured.Unstructured
	for _, addon := range slices.Sorted(maps.Keys(d.objects)) {
		objects = append(objects, d.objects[addon]...)
	}
	for i, patch := range d.decided.Cluster.Config.Patches {
		at := d.decided.Cluster.ConfigAt.Key("patches").Index(i)
		patched, err := applyPatch(objects, patch)
		switch {
		case err != nil && strings.Contains(err.Error(), "no matches for"):
			d.report.Errorf(at, "this names no object of ours; it can name %s", identities(objects))
		case err != nil:
			d.report.Errorf(at, "cannot apply this patch: %v", err)
		case reflect.DeepEqual(objects, patched):
			d.report.Warnf(at, "this patch changes nothing; its target can be %s", identities(objects))
		default:
			d.noteIfMoved(objects, patched, at)
			objects = patched
		}
	}
	d.replaceObjects(byID(objects))
	return nil
}

func applyPatch(objects []*unstructured.Unstructured, patch api.Patch) ([]*unstructured.Unstructured, error) {
	if err := yamldoc.CheckLimits([]byte(patch.Patch)); err != nil {
		return nil, err
	}
	patched, err := kube.Patch(objects, patch)
	if err != nil {
		return nil, err
	}
	return patched, checkPatched(objects, patched)
}

func (d *draft) replaceObjects(patched map[kube.ID]*unstructured.Unstructured) {
	for addon, objects := range d.objects {
		d.objects[addon] = nil
		for _, object := range objects {
			if object := patched[kube.IDOf(object)]; object != nil {
				d.objects[addon] = append(d.objects[addon], object)
			}
		}
	}
	for _, object := range d.pools.ShippedObjects() {
		object.Final = patched[kube.IDOf(object.Final)]
	}
}

// checkPatched refuses a patch that breaks an object, or hides it from the channel's prune rules.
func checkPatched(before, after []*unstructured.Unstructured) error {
	replaced := kube.Filter(before, func(object *kube.Object) bool { return !slices.Contains(after, object) })
	originals := byID(replaced)
	for _, object := range kube.Filter(after, func(object *kube.Object) bool { return !slices.Contains(before, object) }) {
		original := originals[kube.IDOf(object)]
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
func checkSize(object *unstructured.Unstructured) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return yamldoc.CheckLimits(data)
}

// checkFields decodes an object strictly. Of a kind that has no Go type here, it passes over the spec.
func checkFields(object *unstructured.Unstructured) error {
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

func byID(objects []*unstructured.Unstructured) map[kube.ID]*unstructured.Unstructured {
	index := make(map[kube.ID]*unstructured.Unstructured, len(objects))
	for _, object := range objects {
		index[kube.IDOf(object)] = object
	}
	return index
}

func identities(objects []*unstructured.Unstructured) string {
	list := make([]string, len(objects))
	for i, object := range objects {
		list[i] = kube.IDOf(object).String()
	}
	slices.Sort(list)
	return strings.Join(list, ", ")
}
