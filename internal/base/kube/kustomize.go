package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// ErrNoTarget is the error for a patch that names an object which is not there.
var ErrNoTarget = errors.New("it names no object")

// A build resets kustomize's global schema, and sets a global limit.
var building sync.Mutex

// maxCopied bounds the bytes that the copy operations of a JSON patch add, since each can double an object.
const maxCopied = 4 << 20

// Patch returns the objects after one patch, in their order, less those that it deletes. One that it leaves alone is not copied.
func Patch(objects []*Object, patch api.Patch) ([]*Object, error) {
	// A build takes time for each object, so it gets only those that the patch may be for.
	// Without this, 300 pools with 10 patches take seven times as long.
	targets := lists.Filter(objects, mayBeTargetOf(patch))
	if len(targets) == 0 {
		targets = objects
	}
	built, err := build(targets, patch)
	if err != nil {
		return nil, err
	}
	var patched []*Object
	for _, object := range objects {
		if !slices.Contains(targets, object) {
			patched = append(patched, object)
		} else if i := slices.IndexFunc(built, func(other *Object) bool { return IDOf(other) == IDOf(object) }); i >= 0 {
			patched, built = append(patched, built[i]), slices.Delete(built, i, i+1)
		}
	}
	return append(patched, built...), nil
}

// mayBeTargetOf goes by names and kinds alone. It selects nothing for a patch that it cannot read.
func mayBeTargetOf(patch api.Patch) func(*Object) bool {
	if patch.Target != nil {
		target, err := types.NewSelectorRegex(selector(&api.PatchTarget{Kind: patch.Target.Kind, Name: patch.Target.Name}))
		return func(object *Object) bool {
			return err == nil && target.MatchName(object.GetName()) && target.MatchGvk(resid.Gvk{Kind: object.GetKind()})
		}
	}
	docs, _ := Parse([]byte(patch.Patch))
	named := lists.Map(docs, func(doc *Object) ID { return ID{Kind: doc.GetKind(), Name: doc.GetName()} })
	readable := !slices.ContainsFunc(named, func(id ID) bool { return id.Name == "" })
	return func(object *Object) bool {
		return readable && slices.Contains(named, ID{Kind: object.GetKind(), Name: object.GetName()})
	}
}

func build(objects []*Object, patch api.Patch) (patched []*Object, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			patched, err = nil, fmt.Errorf("kustomize cannot apply it (%v)", cause)
		}
	}()
	resources, err := Marshal(objects...)
	if err != nil {
		return nil, err
	}
	// kustomize takes whatever starts with a bracket for JSON, and so refuses a list of operations in YAML's flow style.
	if text := []byte(strings.TrimSpace(patch.Patch)); bytes.HasPrefix(text, []byte("[")) && !json.Valid(text) {
		if converted, err := yaml.YAMLToJSON(text); err == nil {
			patch.Patch = string(converted)
		}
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
	defer func(limit int64) { jsonpatch.AccumulatedCopySizeLimit = limit }(jsonpatch.AccumulatedCopySizeLimit)
	jsonpatch.AccumulatedCopySizeLimit = maxCopied
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/")
	if err != nil {
		return nil, withoutPatch(err, patch)
	}
	for _, resource := range built.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &Object{}
		if err := object.UnmarshalJSON(data); err != nil {
			return nil, errors.New("it leaves an object without its kind")
		}
		patched = append(patched, object)
	}
	return patched, nil
}

// withoutPatch drops the copies of the whole patch that kustomize puts in its errors. They have no types, so their text tells them apart.
func withoutPatch(err error, patch api.Patch) error {
	message := err.Error()
	if strings.Contains(message, "no matches for") {
		return ErrNoTarget
	}
	if strings.Contains(message, "unable to parse SM or JSON patch") {
		return errors.New("it is neither a strategic merge patch (with apiVersion, kind and metadata.name) nor a list of JSON 6902 operations")
	}
	if strings.Contains(message, "accumulated size increase") {
		return fmt.Errorf("its copy operations add more than the limit of %d MiB; use fewer", maxCopied>>20)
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
