package lists

import (
	"reflect"
	"slices"
	"testing"
)

// Callers compare results with nil, write to a merged map, and go on using what they passed.
func TestResultsAreNewAndEmptyListsAreNil(t *testing.T) {
	items, entries := []int{3, 1, 3, 2}, map[string]int{"a": 1, "b": 1}
	odd := func(n int) bool { return n%2 == 1 }
	for name, c := range map[string]struct{ got, want any }{
		"Map":            {Map(items, odd), []bool{true, true, true, false}},
		"Filter":         {Filter(items, odd), []int{3, 1, 3}},
		"Without":        {Without(items, []int{3}), []int{1, 2}},
		"First":          {First(items, func(n int) bool { return n < 3 }), 1},
		"All":            {[]bool{All(items, odd), All(items[:3], odd), All(nil, odd)}, []bool{false, true, true}},
		"Set":            {Set(items, []int{0, 2}), []int{0, 1, 2, 3}},
		"Merged":         {Merged(entries, nil, map[string]int{"b": 2}), map[string]int{"a": 1, "b": 2}},
		"Map of none":    {Map([]int{}, odd), []bool(nil)},
		"Filter to none": {Filter([]int{2}, odd), []int(nil)},
		"Set of none":    {Set([]int{}), []int(nil)},
		"Merged of none": {Merged[map[string]int](nil), map[string]int{}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
	if !slices.Equal(items, []int{3, 1, 3, 2}) || entries["b"] != 1 {
		t.Errorf("the arguments are now %v and %v", items, entries)
	}
}
