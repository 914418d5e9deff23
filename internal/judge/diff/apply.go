package diff

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// This file works out what a server-side apply makes of a live object.

// takenOverByKops are the managers whose fields kops makes its own before it applies, so that it removes those which the addon lacks.
var takenOverByKops = []string{"kubectl-edit", clientSideApply}

const clientSideApply = "kubectl-client-side-apply"

// afterApply returns a live object as it will be once ours is applied over it. The fields of other managers stay.
func afterApply(live, ours *kube.Object, patch bool) *object {
	managers := takenOverByKops
	switch {
	case patch:
		managers = []string{names.Manager}
	case kube.IsPoolOrClass(live):
		// Of other kinds we do not know the defaults, so kops's fields are left in to stand for them.
		managers = append([]string{names.KopsManager}, managers...)
	}
	released, kept := ownersOf(live, managers)
	remaining, _ := withoutReleased(live.Object, released, kept)
	return newObject(&kube.Object{Object: asMap(overlay(remaining, ours.Object, "", schemas()[live.GetKind()]))}, false)
}

// An ownership is the parts of managedFields that are about one field: one tree for each manager that has it.
type ownership []map[string]any

// ownersOf parts the managed fields of an object into those of the managers named, and the rest.
func ownersOf(live *kube.Object, managers []string) (named, others ownership) {
	for _, entry := range live.GetManagedFields() {
		if slices.Contains(managers, entry.Manager) {
			named = append(named, fieldsOf(entry))
		} else {
			others = append(others, fieldsOf(entry))
		}
	}
	return named, others
}

func fieldsOf(entry metav1.ManagedFieldsEntry) map[string]any { return asMap(generic(entry.FieldsV1)) }

// field descends to a field of a map.
func (o ownership) field(name string) ownership {
	var inner ownership
	for _, tree := range o {
		if child, ok := tree["f:"+name]; ok {
			inner = append(inner, asMap(child))
		}
	}
	return inner
}

// item descends to an item of a list whose items have keys.
func (o ownership) item(item any) ownership {
	var inner ownership
	for _, tree := range o {
		for step, child := range tree {
			var key map[string]any
			if text, ok := strings.CutPrefix(step, "k:"); ok && json.Unmarshal([]byte(text), &key) == nil && covers(item, key) {
				inner = append(inner, asMap(child))
			}
		}
	}
	return inner
}

// withoutReleased returns a value less the fields that only the releasing managers own, and whether any of it is left.
func withoutReleased(value any, released, kept ownership) (rest any, stays bool) {
	if len(released) == 0 {
		return value, true
	}
	ownedWhole := slices.ContainsFunc(released, func(tree map[string]any) bool { return len(tree) == 0 || tree["."] != nil })
	if ownedWhole && len(kept) == 0 {
		return nil, false
	}
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, child := range value {
			if rest, stays := withoutReleased(child, released.field(name), kept.field(name)); stays {
				fields[name] = rest
			}
		}
		return fields, len(fields) > 0 || len(kept) > 0
	case []any:
		items := []any{}
		for _, item := range value {
			if rest, stays := withoutReleased(item, released.item(item), kept.item(item)); stays {
				items = append(items, rest)
			}
		}
		return items, len(items) > 0 || len(kept) > 0
	}
	return value, true
}

// overlay merges the field of this name. Only Karpenter's kinds have a schema here, and all their lists are replaced whole.
func overlay(live, ours any, name string, crd *schema.Structural) any {
	fields, items := asMap(ours), asList(ours)
	switch key := listKeys[name]; {
	case ours == nil, crd == nil && covers(live, ours):
		return live
	case fields != nil && (crd == nil || crd.XMapType == nil || *crd.XMapType != "atomic"):
		result := merged(asMap(live))
		for name, child := range fields {
			var inner *schema.Structural
			if crd != nil {
				inner = new(crd.Properties[name])
			}
			result[name] = overlay(result[name], child, name, inner)
		}
		return result
	case items != nil && crd == nil && key != "" && identifies(key, items):
		result := slices.Clone(asList(live))
		for _, item := range items {
			if i := slices.IndexFunc(result, func(other any) bool { return asString(kube.Lookup(other, key)) == kube.Lookup(item, key) }); i >= 0 {
				result[i] = overlay(result[i], item, "", nil)
			} else {
				result = append(result, item)
			}
		}
		return result
	}
	return ours
}

// covers reports whether live has all that want sets. The API server adds defaults and drops zero values,
// and kops drops the newline that ends a manifest.
func covers(live, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		for name, child := range want {
			if !covers(kube.Lookup(live, name), child) {
				return false
			}
		}
		return true
	case []any:
		return slices.EqualFunc(asList(live), want, covers)
	case string:
		return strings.TrimSuffix(asString(live), "\n") == strings.TrimSuffix(want, "\n") && isStringOrNil(live)
	}
	return compact(live) == compact(want) || (live == nil && reflect.ValueOf(want).IsZero())
}
