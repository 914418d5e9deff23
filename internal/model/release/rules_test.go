package release

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// expectSameVerdicts lays each pair of edits over a valid spec, and compares with one validator for the whole schema.
func expectSameVerdicts(t *testing.T, s *schema, valid string, faults, harmless []string) {
	t.Helper()
	whole := cel.NewValidator(s.structure, false, celconfig.PerCallLimit)
	texts := func(errs field.ErrorList) (all []string) {
		for _, err := range errs {
			all = append(all, err.Error())
		}
		return slices.Sorted(slices.Values(all))
	}
	edits := slices.Concat([]string{""}, faults, harmless)
	for _, first := range edits {
		for _, second := range edits {
			spec := map[string]any{}
			for _, layer := range []string{valid, first, second} {
				var fields map[string]any
				if err := utilyaml.Unmarshal([]byte("{"+layer+"}"), &fields); err != nil {
					t.Fatal(err)
				}
				maps.Copy(spec, fields)
			}
			want, wantLeft := whole.Validate(t.Context(), nil, s.structure, spec, nil, celconfig.RuntimeCELCostBudget)
			got, left := s.rules.validate(nil, spec, celconfig.RuntimeCELCostBudget)
			if diff := cmp.Diff(texts(want), texts(got)); diff != "" {
				t.Errorf("%s and %s: %s", first, second, diff)
			}
			if second != "" {
				continue
			}
			if (len(want) > 0) != slices.Contains(faults, first) {
				t.Errorf("%q breaks these rules: %v", first, want)
			}
			if len(want) == 0 && left != wantLeft {
				t.Errorf("%q leaves %d of the budget, and should leave %d", first, left, wantLeft)
			}
			if cost := celconfig.RuntimeCELCostBudget - wantLeft; len(want) == 0 {
				if errs, _ := s.rules.validate(nil, spec, cost/2); len(errs) != 1 || !strings.Contains(errs[0].Error(), "cost budget") {
					t.Errorf("%q with half the budget that it needs: %v", first, errs)
				}
			}
		}
	}
}

func shippedSchema(t *testing.T, kind string) *schema {
	t.Helper()
	s, err := ShippedSchemas.byKind[kind]()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheRulesOfAClassAreThoseOfTheAPIServer(t *testing.T) {
	expectSameVerdicts(t, shippedSchema(t, kube.NodeClass),
		"amiFamily: Custom, amiSelectorTerms: [{id: ami-1}], instanceProfile: a, subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]",
		[]string{
			"role: b", "instanceProfile: ''", "amiSelectorTerms: [{}]", "amiSelectorTerms: [{alias: nothing}]", "subnetSelectorTerms: []",
			"amiFamily: AL2, amiSelectorTerms: [{alias: bottlerocket@latest}]", "securityGroupSelectorTerms: [{tags: {a: ''}}]",
			"tags: {karpenter.sh/nodepool: a}", "blockDeviceMappings: [{ebs: {}}]", "connectionTracking: {}", "capacityReservationSelectorTerms: [{}]",
		},
		[]string{"userData: a", "tags: {a: b}", "amiSelectorTerms: [{alias: bottlerocket@latest}]", "blockDeviceMappings: [{ebs: {volumeSize: 1Gi}}]"})
}

func TestTheRulesOfAPoolAreThoseOfTheAPIServer(t *testing.T) {
	template := func(labels, class, requirement string) string {
		return "template: {metadata: {labels: {" + labels + "}}, spec: {nodeClassRef: {group: g, kind: k, name: '" + class + "'}, requirements: [" + requirement + "]}}"
	}
	expectSameVerdicts(t, shippedSchema(t, kube.NodePool), template("", "a", ""),
		[]string{
			"replicas: 1, weight: 1", "replicas: 1, limits: {cpu: 1}", "disruption: {budgets: [{nodes: '1', schedule: '@daily'}]}",
			template("karpenter.sh/nodepool: a", "a", ""), template("", "", ""), template("", "a", "{key: a, operator: In, values: []}"),
			template("", "a", "{key: karpenter.sh/nodepool, operator: Exists}"),
		},
		[]string{"replicas: 1", "weight: 1", template("a: b", "b", "{key: a, operator: In, values: [b]}")})
}

// The user can bring the CRDs of a release that has rules of any other form.
func TestRulesOfOtherForms(t *testing.T) {
	for fault, validations := range map[string]string{
		"b: b":         `x-kubernetes-validations: [{rule: "[self].all(o, !has(o.b)) || has(self.a)"}]`,
		"a: optional":  `x-kubernetes-validations: [{rule: "self.?a.orValue('') != 'optional'"}]`,
		"a-b: escaped": `x-kubernetes-validations: [{rule: "!has(self.a__dash__b)"}]`,
		"a: blamed":    `x-kubernetes-validations: [{rule: "self.a != 'blamed'", fieldPath: .b}]`,
		"a: x, b: why": `x-kubernetes-validations: [{rule: "self.a != 'x'", messageExpression: self.b}]`,
		"a: all":       `allOf: [{x-kubernetes-validations: [{rule: "self.a != 'all'"}]}]`,
	} {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := utilyaml.Unmarshal([]byte(`spec: {versions: [{storage: true, schema: {openAPIV3Schema: {properties: {spec: {type: object,
  x-kubernetes-validations: [{rule: "has(self.part)"}],
  properties: {part: {type: object, properties: {a: {type: string}, b: {type: string}, a-b: {type: string}}, `+validations+`}}}}}}}]}`), &crd); err != nil {
			t.Fatal(err)
		}
		s, err := compile(&crd)
		if err != nil {
			t.Fatal(err)
		}
		expectSameVerdicts(t, s, "part: {a: a}", []string{"part: {" + fault + "}"}, []string{"part: {a: a, b: b}"})
	}
}
