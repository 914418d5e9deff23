// Package extras checks the objects that the config lists under spec.objects.
package extras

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
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

const (
	// kops applies a channel by force, so a ConfigMap of any other name could overwrite one of kops's or of Kubernetes's.
	configMapPrefix = "karpenter-"
	// Kubernetes keeps the names and values beyond these for its own priority classes.
	systemPrefix, highestUserPriority = "system-", 1_000_000_000
)

// A Target is the cluster that must admit the objects.
type Target struct {
	*resolve.Decisions
	Schemas release.Schemas
}

// Objects returns those that can be shipped, and every kind that the channel must prune.
func (t Target) Objects(report *problem.Report) (objects []*kube.Object, kinds []string) {
	// A kind stays in the history, or its last object could never be pruned.
	kinds = slices.DeleteFunc(slices.Clone(t.Cluster.Facts.History.ObjectKinds), func(kind string) bool {
		return kube.ExtraKindNamed(kind) == nil || kube.NeedsCRD(kind) && !t.clusterHasCRD(kind)
	})
	for i, fields := range t.Cluster.Config.Objects {
		at := t.Cluster.ConfigAt.Key("objects").Index(i)
		object := &kube.Object{Object: runtime.DeepCopyJSON(fields)}
		if !t.admit(object, at, report) {
			continue
		}
		if kube.Find(objects, object) != nil {
			report.Error("repeated-object", at.Path("metadata.name"), "%s is listed twice; keep one", kube.IDOf(object))
			continue
		}
		objects, kinds = append(objects, object), append(kinds, object.GetKind())
	}
	return objects, lists.Set(kinds)
}

// clusterHasCRD reports whether the CRD of a kind is shipped. kops leaves out the CRD of CapacityBuffer.
func (t Target) clusterHasCRD(kind string) bool {
	return t.Schemas.Has(kind) && (kind == kube.NodeOverlay || t.Controller.Ours)
}

// admit reports what is wrong with an object, and gives it our namespace.
func (t Target) admit(object *kube.Object, at yamldoc.Place, report *problem.Report) bool {
	kind := kube.ExtraKindNamed(object.GetKind())
	switch {
	case kind == nil:
		return false // the loader has said so
	case kube.NeedsCRD(kind.Name) && !t.clusterHasCRD(kind.Name):
		report.Error("no-crd", at.Key("kind"), "this cluster's Karpenter %s comes without the CRD of %s; remove the object, or use standalone mode with a newer Karpenter",
			t.Karpenter.Version.Short(), kind.Name)
		return false
	case kube.NeedsCRD(kind.Name) && !t.Controller.Gates[kind.Name]:
		fix := "set spec.controller.featureGates." + kind.Name + ": true"
		if !t.Controller.Ours {
			fix = "add " + kind.Name + "=true to spec.karpenter.featureGates of the Cluster"
		}
		report.Warn("gate-off", at.Key("kind"), "Karpenter passes over this object while its feature gate is off; %s", fix)
	}
	if kind.Namespaced && object.GetNamespace() == "" {
		object.SetNamespace(names.Namespace)
	}
	faults := t.validate(object)
	for _, fault := range faults {
		report.Error("rejected", at.Follow(fault.Field), "%s", fault.ErrorBody())
	}
	return len(faults) == 0
}

// CheckPatched looks again at the objects that spec.patches have changed.
func (t Target) CheckPatched(before, after []*kube.Object, report *problem.Report) {
	for _, object := range after {
		if reflect.DeepEqual(object, kube.Find(before, object)) {
			continue
		}
		for _, fault := range t.validate(object) {
			report.Error("rejected", t.Cluster.ConfigAt.Key("patches"), "%s: %v", kube.IDOf(object), fault)
		}
	}
}

func (t Target) validate(object *kube.Object) field.ErrorList {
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
		faults = append(faults, t.validateSpec(object)...)
	}
	return faults
}

// validateSpec asks the CRD, and then Karpenter, which would leave the object not Ready and so fail the channel.
func (t Target) validateSpec(object *kube.Object) field.ErrorList {
	_, faults := t.Schemas.Admit(object)
	for _, fault := range faults {
		fault.Field = strings.TrimSuffix("spec."+strings.TrimPrefix(fault.Field, "<nil>"), ".")
	}
	for _, use := range t.PoolAPI.Lacks(object) {
		// An overlay's CRD takes fewer labels than a pool's. Where it refuses one, advice to upgrade would not help.
		at := field.NewPath("spec", use.At)
		if !slices.ContainsFunc(faults, func(fault *field.Error) bool { return fault.Field == at.String() }) {
			faults = append(faults, field.Forbidden(at, t.TooNew(use.Subject(), use.Since)))
		}
	}
	if len(faults) > 0 || object.GetKind() != kube.NodeOverlay {
		return faults
	}
	var overlay karpv1alpha1.NodeOverlay
	err := kube.Convert(object.Object, &overlay)
	if err == nil {
		err = overlay.RuntimeValidate(context.Background())
	}
	for _, err := range multierr.Errors(err) {
		faults = append(faults, field.Forbidden(field.NewPath("spec"), "Karpenter rejects this: "+err.Error()))
	}
	return faults
}
