package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Lacks returns the paths at which a live object does not hold what want sets.
// What the server or a webhook adds is no difference, nor is the way that it spells a value.
func Lacks(live, want *Object) []string {
	var paths []string
	for _, field := range []string{"spec", "data", "rules", "subjects"} {
		paths = append(paths, differences(field, want.Object[field], live.Object[field])...)
	}
	return paths
}

// HasPatch reports whether a live object has what a patch sets, and no field is left of an earlier patch.
func HasPatch(live, patch *Object) bool {
	for _, entry := range live.GetManagedFields() {
		var owned map[string]any
		if isOurPatch(entry) && entry.FieldsV1 != nil && (json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil || !setsAll(patch.Object, owned)) {
			return false
		}
	}
	return len(Lacks(live, patch)) == 0
}

// setsAll reports whether a value has each field and list item that a part of managedFields names.
func setsAll(value any, owned map[string]any) bool {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	for key, inner := range owned {
		var found any
		switch form, name, _ := strings.Cut(key, ":"); form {
		case "f":
			found = fields[name]
		case "k": // an item, by the values of its keys
			var keys any
			_ = json.Unmarshal([]byte(name), &keys) // the API server wrote it
			if i := slices.IndexFunc(items, func(item any) bool { return differences("", keys, item) == nil }); i >= 0 {
				found = items[i]
			}
		default:
			continue
		}
		if inner, _ := inner.(map[string]any); found == nil || !setsAll(found, inner) {
			return false
		}
	}
	return true
}

func differences(path string, want, have any) []string {
	var found []string
	switch want := want.(type) {
	case map[string]any:
		fields, _ := have.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			found = append(found, differences(path+"."+key, want[key], fields[key])...)
		}
	case []any:
		items, _ := have.([]any)
		for i, item := range want {
			found = append(found, itemDifferences(path, i, item, items)...)
		}
	default:
		if !sameValue(want, have) {
			found = []string{path}
		}
	}
	return found
}

func itemDifferences(path string, i int, want any, have []any) []string {
	name := nameOf(want)
	if slices.ContainsFunc(have, func(item any) bool { return differences(path, want, item) == nil }) {
		return nil
	}
	if name == "" {
		return []string{fmt.Sprintf("%s[%d]", path, i)}
	}
	path += "[" + name + "]"
	if j := slices.IndexFunc(have, func(item any) bool { return nameOf(item) == name }); j >= 0 {
		return differences(path, want, have[j])
	}
	return []string{path}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

func sameValue(want, have any) bool {
	if want == nil || have == nil {
		return want == nil || reflect.ValueOf(want).IsZero()
	}
	// kops's channel drops the newline that ends a document.
	a, b := strings.TrimSpace(fmt.Sprint(want)), strings.TrimSpace(fmt.Sprint(have))
	if a == b {
		return true
	}
	x, errX := resource.ParseQuantity(a)
	y, errY := resource.ParseQuantity(b)
	return errX == nil && errY == nil && x.Cmp(y) == 0
}
