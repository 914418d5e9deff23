package generator

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.uber.org/multierr"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// This file ships the objects that the config lists under spec.objects.

const (
	// kops applies a channel by force, so a ConfigMap of any other name could overwrite one of kops's or of Kubernetes's.
	configMapPrefix = "karpenter-"
	// Kubernetes keeps the names and values beyond these for its own priority classes.
	systemPrefix, highestUserPriority = "system-", 1_000_000_000
)

func (d *draft) renderExtras() error {
	// A kind stays in the history, or its last object could never be pruned.
	kinds := slices.DeleteFunc(slices.Clone(d.decided.Cluster.Facts.History.ObjectKinds), func(kind string) bool {
		return kube.ExtraKindNamed(kind) == nil || kube.NeedsCRD(kind) && !d.clusterHasCRD(kind)
	})
	var objects []*unstructured.Unstructured
	for i, fields := range d.decided.Cluster.Config.Objects {
		at := d.decided.Cluster.ConfigAt.Key("objects").Index(i)
		object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(fields)}
		if !d.admitExtra(object, at) {
			continue
		}
		if kube.Find(objects, object) != nil {
			d.report.Errorf(at.Path("metadata.name"), "%s is listed twice; keep one", kube.IDOf(object))
			continue
		}
		objects, kinds = append(objects, object), append(kinds, object.GetKind())
	}
	if len(kinds) > 0 {
		slices.Sort(kinds)
		d.objects[names.Objects], d.extras, d.decided.Facts.Known.History.ObjectKinds = objects, objects, slices.Compact(kinds)
	}
	return nil
}

// clusterHasCRD knows that kops leaves out the CRD of CapacityBuffer.
func (d *draft) clusterHasCRD(kind string) bool {
	return d.schemas.Has(kind) && (kind == kube.NodeOverlay || d.decided.Controller.Ours)
}

// admitExtra reports what is wrong with an object, and gives it our namespace.
func (d *draft) admitExtra(object *unstructured.Unstructured, at input.Place) bool {
	kind := kube.ExtraKindNamed(object.GetKind())
	switch {
	case kind == nil:
		return false // the loader has said so
	case kube.NeedsCRD(kind.Name) && !d.clusterHasCRD(kind.Name):
		d.report.Errorf(at.Key("kind"), "this cluster's Karpenter %s comes without the CRD of %s; remove the object, or use standalone mode with a newer Karpenter", d.decided.Karpenter.Version.Short(), kind.Name)
		return false
	case kube.NeedsCRD(kind.Name) && !d.decided.Controller.Gates[kind.Name]:
		fix := "set spec.controller.featureGates." + kind.Name + ": true"
		if !d.decided.Controller.Ours {
			fix = "add " + kind.Name + "=true to spec.karpenter.featureGates of the Cluster"
		}
		d.report.Warnf(at.Key("kind"), "Karpenter passes over this object while its feature gate is off; %s", fix)
	}
	if kind.Namespaced && object.GetNamespace() == "" {
		object.SetNamespace(names.Namespace)
	}
	faults := d.faultsOfExtra(object)
	for _, fault := range faults {
		d.report.Errorf(at.Follow(fault.Field), "%s", fault.ErrorBody())
	}
	return len(faults) == 0
}

// checkPatchedExtras looks again at the objects that spec.patches have changed.
func (d *draft) checkPatchedExtras() error {
	for _, object := range d.objects[names.Objects] {
		if reflect.DeepEqual(object, kube.Find(d.extras, object)) {
			continue
		}
		for _, fault := range d.faultsOfExtra(object) {
			d.report.Errorf(d.decided.Cluster.ConfigAt.Key("patches"), "%s: %v", kube.IDOf(object), fault)
		}
	}
	return nil
}

func (d *draft) faultsOfExtra(object *unstructured.Unstructured) field.ErrorList {
	kind, metadata := kube.ExtraKindNamed(object.GetKind()), field.NewPath("metadata")
	faults := apivalidation.ValidateObjectMetaAccessor(object, kind.Namespaced, apivalidation.NameIsDNSSubdomain, metadata)
	forbid := func(at *field.Path, format string, args ...any) {
		faults = append(faults, field.Forbidden(at, fmt.Sprintf(format, args...)))
	}
	if version := kind.Resource.GroupVersion().String(); object.GetAPIVersion() != version {
		faults = append(faults, field.NotSupported(field.NewPath("apiVersion"), object.GetAPIVersion(), []string{version}))
	}
	if kind.Namespaced && object.GetNamespace() != names.Namespace {
		forbid(metadata.Child("namespace"), "the package reaches only %s; remove this", names.Namespace)
	}
	for _, key := range []string{"uid", "resourceVersion", "managedFields", "ownerReferences", "deletionTimestamp"} {
		if _, set, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", key); set {
			forbid(metadata.Child(key), "this is set in the cluster, and an object that has it cannot be applied; remove it")
		}
	}

	switch name := object.GetName(); kind.Name {
	case kube.ConfigMap:
		if !strings.HasPrefix(name, configMapPrefix) {
			forbid(metadata.Child("name"), "this could overwrite a ConfigMap of kops's or of Kubernetes's; name it %s", configMapPrefix+name)
		}
	case kube.PriorityClass:
		if strings.HasPrefix(name, systemPrefix) {
			forbid(metadata.Child("name"), "Kubernetes keeps names that start with %s for itself; choose another", systemPrefix)
		}
		if value, _, _ := unstructured.NestedInt64(object.Object, "value"); value > highestUserPriority {
			forbid(field.NewPath("value"), "Kubernetes takes at most %d; lower it", highestUserPriority)
		}
	case kube.PodTemplateKind:
		if containers, _, _ := unstructured.NestedSlice(object.Object, "template", "spec", "containers"); len(containers) == 0 {
			faults = append(faults, field.Required(field.NewPath("template", "spec", "containers"), "give at least one"))
		}
	default:
		faults = append(faults, d.faultsOfSpec(object)...)
	}
	return faults
}

// faultsOfSpec asks the CRD, and then Karpenter, which would leave the object not Ready and so fail the channel.
func (d *draft) faultsOfSpec(object *unstructured.Unstructured) field.ErrorList {
	_, faults := d.schemas.Admit(object)
	for _, fault := range faults {
		fault.Field = strings.TrimSuffix("spec."+strings.TrimPrefix(fault.Field, "<nil>"), ".")
	}
	for _, use := range d.decided.PoolAPI.Lacks(object) {
		// An overlay's CRD takes fewer labels than a pool's. Where it refuses one, advice to upgrade would not help.
		at := field.NewPath("spec", use.At)
		if !slices.ContainsFunc(faults, func(fault *field.Error) bool { return fault.Field == at.String() }) {
			faults = append(faults, field.Forbidden(at, d.decided.TooNew(use.Subject(), use.Since)))
		}
	}
	if len(faults) > 0 || object.GetKind() != kube.NodeOverlay {
		return faults
	}
	var overlay karpv1alpha1.NodeOverlay
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &overlay)
	if err == nil {
		err = overlay.RuntimeValidate(context.Background())
	}
	for _, err := range multierr.Errors(err) {
		faults = append(faults, field.Forbidden(field.NewPath("spec"), "Karpenter rejects this: "+err.Error()))
	}
	return faults
}
