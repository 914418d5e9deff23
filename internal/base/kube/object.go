// Package kube handles Kubernetes objects in memory: their identity, YAML streams, templates and patches.
// It talks to no cluster.
package kube

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// An Object is any Kubernetes object.
type Object = unstructured.Unstructured

// An ID is what the API server tells objects apart by.
type ID struct{ Kind, Group, Namespace, Name string }

// IDOf returns the identity of an object.
func IDOf(object *Object) ID {
	return ID{object.GetKind(), object.GroupVersionKind().Group, object.GetNamespace(), object.GetName()}
}

// Path is "namespace/name", or the name alone if the kind has no namespace.
func (id ID) Path() string { return strings.TrimPrefix(id.Namespace+"/"+id.Name, "/") }

// String reads "Deployment kube-system/karpenter".
func (id ID) String() string { return id.Kind + " " + id.Path() }

// Name returns an object's kind and name, as kubectl takes them.
func Name(object *Object) string { return strings.ToLower(object.GetKind()) + "/" + object.GetName() }

// Names applies Name to each object.
func Names(objects []*Object) []string { return lists.Map(objects, Name) }

// NamesOfKind returns the bare names of the objects of one kind, sorted and each once.
func NamesOfKind(objects []*Object, kind string) []string {
	return lists.Set(lists.Map(OfKind(objects, kind), (*Object).GetName))
}

// OfKind returns the objects of some kinds.
func OfKind(objects []*Object, kinds ...string) []*Object {
	return lists.Filter(objects, func(object *Object) bool { return slices.Contains(kinds, object.GetKind()) })
}

// OfAddon returns the objects of one of our addons.
func OfAddon(objects []*Object, addon names.Addon) []*Object {
	return lists.Filter(objects, func(object *Object) bool { return AddonOf(object) == addon })
}

// AddonOf returns the addon of ours that ships an object. It is empty if there is none.
func AddonOf(object *Object) names.Addon {
	addon, ours := strings.CutSuffix(object.GetLabels()[names.AddonLabel], "."+names.Manager)
	if !ours {
		return ""
	}
	return names.Addon(addon)
}

// Find returns the one of objects that has the identity of like, or nil.
func Find(objects []*Object, like *Object) *Object {
	id := IDOf(like)
	return lists.First(objects, func(object *Object) bool { return object.GetName() == id.Name && IDOf(object) == id })
}

// Named returns the one of objects that has a kind and a name, or nil. If the kind has a namespace, it looks only in ours.
func Named(objects []*Object, kind, name string) *Object {
	return Find(objects, KindNamed(kind).Object(name))
}

// Equal compares as JSON, in which a number is the same however it was parsed.
func Equal(a, b *Object) bool {
	textA, errA := json.Marshal(a.Object)
	textB, errB := json.Marshal(b.Object)
	return errA == nil && errB == nil && slices.Equal(textA, textB)
}

// Convert fills in one Go value from another by way of JSON, such as a struct from an object's fields. Whole numbers come out as int64.
func Convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}

// IsPoolOrClass reports whether an object is a NodePool or an EC2NodeClass.
func IsPoolOrClass(object *Object) bool {
	return object.GetKind() == NodePool || object.GetKind() == NodeClass
}

// ClassOf names the EC2NodeClass of a NodePool.
func ClassOf(pool *Object) string {
	return Text(pool.Object, "spec", "template", "spec", "nodeClassRef", "name")
}

// IsOurs reports whether an object comes from one of our packages.
func IsOurs(object *Object) bool { return object.GetLabels()[names.ManagedByLabel] == names.Manager }

// IsPatched reports whether one of our patches owns a field of a live object.
func IsPatched(object *Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == names.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
}

// Lookup follows keys through maps, and returns nil where they lead nowhere.
func Lookup(value any, keys ...string) any {
	for _, key := range keys {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// Text is Lookup for a string. Like Items and Entries, it returns the zero value for anything else.
func Text(value any, keys ...string) string {
	text, _ := Lookup(value, keys...).(string)
	return text
}

// Items is Lookup for a list.
func Items(value any, keys ...string) []any {
	list, _ := Lookup(value, keys...).([]any)
	return list
}

// Entries is Lookup for a map.
func Entries(value any, keys ...string) map[string]any {
	fields, _ := Lookup(value, keys...).(map[string]any)
	return fields
}

// SpecOf returns an object's spec, and not a copy of it.
func SpecOf(object *Object) map[string]any { return Entries(object.Object, "spec") }
