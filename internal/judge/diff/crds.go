package diff

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// compareCRDs compares each pair of files once, by way of a cache. They are large, and a fleet has the same ones throughout.
// Without that, the diff of 100 clusters whose CRDs change takes 1.9 times as long.
func (c *comparison) compareCRDs(cache *sync.Map) error {
	before, after := c.before.Files[contents.ManifestFile(names.CRDs)], c.after.Files[contents.ManifestFile(names.CRDs)]
	if bytes.Equal(before, after) {
		return nil
	}
	compare := sync.OnceValues(func() ([]Change, error) { return crdChanges(c.before, c.after) })
	cached, _ := cache.LoadOrStore([2]string{string(before), string(after)}, compare)
	changes, err := cached.(func() ([]Change, error))()
	for _, change := range changes {
		c.change(change, false)
	}
	return err
}

func crdChanges(old, next *side) (changes []Change, _ error) {
	before, oldErr := old.crds()
	after, newErr := next.crds()
	for _, id := range sortedIDs(before, after) {
		was, is := before[id], after[id]
		switch {
		case was == nil:
			changes = append(changes, Change{Action: Added, Kind: id.Kind, Name: id.Name})
		case is == nil:
			changes = append(changes, Change{Action: Removed, Kind: id.Kind, Name: id.Name, Summary: "never pruned: it stays in the cluster"})
		case !reflect.DeepEqual(was.fields, is.fields):
			changes = append(changes, Change{Action: Changed, Kind: id.Kind, Name: id.Name, Summary: summarizeCRD(was, is)})
		}
	}
	return changes, ofSides(oldErr, newErr)
}

func (s *side) crds() (map[kube.ID]*object, error) {
	parsed, err := s.CRDs()
	crds := map[kube.ID]*object{}
	for _, u := range parsed {
		crds[kube.IDOf(u)] = &object{fields: u.Object}
	}
	return crds, err
}

func summarizeCRD(before, after *object) string {
	was, is := schemaFields(before), schemaFields(after)
	found := map[string][]string{}
	for _, path := range kube.SortedKeys(was, is) {
		switch {
		case was[path] == nil:
			found["adds"] = append(found["adds"], path)
		case is[path] == nil:
			found["removes"] = append(found["removes"], path)
		case !reflect.DeepEqual(was[path]["default"], is[path]["default"]):
			found["changes the default of"] = append(found["changes the default of"], path)
		case !reflect.DeepEqual(was[path], is[path]):
			found["changes the rules of"] = append(found["changes the rules of"], path)
		}
	}
	parts := lists.Map(kube.SortedKeys(found), func(verb string) string { return verb + " " + display.List(outermost(found[verb]), 4) })
	if len(parts) == 0 {
		// This is also all that a CRD reduced to its digest can say.
		return "changes " + display.List(paths(compareFields(before.fields, after.fields)), 2)
	}
	return strings.Join(parts, "; ")
}

// schemaFields returns the schema of each field of each version, without its children and its description.
func schemaFields(crd *object) map[string]map[string]any {
	fields := map[string]map[string]any{}
	var walk func(path string, schema map[string]any)
	walk = func(path string, schema map[string]any) {
		if schema == nil {
			return
		}
		fields[path] = maps.Clone(schema)
		for _, key := range []string{"properties", "items", "description"} {
			delete(fields[path], key)
		}
		for name, child := range kube.Entries(schema["properties"]) {
			walk(path+"."+name, kube.Entries(child))
		}
		walk(path+".*", kube.Entries(schema["items"]))
	}
	for _, version := range kube.Items(crd.get("spec", "versions")) {
		walk(kube.Text(version, "name"), kube.Entries(version, "schema", "openAPIV3Schema"))
	}
	return fields
}

// outermost drops each path that lies under another.
func outermost(paths []string) []string {
	return lists.Filter(paths, func(path string) bool {
		return !slices.ContainsFunc(paths, func(parent string) bool { return strings.HasPrefix(path, parent+".") })
	})
}
