package kube

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// An owner is a field manager that owns one field of a live object, or something under it.
type owner struct {
	manager string
	// below has what it owns under the field. It is empty if it owns the field whole.
	below *fieldpath.Set
	// ownsDefaults is set if it created the object without server-side apply, as Helm and Argo CD do.
	ownsDefaults bool
}

type owners []owner

// ownersOf reads an object's managedFields.
func ownersOf(live *Object) owners {
	var all owners
	for _, entry := range live.GetManagedFields() {
		fields := fieldsOf(entry)
		created := entry.Operation == metav1.ManagedFieldsOperationUpdate && fields.Has(fieldpath.MakePathOrDie("metadata", "labels", names.ManagedByLabel))
		all = append(all, owner{entry.Manager, fields, created})
	}
	return all
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := &fieldpath.Set{}
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(entry.FieldsV1.GetRawReader()) // as for the API server, an entry that cannot be read owns nothing
	}
	return fields
}

// entry returns the owners of an entry of a map.
func (o owners) entry(key string) owners {
	return o.descend(func(step fieldpath.PathElement) bool { return step.FieldName != nil && *step.FieldName == key })
}

// item returns the owners of an item of a list, which managedFields names by the values of its keys.
func (o owners) item(item any) owners {
	return o.descend(func(step fieldpath.PathElement) bool {
		return step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
			return !value.Equals(key.Value, value.NewValueInterface(Lookup(item, key.Name)))
		})
	})
}

func (o owners) descend(leads func(fieldpath.PathElement) bool) owners {
	var inner owners
	for _, owner := range o {
		steps := slices.AppendSeq(slices.Collect(owner.below.Members.All()), owner.below.Children.All())
		if i := slices.IndexFunc(steps, leads); i >= 0 {
			owner.below = owner.below.WithPrefix(steps[i])
			inner = append(inner, owner)
		}
	}
	return inner
}

func (o owners) names() []string {
	return lists.Set(lists.Map(o, func(owner owner) string { return owner.manager }))
}

// ManagersOfSpec names the field managers that own a part of a live object's spec.
func ManagersOfSpec(live *Object) []string { return ownersOf(live).entry("spec").names() }

// IsManagedBy reports whether a field manager owns any part of a live object.
func IsManagedBy(live *Object, manager string) bool {
	return slices.Contains(ownersOf(live).names(), manager)
}

// GiveFields returns a live object's managedFields with all that some managers own, but for its metadata, passed to an applier.
// An apply removes a field only if the applier alone owns it, so this is how one that someone has added can be removed.
func GiveFields(live *Object, managers []string, to string) ([]metav1.ManagedFieldsEntry, error) {
	metadata, given := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata")), &fieldpath.Set{}
	var entries []metav1.ManagedFieldsEntry
	var errs []error
	keep := func(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
		encoded, err := fields.ToJSON()
		entry.FieldsType, entry.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(encoded))
		entries, errs = append(entries, entry), append(errs, err)
	}
	for _, entry := range live.GetManagedFields() {
		switch fields := fieldsOf(entry); {
		case entry.Manager == to && entry.Operation == metav1.ManagedFieldsOperationApply:
			given = given.Union(fields)
		case entry.Subresource != "status" && entry.Manager != names.Manager && slices.Contains(managers, entry.Manager):
			moved := fields.RecursiveDifference(metadata)
			given = given.Union(moved)
			if rest := fields.Difference(moved); !rest.Empty() {
				keep(entry, rest)
			}
		default:
			entries = append(entries, entry)
		}
	}
	keep(metav1.ManagedFieldsEntry{Manager: to, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion()}, given)
	return entries, errors.Join(errs...)
}
