package gendocs

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"
)

var update = flag.Bool("update", false, "rewrite the generated files")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func schemaJSON(t *testing.T) []byte {
	t.Chdir("../..")
	schema, err := Schema()
	check(t, err)
	data, err := json.MarshalIndent(schema, "", "  ")
	check(t, err)
	return append(data, '\n')
}

func TestReferenceIsCurrent(t *testing.T) {
	schema := schemaJSON(t)
	page, err := Reference()
	check(t, err)
	for file, want := range map[string]string{"docs/config.schema.json": string(schema), "docs/config.md": page} {
		if *update {
			check(t, os.WriteFile(file, []byte(want), 0o644))
		}
		got, err := os.ReadFile(file)
		check(t, err)
		if text := cmp.Diff(string(got), want); text != "" {
			t.Errorf("%s is stale; run `make generate`:\n%s", file, text)
		}
	}
}

func TestSchemaTakesGoodConfigsAndNoTypos(t *testing.T) {
	var schema spec.Schema
	check(t, json.Unmarshal(schemaJSON(t), &schema))
	validateYAML := func(text []byte) error {
		var config any
		check(t, yaml.Unmarshal(text, &config))
		return validate.AgainstSchema(&schema, config, strfmt.Default)
	}

	examples, _ := filepath.Glob("examples/*/karpenter.yaml")
	stored, _ := filepath.Glob("golden/scenarios/*/expected/config.yaml")
	if len(examples) == 0 || len(stored) == 0 {
		t.Fatal("no configs to check")
	}
	for _, file := range append(examples, stored...) {
		text, err := os.ReadFile(file)
		check(t, err)
		if err := validateYAML(text); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}

	for text, valid := range map[string]bool{
		"{nodePools: {a: null, b: {nodePool: {replicas: null, limits: {cpu: 2, nodes: null}}}}}": true,
		"{interruption: {enable: true}}":                                 false,
		"{controller: {settings: {isolatedVpc: true}}}":                  false,
		"{nodePools: {a: {nodePool: {disruption: {consolidate: 5m}}}}}":  false,
		"{nodePools: {a: {nodePool: {weight: heavy}}}}":                  false,
		"{nodePools: {a: {nodeClass: {kubelet: {featureGates: null}}}}}": false,
	} {
		if err := validateYAML([]byte("{apiVersion: kops-karpenter/v1alpha1, kind: KarpenterAddon, spec: " + text + "}")); (err == nil) != valid {
			t.Errorf("%s: got %v, want valid: %t", text, err, valid)
		}
	}
}
