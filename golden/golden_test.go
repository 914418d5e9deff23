package golden

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/run/fleet"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	scenarioFile = "scenario.yaml"
	messagesFile = "messages.txt"
	expectedDir  = "expected"
)

// A scenario is one render.
type scenario struct {
	// Inputs are files and folders, from the root of the repository.
	Inputs []string `json:"inputs"`
	// Cluster chooses one of several in the inputs.
	Cluster string `json:"cluster"`
	// Replace edits the text of the inputs, in order.
	Replace []struct{ Old, New string } `json:"replace"`
	// Config is the spec of a KarpenterAddon.
	Config map[string]any `json:"config"`

	KopsVersion  string `json:"kopsVersion"`
	Interruption *bool  `json:"interruption"`

	// ShowsTerraform pins the Terraform module as text. Other scenarios pin its digest, since it is nearly the same in all.
	ShowsTerraform bool `json:"showsTerraform"`
}

func TestScenarios(t *testing.T) {
	t.Chdir("..")
	folders, err := filepath.Glob("golden/scenarios/*")
	if err != nil || len(folders) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			pkg, files := run(t, folder)
			if *update {
				rewrite(t, folder, files)
			}
			if text := cmp.Diff(pinned(t, folder), files); text != "" {
				t.Errorf("%s is stale; if the change is meant, run `make golden`.\n\n%s\nBy line (-pinned +rendered):\n%s", folder, explain(folder, pkg), text)
			}
		})
	}
}

func TestEveryExampleIsAScenario(t *testing.T) {
	t.Chdir("..")
	used := map[string]bool{}
	folders, _ := filepath.Glob("golden/scenarios/*")
	for _, folder := range folders {
		for _, input := range read(t, folder).Inputs {
			used[input] = true
		}
	}
	examples, err := fleet.InputFiles(os.DirFS("examples"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		if folder := filepath.Join("examples", filepath.Dir(example)); !used[folder] {
			t.Errorf("no scenario renders %s", folder)
		}
	}
}

func read(t *testing.T, folder string) (s scenario) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder, scenarioFile))
	check(t, err)
	check(t, yaml.UnmarshalStrict(data, &s))
	return s
}

func (s scenario) sources(t *testing.T) []generator.Source {
	t.Helper()
	sources, err := fleet.ReadSources(t.Context(), s.Inputs, nil)
	check(t, err)
	for _, edit := range s.Replace {
		found := false
		for i, source := range sources {
			found = found || strings.Contains(string(source.Data), edit.Old)
			sources[i].Data = []byte(strings.ReplaceAll(string(source.Data), edit.Old, edit.New))
		}
		if !found {
			t.Fatalf("no input has %q to replace", edit.Old)
		}
	}
	if s.Config != nil {
		config, err := yaml.Marshal(map[string]any{"apiVersion": api.Version, "kind": "KarpenterAddon", "spec": s.Config})
		check(t, err)
		sources = append(sources, generator.Source{Name: "config", Data: config})
	}
	return sources
}

// run renders a scenario, and returns the files that its folder should have.
func run(t *testing.T, folder string) (*addons.Package, map[string]string) {
	t.Helper()
	s := read(t, folder)
	inputs, err := generator.Load(s.sources(t)...)
	check(t, err)
	inputs = slices.DeleteFunc(inputs, func(in *generator.Input) bool { return s.Cluster != "" && in.ClusterName() != s.Cluster })
	if len(inputs) != 1 {
		t.Fatalf("the scenario has %d clusters, want 1", len(inputs))
	}
	inputs[0].KopsVersion, inputs[0].Interruption, inputs[0].AccountID = s.KopsVersion, s.Interruption, "123456789012"

	var messages strings.Builder
	packages, err := fleet.Report(&messages, fleet.Render(t.Context(), inputs, nil))
	if err != nil {
		t.Fatalf("%s%v", &messages, err)
	}
	pkg := packages[0]
	pinCRDsByDigest(t, pkg)
	if module := addons.TerraformDir + "main.tf"; pkg.Files[module] != nil && !s.ShowsTerraform {
		pkg.Files[module] = fmt.Appendf(nil, "# sha256: %x\n", sha256.Sum256(pkg.Files[module]))
	}

	index, err := pkg.Index()
	check(t, err)
	files := map[string]string{expectedDir + "/" + addons.IndexFile: string(index)}
	for name, content := range pkg.Files {
		files[expectedDir+"/"+name] = string(content)
	}
	if messages.Len() > 0 {
		files[messagesFile] = messages.String()
	}
	return pkg, files
}

// pinCRDsByDigest keeps Karpenter's CRDs out of the repository, and a change to one in sight.
func pinCRDsByDigest(t *testing.T, pkg *addons.Package) {
	t.Helper()
	stream, shipped := pkg.Files[contents.ManifestFile(names.CRDs)]
	if !shipped {
		return
	}
	docs, err := kube.Split(stream)
	check(t, err)
	for i, doc := range docs {
		var crd struct{ Metadata struct{ Name string } }
		check(t, yaml.Unmarshal(doc, &crd))
		docs[i] = fmt.Appendf(nil, "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  annotations:\n    sha256: %x\n  name: %s\n",
			sha256.Sum256(doc), crd.Metadata.Name)
	}
	pkg.Files[contents.ManifestFile(names.CRDs)] = kube.Join(docs...)
}

// pinned returns every file of a folder but the scenario itself, so that an extra one shows.
func pinned(t *testing.T, folder string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(folder)
	check(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == scenarioFile {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func rewrite(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	check(t, os.RemoveAll(filepath.Join(folder, expectedDir)))
	check(t, os.RemoveAll(filepath.Join(folder, messagesFile)))
	for name, content := range files {
		file := filepath.Join(folder, name)
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, []byte(content), 0o644))
	}
}

// explain gives the report that `kops-karpenter diff` would.
func explain(folder string, rendered *addons.Package) string {
	old, err := addons.Read(os.DirFS(filepath.Join(folder, expectedDir)))
	return diff.ComparePairs([]diff.Pair{{Name: filepath.Base(folder), Old: old, New: rendered, Err: err}}).String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
