package kube

import (
	"fmt"
	"slices"
	"sync"

	"github.com/aws/karpenter-provider-aws/pkg/apis"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

const clientSideApply = "kubectl-client-side-apply"

// KopsManagers are kops's field manager, and those whose fields kops makes its own before it applies an object.
var KopsManagers = []string{names.KopsManager, "kubectl-edit", clientSideApply}

// UndoneByKops reports whether the difference is gone once kops has applied the wanted object again.
func (d Difference) UndoneByKops() bool {
	return !d.Added || !slices.ContainsFunc(d.Managers, func(manager string) bool { return !slices.Contains(KopsManagers, manager) })
}

// AfterApply returns a live object of one of Karpenter's kinds as it will be after a forced server-side apply of another.
// The fields that only the named managers own are replaced by the applied ones, and all others stay.
func AfterApply(live, applied *Object, managers ...string) (*Object, error) {
	before, err := toTyped(live)
	if err != nil {
		return nil, err
	}
	config, err := toTyped(applied)
	if err != nil {
		return nil, err
	}
	const applier, others, version = "applier", "others", "v1"
	released, kept := &fieldpath.Set{}, &fieldpath.Set{}
	for _, owner := range ownersOf(live) {
		if slices.Contains(managers, owner.manager) {
			released = released.Union(owner.below)
		} else {
			kept = kept.Union(owner.below)
		}
	}
	owned := fieldpath.ManagedFields{applier: fieldpath.NewVersionedSet(released, version, true), others: fieldpath.NewVersionedSet(kept, version, true)}
	updater := merge.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}
	after, _, err := updater.BuildUpdater().Apply(before, config, version, owned, applier, true)
	if err != nil {
		return nil, err
	}
	return WithDefaults(&Object{Object: Entries(after.AsValue().Unstructured())}), nil
}

// crdTypes tells the merge which maps and lists of Karpenter's kinds are replaced whole. It lets the fields of a newer Karpenter pass.
var crdTypes = sync.OnceValues(func() (managedfields.TypeConverter, error) {
	all := map[string]*spec.Schema{}
	for _, crd := range apis.CRDs {
		kind := crd.Spec.Names.Kind
		all[kind] = CRDSchema(kind).ToKubeOpenAPI()
		all[kind].Properties["metadata"] = *spec.MapProperty(nil)
		all[kind].AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": crd.Spec.Group, "version": crd.Spec.Versions[0].Name, "kind": kind}})
	}
	return managedfields.NewTypeConverter(all, true)
})

// oneVersion is the converter for kinds that are served in a single version.
type oneVersion struct{}

func (oneVersion) Convert(object *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return object, nil
}

func (oneVersion) IsMissingVersionError(error) bool { return false }

// AsApplied returns a pool or a class from a file as `kubectl apply` would leave it in a cluster, where kops then takes over all its fields.
func AsApplied(object *Object) (*Object, error) {
	object = WithDefaults(object)
	typedObject, err := toTyped(object)
	if err != nil {
		return nil, err
	}
	fields, err := typedObject.ToFieldSet()
	if err != nil {
		return nil, err
	}
	encoded, err := fields.ToJSON()
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: clientSideApply, FieldsV1: metav1.NewFieldsV1(string(encoded))}})
	return object, err
}

func toTyped(object *Object) (*typed.TypedValue, error) {
	types, err := crdTypes()
	if err != nil {
		return nil, err
	}
	return types.ObjectToTyped(object)
}

// CRDSchema returns the schema of one of Karpenter's kinds, or nil. It comes from Karpenter's module, since a package need not hold the CRDs.
func CRDSchema(kind string) *schema.Structural { return crdSchemas()[kind] }

var crdSchemas = sync.OnceValue(func() map[string]*schema.Structural {
	all := map[string]*schema.Structural{}
	for _, crd := range apis.CRDs {
		var props apiextensions.JSONSchemaProps
		err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
		if err == nil {
			all[crd.Spec.Names.Kind], err = schema.NewStructural(&props)
		}
		if err != nil {
			panic(fmt.Sprintf("the built-in CRD %s: %v", crd.Name, err))
		}
	}
	return all
})

// WithDefaults returns a copy of an object. For one of Karpenter's kinds, the copy has the defaults that the API server would add.
func WithDefaults(object *Object) *Object {
	object = object.DeepCopy()
	if crd := CRDSchema(object.GetKind()); crd != nil {
		defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, crd)
		defaulting.Default(object.Object, crd)
	}
	return object
}
