package doctor

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// differences returns the paths at which have does not hold what want sets.
// What the server or a webhook adds is no difference, nor is the way that it spells a value.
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
	if name == names.QueueSetting || slices.ContainsFunc(have, func(item any) bool { return differences(path, want, item) == nil }) {
		return nil // the queue's setting has a check of its own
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
