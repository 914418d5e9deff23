package kube

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/filters/labels"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
)

// Decorate labels objects, and renames their images from the keys of images to its values.
// It runs kustomize's filters directly, at a fraction of the cost of a build.
func Decorate(objects []*unstructured.Unstructured, withLabels, images map[string]string) error {
	// Not selectors and not pod templates: a change to those restarts or orphans pods.
	filters := []kio.Filter{labels.Filter{Labels: withLabels, FsSlice: types.FsSlice{{Path: "metadata/labels", CreateIfNotPresent: true}}}}
	for name, newName := range images {
		filters = append(filters, imagetag.LegacyFilter{ImageTag: types.Image{Name: name, NewName: newName}})
	}
	for _, object := range objects {
		nodes := []*kyaml.RNode{kyaml.NewRNode(toNode(object.Object))}
		for _, filter := range filters {
			if _, err := filter.Filter(nodes); err != nil {
				return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
		object.Object = fromNode(nodes[0].YNode()).(map[string]any)
	}
	return nil
}

// A build resets kustomize's global schema.
var building sync.Mutex

// Patch returns the objects after one patch, in their order, less those that it deletes.
func Patch(objects []*unstructured.Unstructured, patch api.Patch) (patched []*unstructured.Unstructured, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			patched, err = nil, fmt.Errorf("kustomize cannot apply it (%v)", cause)
		}
	}()
	resources, err := Marshal(objects...)
	if err != nil {
		return nil, err
	}
	kustomization, err := yaml.Marshal(types.Kustomization{
		Resources: []string{"objects.yaml"},
		Patches:   []types.Patch{{Patch: patch.Patch, Target: selector(patch.Target)}},
	})
	if err != nil {
		return nil, err
	}
	files := filesys.MakeFsInMemory()
	if err := errors.Join(files.WriteFile("/objects.yaml", resources), files.WriteFile("/kustomization.yaml", kustomization)); err != nil {
		return nil, err
	}

	building.Lock()
	defer building.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/")
	if err != nil {
		return nil, withoutPatch(err, patch)
	}
	for _, resource := range built.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(data); err != nil {
			return nil, errors.New("it leaves an object without its kind")
		}
		patched = append(patched, object)
	}
	return patched, nil
}

// withoutPatch drops the copies of the whole patch that kustomize puts in its errors.
func withoutPatch(err error, patch api.Patch) error {
	message := err.Error()
	if strings.Contains(message, "unable to parse SM or JSON patch") {
		return errors.New("it is neither a strategic merge patch (with apiVersion, kind and metadata.name) nor a list of JSON 6902 operations")
	}
	if _, cause, found := strings.Cut(message, "\n`: "); found {
		message = cause
	}
	return errors.New(strings.ReplaceAll(message, fmt.Sprintf("%q", patch.Patch), "..."))
}

func selector(target *api.PatchTarget) *types.Selector {
	if target == nil {
		return nil
	}
	return &types.Selector{
		ResId: resid.ResId{
			Gvk:       resid.Gvk{Group: target.Group, Version: target.Version, Kind: target.Kind},
			Name:      target.Name,
			Namespace: target.Namespace,
		},
		LabelSelector:      target.LabelSelector,
		AnnotationSelector: target.AnnotationSelector,
	}
}
