package generator_test

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/kopscodecs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// decodeObjects reads files as another program would, with none of our loader.
func decodeObjects(t *testing.T, sources []generator.Source) (objects generator.Objects) {
	t.Helper()
	for _, source := range sources {
		docs, err := kube.Split(source.Data)
		check(t, err)
		for _, doc := range docs {
			var meta metav1.TypeMeta
			check(t, yaml.Unmarshal(doc, &meta))
			switch meta.Kind {
			case api.ConfigKind:
				check(t, yaml.UnmarshalStrict(doc, &objects.Config))
			case api.FactsKind:
				check(t, yaml.UnmarshalStrict(doc, &objects.Facts))
			case "Cluster", "InstanceGroup":
				object, _, err := kopscodecs.Decode(doc, nil)
				check(t, err)
				if group, ok := object.(*kops.InstanceGroup); ok {
					objects.InstanceGroups = append(objects.InstanceGroups, group)
				} else {
					objects.Cluster = object.(*kops.Cluster)
				}
			}
		}
	}
	return objects
}

func generateObjects(objects generator.Objects, flags func(*generator.Input)) (*generator.Result, error) {
	in, err := generator.LoadObjects(objects)
	if err != nil {
		return nil, err
	}
	in.AccountID = account
	flags(in)
	return generator.Generate(in)
}

// sameByBothRoutes reports whether the input renders at all.
func sameByBothRoutes(t *testing.T, sources []generator.Source) bool {
	t.Helper()
	flags := func(in *generator.Input) { in.KopsVersion, in.Interruption = "1.36.2", new(true) }
	objects := decodeObjects(t, sources)
	got, err := generateObjects(objects, flags)
	equal(t, objects, decodeObjects(t, sources))

	want, wantErr := generate(sources, flags)
	if wantErr != nil {
		equal(t, len(asProblems(t, err)), len(asProblems(t, wantErr)))
		return false
	}
	check(t, err)
	samePackage(t, got.Package, want.Package)
	equal(t, got.Notes, want.Notes)
	return true
}

func TestObjectsGiveThePackagesOfTheExamples(t *testing.T) {
	shallow, _ := filepath.Glob("../examples/*/cluster.yaml")
	deep, _ := filepath.Glob("../examples/*/*/cluster.yaml")
	if len(shallow) == 0 || len(deep) == 0 {
		t.Fatal("the examples have moved")
	}
	for _, spec := range slices.Concat(shallow, deep) {
		t.Run(filepath.Dir(spec), func(t *testing.T) {
			files, _ := filepath.Glob(filepath.Join(filepath.Dir(spec), "*.yaml"))
			var sources []generator.Source
			for _, file := range files {
				sources = append(sources, generator.Source{Name: file, Data: readFile(t, file)})
			}
			equal(t, sameByBothRoutes(t, sources), true)
		})
	}
}

// kops's own specs use far more of its fields, any of which a conversion could lose.
func TestObjectsGiveThePackagesOfKopsFixtures(t *testing.T) {
	rendered := 0
	forEachFixture(t, func(t *testing.T, _ string, source generator.Source, cluster *kops.Cluster, groups []*kops.InstanceGroup) {
		if cluster.Spec.CloudProvider.AWS == nil {
			return
		}
		config := configHead + "  nodePools:\n"
		for _, group := range groups {
			if group.Spec.Manager == kops.InstanceManagerKarpenter {
				config += "    " + group.Name + ": {}\n"
			}
		}
		sources := []generator.Source{source, {Name: "config.yaml", Data: []byte(config)}}
		objects := decodeObjects(t, sources)
		loaded, err := generator.LoadObjects(objects)
		check(t, err)
		equal(t, generator.LoadedObjects(loaded).Spec, objects.Cluster.Spec)
		for _, group := range generator.LoadedObjects(loaded).Groups {
			i := slices.IndexFunc(groups, func(g *kops.InstanceGroup) bool { return g.Name == group.Name })
			equal(t, group.Spec, groups[i].Spec)
		}
		if sameByBothRoutes(t, sources) {
			rendered++
		}
	})
	if rendered == 0 {
		t.Error("no fixture rendered, so no packages were compared")
	}
}

func TestObjectsMayChangeOnceLoaded(t *testing.T) {
	s := setup{config: pool("nodePool: {weight: 10}"), group: `cloudLabels: {note: "1.10"}`}
	objects := decodeObjects(t, s.sources())
	objects.Config.APIVersion, objects.Config.Kind, objects.Facts.APIVersion, objects.Facts.Kind = "", "", "", ""
	in, err := generator.LoadObjects(objects)
	check(t, err)
	equal(t, objects.Config.Kind+objects.Facts.Kind, "")

	objects.Config.Spec.NodePools["workers"].NodePool["weight"] = 20
	objects.InstanceGroups[0].Spec.CloudLabels["note"] = "changed"
	in.AccountID, in.KopsVersion = account, "1.36.2"
	got, err := generator.Generate(in)
	check(t, err)
	samePackage(t, got.Package, s.render(t).Package)
}

func TestProblemsOfObjectsNameTheObjectAndTheField(t *testing.T) {
	for name, c := range map[string]struct {
		edit        func(*generator.Objects)
		file, field string
	}{
		"no cluster":  {func(o *generator.Objects) { o.Cluster = nil }, "", "Objects.Cluster"},
		"a nil group": {func(o *generator.Objects) { o.InstanceGroups = append(o.InstanceGroups, nil) }, "", "Objects.InstanceGroups[1]"},
		"a group twice": {
			func(o *generator.Objects) { o.InstanceGroups = append(o.InstanceGroups, o.InstanceGroups[0]) },
			"InstanceGroup workers", "metadata.name",
		},
		"a bad zone": {
			func(o *generator.Objects) { o.Cluster.Spec.Networking.Subnets[1].Zone = "us-west-2b" },
			"Cluster test.example.com", "spec.subnets[1].zone",
		},
		"an unknown subnet": {func(o *generator.Objects) { o.InstanceGroups[0].Spec.Subnets[1] = "z" }, "InstanceGroup workers", "spec.subnets[1]"},
		"a misspelt field": {
			func(o *generator.Objects) { o.Config.Spec.NodePools["workers"].NodePool["wieght"] = 1 },
			"KarpenterAddon", "spec.nodePools.workers.nodePool.wieght",
		},
		"a value that has no YAML": {func(o *generator.Objects) { o.Config.Spec.NodePools["workers"].NodePool["weight"] = math.NaN() }, "KarpenterAddon", ""},
		"another cluster's facts":  {func(o *generator.Objects) { o.Facts.Metadata.Name = "other.example.com" }, "Facts", "metadata.name"},
		"a later format":           {func(o *generator.Objects) { o.Config.APIVersion = "kops-karpenter/v2" }, "KarpenterAddon", "apiVersion"},
	} {
		t.Run(name, func(t *testing.T) {
			objects := decodeObjects(t, setup{config: pool("nodePool: {weight: 10}")}.sources())
			c.edit(&objects)
			_, err := generateObjects(objects, withInterruption)
			problems := asProblems(t, err)
			equal(t, problems, generator.Problems{{Code: problems[0].Code, File: c.file, Field: c.field, Message: problems[0].Message}})
		})
	}
}

func TestEmptyObjectsAreRefused(t *testing.T) {
	_, err := generateObjects(generator.Objects{
		Cluster: &kops.Cluster{}, InstanceGroups: []*kops.InstanceGroup{{}}, Config: &api.Config{}, Facts: &api.Facts{},
	}, withInterruption)
	for _, problem := range asProblems(t, err) {
		if problem.File == "" || problem.Field == "" || problem.Line != 0 {
			t.Errorf("want an object and a field, and no line: %#v", problem)
		}
	}
}
