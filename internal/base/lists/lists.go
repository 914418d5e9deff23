// Package lists has what the standard packages slices and maps lack. No function changes its argument, and a list of no items is nil.
package lists

import (
	"cmp"
	"maps"
	"slices"
)

// Map returns what convert makes of each item.
func Map[In, Out any](items []In, convert func(In) Out) (converted []Out) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Filter returns the items that keep accepts.
func Filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Without returns the items that are not among the others.
func Without[T comparable](items, others []T) []T {
	return Filter(items, func(item T) bool { return !slices.Contains(others, item) })
}

// Find returns the first item that matches, and whether there is one.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// First returns the first item that matches, or else the zero value.
func First[T any](items []T, matches func(T) bool) T {
	item, _ := Find(items, matches)
	return item
}

// All reports whether each item matches.
func All[T any](items []T, matches func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !matches(item) })
}

// GroupBy puts together the items that have the same key. The groups are in the order of their first items.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}

// Set returns the items of all the lists, sorted and each once.
func Set[T cmp.Ordered](all ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(all...))))
}

// Merged returns a new map with the entries of all the maps, of which a later one wins. It is never nil.
func Merged[M ~map[K]V, K comparable, V any](all ...M) M {
	sum := M{}
	for _, entries := range all {
		maps.Copy(sum, entries)
	}
	return sum
}
