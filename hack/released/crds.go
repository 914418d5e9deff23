package released

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	goyaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// crdsFile says where the release took its CRDs from. Each line has a module at a version, and a file in it.
const crdsFile = "crds.txt"

// A crd is one of Karpenter's, in the two forms that a release stores.
type crd struct {
	name string
	// Published is as its makers wrote it, and labelled is as it stands among the additional objects.
	Published, labelled string
}

// crdCache has the crd for each line of a crdsFile, since parsing one is slow.
var crdCache sync.Map

func (r Release) crds(t *testing.T) []crd {
	t.Helper()
	var crds []crd
	for line := range strings.Lines(string(r.Read(t, crdsFile))) {
		cached, found := crdCache.Load(line)
		if !found {
			module, file, _ := strings.Cut(strings.TrimSpace(line), " ")
			cached = readCRD(t, module, file)
			crdCache.Store(line, cached)
		}
		crds = append(crds, cached.(crd))
	}
	return crds
}

// readCRD reads the version that the release had, which go.mod may have left behind.
func readCRD(t *testing.T, module, file string) crd {
	t.Helper()
	out, err := exec.Command("go", "mod", "download", "-json", module).Output()
	if err != nil {
		t.Fatalf("go mod download %s: %v\n%s", module, err, out)
	}
	var downloaded struct{ Dir string }
	check(t, json.Unmarshal(out, &downloaded))
	data, err := os.ReadFile(filepath.Join(downloaded.Dir, file))
	check(t, err)

	var object unstructured.Unstructured
	check(t, utilyaml.Unmarshal(data, &object.Object))
	check(t, unstructured.SetNestedField(object.Object, "kops-karpenter", "metadata", "labels", "app.kubernetes.io/managed-by"))
	labelled, err := goyaml.Marshal(object.Object)
	check(t, err)
	return crd{path.Base(file), strings.TrimPrefix(string(data), "---\n"), string(labelled)}
}

// crdReplacers returns one replacer that puts a line in the place of each CRD, and one that puts the CRD back.
func (r Release) crdReplacers(t *testing.T) (takeOut, putBack *strings.Replacer) {
	t.Helper()
	var out, back []string
	for _, c := range r.crds(t) {
		published, labelled := "<CRD "+c.name+">\n", "<CRD "+c.name+" with our label>\n"
		out = append(out, c.Published, published, c.labelled, labelled)
		back = append(back, published, c.Published, labelled, c.labelled)
	}
	return strings.NewReplacer(out...), strings.NewReplacer(back...)
}
