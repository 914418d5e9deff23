package generator_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const account = "123456789012"

// A setup is a small input with all its facts, which tests change in one respect.
type setup struct {
	extend bool
	kops   string // the default is 1.36.2
	// Each of these is YAML that goes into the spec of that document.
	cluster, group, config, facts string
	// edits are pairs of old and new text, applied to every file, but not to the field facts.
	edits []string
	flags func(*generator.Input)
	// more are further files, such as CRDs.
	more []generator.Source
}

const clusterText = `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: test.example.com
spec:
  cloudProvider: aws
  configBase: s3://state/test.example.com
  kubernetesVersion: 1.34.3
  networking: {calico: {}}
  iam: {useServiceAccountExternalPermissions: true}
  serviceAccountIssuerDiscovery: {discoveryStore: "s3://discovery/test", enableAWSOIDCProvider: true}
  subnets:
  - {name: a, zone: us-east-1a, type: Public}
  - {name: b, zone: us-east-1b, type: Public}
`

const groupText = `apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: workers
spec:
  role: Node
  manager: Karpenter
  image: ami-0123456789abcdef0
  machineType: t3.large
  subnets: [a, b]
`

const factsText = `apiVersion: kops-karpenter/v1alpha1
kind: Facts
spec:
  oidcIssuer: https://discovery.example.com/test
  instanceGroups:
    workers: {rootDeviceName: /dev/xvda, userData: "#!/bin/bash\necho nodeup\n"}
`

const configHead = "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n"

func (s setup) sources() []generator.Source {
	cluster := clusterText
	if s.extend {
		cluster += "  karpenter: {enabled: true}\n"
	}
	var sources []generator.Source
	for _, file := range [][2]string{
		{"cluster.yaml", cluster + indent(s.cluster)}, {"group.yaml", groupText + indent(s.group)},
		{"config.yaml", configHead + indent(s.config)}, {"facts.yaml", factsText},
	} {
		sources = append(sources, generator.Source{Name: file[0], Data: []byte(strings.NewReplacer(s.edits...).Replace(file[1]))})
	}
	sources[3].Data = append(sources[3].Data, indent(s.facts)...)
	return append(sources, s.more...)
}

func indent(text string) string {
	if text == "" {
		return ""
	}
	return "  " + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n  ") + "\n"
}

// pool is a config that changes the pool of the group.
func pool(yaml string) string { return "nodePools:\n  workers:\n" + indent(indent(yaml)) }

func (s setup) generate() (*generator.Result, error) {
	return generate(s.sources(), func(in *generator.Input) {
		in.KopsVersion = s.kops
		if s.kops == "" {
			in.KopsVersion = "1.36.2"
		}
		if s.flags != nil {
			s.flags(in)
		}
	})
}

func (s setup) render(t testing.TB) rendered {
	t.Helper()
	result, err := s.generate()
	check(t, err)
	return rendered{t, result}
}

func generate(sources []generator.Source, flags func(*generator.Input)) (*generator.Result, error) {
	inputs, err := generator.Load(sources...)
	if err != nil {
		return nil, err
	}
	if len(inputs) != 1 {
		return nil, fmt.Errorf("the input has %d clusters", len(inputs))
	}
	inputs[0].AccountID = account
	if flags != nil {
		flags(inputs[0])
	}
	return generator.Generate(inputs[0])
}

func withInterruption(in *generator.Input) { in.Interruption = new(true) }

// rendered looks things up in a result.
type rendered struct {
	t testing.TB
	*generator.Result
}

func (r rendered) objects() []*unstructured.Unstructured {
	r.t.Helper()
	objects, err := r.Package.Objects()
	check(r.t, err)
	return objects
}

func (r rendered) patches() []*unstructured.Unstructured {
	r.t.Helper()
	patches, err := r.Package.Patches()
	check(r.t, err)
	return patches
}

func (r rendered) cloud() *contents.Resources {
	r.t.Helper()
	resources, err := contents.ParseResources(r.Package.Files)
	check(r.t, err)
	return resources
}

func (r rendered) warnings() string { return generator.Problems(r.Warnings).Error() }

// spec returns a field of the one shipped object of a kind, or of its patch.
func (r rendered) spec(kind string, path ...string) any {
	r.t.Helper()
	for _, object := range append(r.patches(), r.objects()...) {
		if object.GetKind() == kind {
			value, _, _ := unstructured.NestedFieldNoCopy(object.Object, append([]string{"spec"}, path...)...)
			return value
		}
	}
	r.t.Fatalf("the package has no %s", kind)
	return nil
}

// all decodes the objects of a kind.
func all[T any](t testing.TB, objects []*unstructured.Unstructured, kind string) []T {
	t.Helper()
	var found []T
	for _, object := range objects {
		if object.GetKind() == kind {
			var typed T
			check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
			found = append(found, typed)
		}
	}
	return found
}

// equalsYAML compares a value with one written as YAML.
func equalsYAML(t testing.TB, got any, want string) {
	t.Helper()
	data, err := yaml.Marshal(got)
	check(t, err)
	var a, b any
	check(t, yaml.Unmarshal([]byte(want), &a))
	check(t, yaml.Unmarshal(data, &b))
	equal(t, b, a)
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if text := cmp.Diff(want, got); text != "" {
		t.Errorf("(-want +got):\n%s", text)
	}
}

func samePackage(t testing.TB, got, want *addons.Package) {
	t.Helper()
	asText := func(p *addons.Package) map[string]string {
		files := map[string]string{}
		for name, content := range p.Files {
			files[name] = string(content)
		}
		return files
	}
	equal(t, got.Metadata, want.Metadata)
	equal(t, asText(got), asText(want))
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in:\n%s", part, text)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func moduleDir(t testing.TB, module string) string {
	t.Helper()
	dir, err := modcache.Dir(module)
	check(t, err)
	return dir
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err)
	return data
}
