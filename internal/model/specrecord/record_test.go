package specrecord

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/nodeup"
)

// walkFields visits each field of kops's own types under t.
func walkFields(t reflect.Type, path string, visit func(path string, parent reflect.Type, name string)) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || !strings.HasPrefix(t.PkgPath(), "k8s.io/kops/") {
		return
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			name = field.Name
		}
		inner := strings.TrimPrefix(path+"."+name, ".")
		visit(inner, t, name)
		walkFields(field.Type, inner, visit)
	}
}

// A path in fields.go stands for all that is under it, so it would pass a new field there as harmless.
func TestEveryFieldOfKopsIsJudged(t *testing.T) {
	const file = "testdata/judged-fields.txt"
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	judged := map[string]bool{}
	for line := range strings.Lines(string(data)) {
		parent, names, _ := strings.Cut(line, ":")
		for _, name := range strings.Fields(names) {
			judged[parent+"."+name] = true
		}
	}
	unjudged := map[string]bool{}
	for _, root := range []any{kops.ClusterSpec{}, kops.InstanceGroupSpec{}, nodeup.Config{}, nodeup.BootConfig{}} {
		walkFields(reflect.TypeOf(root), "", func(_ string, parent reflect.Type, name string) {
			if field := parent.Name() + "." + name; !judged[field] {
				unjudged[field] = true
			}
		})
	}
	if len(unjudged) > 0 {
		t.Errorf("Find out whether each of these can reach a worker's user data or kops's pools, say so in fields.go, "+
			"raise recordVersion if a record changes, and then list it in %s:\n%s", file, strings.Join(slices.Sorted(maps.Keys(unjudged)), "\n"))
	}
}

func TestJudgedPathsExist(t *testing.T) {
	for root, paths := range map[reflect.Type][]string{
		reflect.TypeFor[kops.ClusterSpec]():       slices.Concat(judgedClusterFields, usedByKubeProxy, usedWithoutDNS, usedByGossip, usedByProxy),
		reflect.TypeFor[kops.InstanceGroupSpec](): slices.Clone(judgedGroupFields),
	} {
		walkFields(root, "", func(path string, _ reflect.Type, _ string) {
			paths = slices.DeleteFunc(paths, func(judged string) bool { return judged == path })
		})
		if len(paths) > 0 {
			t.Errorf("%s has no %v", root, paths)
		}
	}
}

func TestAFingerprintDoesNotConfirmAGuess(t *testing.T) {
	want, fitting := fingerprint("271828"), 0
	for guess := range 1_000_000 {
		if fingerprint(fmt.Sprintf("%06d", guess)) == want {
			fitting++
		}
	}
	if fitting < 5 || fitting > 40 {
		t.Errorf("%d of a million guesses fit; want about 15", fitting)
	}
}
