package drift

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// Fields names the fields that make two specs of a NodePool or an EC2NodeClass hash differently.
// It tries each field alone, and so leaves out one that differs to no effect.
func Fields(kind string, before, after map[string]any) (fields []string) {
	parents := [][]string{nil}
	if kind == kube.NodePool {
		parents = [][]string{{"template", "metadata"}, {"template", "spec"}}
	}
	was, _ := Hash(kind, before) // a spec that has no hash differs in every field that is not the same
	for _, parent := range parents {
		for _, key := range kube.SortedKeys(kube.Entries(before, parent...), kube.Entries(after, parent...)) {
			path := append(slices.Clip(parent), key)
			value := kube.Lookup(after, path...)
			if reflect.DeepEqual(value, kube.Lookup(before, path...)) {
				continue
			}
			if alone, err := Hash(kind, With(before, value, path...)); err != nil || alone != was {
				fields = append(fields, "spec."+strings.Join(path, "."))
			}
		}
	}
	return fields
}

// With returns a copy of some fields that has a value at a path.
func With(fields map[string]any, value any, path ...string) map[string]any {
	if len(path) > 1 {
		value = With(kube.Entries(fields, path[0]), value, path[1:]...)
	}
	return lists.Merged(fields, map[string]any{path[0]: value})
}
