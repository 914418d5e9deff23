package importer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// This file compares an object with what the config renders to, in the units in which the config can change it.

// A difference is a field in which the rendered object differs.
type difference struct {
	path path
	// imported is the object's value, or nil if only the rendered one has the field.
	// For an item of a list it is a list of the items with that key, of which a pool can have several.
	imported any
}

type path []step

// A step leads to an entry of a map, or to the items of a list that have a key.
type step struct {
	key    string
	isItem bool
}

func (p path) then(key string, isItem bool) path { return append(slices.Clip(p), step{key, isItem}) }

func (p path) last() step { return p[len(p)-1] }

// String is the form that yamldoc.Steps reads.
func (p path) String() string {
	var text strings.Builder
	for _, step := range p {
		if step.isItem || strings.ContainsAny(step.key, "./[] ") {
			text.WriteString(`["` + step.key + `"]`)
		} else {
			text.WriteString("." + step.key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

func differencesBetween(at path, imported, rendered any) []difference {
	importedFields, importedMap := imported.(map[string]any)
	renderedFields, renderedMap := rendered.(map[string]any)
	var differences []difference
	switch {
	case reflect.DeepEqual(imported, rendered):
	// Some of the tags cannot be left out, and the requirements cannot, so these are never taken whole.
	case renderedMap && (importedMap || imported == nil && at.last().key == "tags"):
		for _, key := range kube.SortedKeys(importedFields, renderedFields) {
			differences = append(differences, differencesBetween(at.then(key, false), importedFields[key], renderedFields[key])...)
		}
	case isKeyed(at, rendered) && (imported != nil || at.last().key == "requirements"):
		differences = differencesInList(at, byKey(at, imported), byKey(at, rendered))
	default:
		differences = []difference{{at, imported}}
	}
	return differences
}

func differencesInList(at path, imported, rendered map[string][]any) []difference {
	var differences []difference
	for _, key := range kube.SortedKeys(imported, rendered) {
		item := at.then(key, true)
		switch {
		case reflect.DeepEqual(imported[key], rendered[key]):
		case imported[key] == nil && reflect.DeepEqual(rendered[key], anyValue(key)):
		case imported[key] == nil:
			differences = append(differences, difference{item, nil})
		case at.last().key == "blockDeviceMappings" && len(imported[key]) == 1 && len(rendered[key]) == 1:
			differences = append(differences, differencesBetween(item, imported[key][0], rendered[key][0])...)
		default:
			differences = append(differences, difference{item, imported[key]})
		}
	}
	return differences
}

// anyValue is the requirement that lifts one of the group's.
func anyValue(key string) []any { return []any{map[string]any{"key": key, "operator": "Exists"}} }

func isKeyed(at path, list any) bool {
	if len(kube.Items(list)) == 0 {
		return false
	}
	_, keyed := nodepool.ItemKey(at.last().key, kube.Items(list)[0])
	return keyed
}

func byKey(at path, list any) map[string][]any {
	index := map[string][]any{}
	for _, item := range kube.Items(list) {
		key, _ := nodepool.ItemKey(at.last().key, item)
		index[key] = append(index[key], item)
	}
	return index
}

// set writes a value into a pool's entry, and reports whether that has changed it.
func set(fields map[string]any, at path, value any) bool {
	name := at[0].key
	if len(at) == 1 {
		old, written := fields[name]
		fields[name] = value
		return !written || !reflect.DeepEqual(old, value)
	}
	if !at[1].isItem {
		return set(mapAt(fields, name), at[1:], value)
	}
	list := kube.Items(fields, name)
	hasKey := func(item any) bool { key, _ := nodepool.ItemKey(name, item); return key == at[1].key }
	if len(at) == 2 {
		if reflect.DeepEqual(byKey(at[:1], list)[at[1].key], value) {
			return false
		}
		fields[name] = append(slices.DeleteFunc(slices.Clone(list), hasKey), kube.Items(value)...)
		return true
	}
	// Only block devices are changed field by field.
	i := slices.IndexFunc(list, hasKey)
	if i < 0 {
		i, list = len(list), append(list, map[string]any{"deviceName": at[1].key})
		fields[name] = list
	}
	return set(kube.Entries(list[i]), at[2:], value)
}
