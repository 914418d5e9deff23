package generator_test

import (
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

const (
	overlayGate = "controller: {featureGates: {NodeOverlay: true, CapacityBuffer: true}}\n"
	nodeOverlay = `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: old-types},
  spec: {priceAdjustment: +25%, requirements: [{key: karpenter.k8s.aws/instance-generation, operator: Lt, values: [6]}]}}`
	buffer = "{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {podTemplateRef: {name: spare}, replicas: 2}}"
)

func listing(objects ...string) string { return "objects:\n- " + strings.Join(objects, "\n- ") + "\n" }

func TestObjectsAreShippedAndPruned(t *testing.T) {
	s := setup{config: overlayGate + listing(nodeOverlay, buffer,
		"{apiVersion: v1, kind: PodTemplate, metadata: {name: spare}, template: {spec: {containers: [{name: a, image: pause}]}}}",
		"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: spare}, value: -5}",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: karpenter-dashboard, labels: {bare: null}}, data: {version: 1.10, legend: "{{ pool }}"}}`)}
	r := s.render(t)
	shipped := kube.OfAddon(r.objects(), names.Objects)
	equal(t, kube.Names(shipped), []string{"nodeoverlay/old-types", "capacitybuffer/spare", "podtemplate/spare", "priorityclass/spare", "configmap/karpenter-dashboard"})
	equalsYAML(t, r.specOf(kube.NodeOverlay, "old-types", "requirements"), `[{key: karpenter.k8s.aws/instance-generation, operator: Lt, values: ["6"]}]`)
	equalsYAML(t, shipped[4].Object["data"], `{version: "1.10", legend: "{{ pool }}"}`)
	equal(t, shipped[4].GetNamespace(), "kube-system")
	equal(t, kube.Lookup(shipped[4].Object, "metadata", "labels", "bare"), any("")) // a label's value must be text

	sources := s.sources()
	sources[2].Data, sources[3].Data = r.Package.Files[addons.ConfigFile], r.Package.Files[addons.FactsFile]
	again, err := generate(sources, nil)
	check(t, err)
	samePackage(t, again.Package, r.Package)

	sources[2].Data = []byte(configHead)
	emptied, err := generate(sources, nil)
	check(t, err)
	for _, object := range shipped {
		contains(t, string(emptied.Package.Files[addons.ChannelFile]), "kind: "+object.GetKind()+"\n        labelSelector: addon.kops.k8s.io/name="+names.Objects.Name())
	}
}

func TestFaultsOfObjects(t *testing.T) {
	edited := func(old, replacement string) string {
		return listing(strings.Replace(nodeOverlay, old, replacement, 1))
	}
	for want, config := range map[string]string{
		"spec.objects[0].spec.priceAdjustment: Invalid":           edited("+25%", "dear"),
		`spec.objects[0].spec.priceAdjustmnt: unknown field`:      edited("priceAdjustment", "priceAdjustmnt"),
		"spec.objects[0].spec.capacity: Invalid":                  edited("priceAdjustment: +25%", "capacity: {pods: 1}"),
		"spec.objects[0].spec: Forbidden: Karpenter rejects this": edited("priceAdjustment: +25%", "capacity: {nodes: 1, vpc.amazonaws.com/efa: 1}"),
		"spec.objects[0].apiVersion: Unsupported":                 edited("v1alpha1", "v1"),
		"spec.objects[0].metadata.name: Required":                 edited("name: old-types", ""),
		"spec.objects[0].metadata.uid":                            edited("name: old-types", "name: a, uid: b"),
		"spec.objects[0].kind: pools and their classes go under":  edited("NodeOverlay", "NodePool"),
		`spec.objects[0].kind: "Deployment" is not a kind`:        edited("NodeOverlay", "Deployment"),
		"spec.objects[1].metadata.name: NodeOverlay old-types is": listing(nodeOverlay, nodeOverlay),
		"spec.objects[0]: this is a single value":                 listing("text"),
		"spec.objects[0].metadata.namespace":                      listing(strings.Replace(buffer, "{name: spare}", "{name: spare, namespace: other}", 1)),
		"name it karpenter-coredns":                               listing("{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}}"),
		"spec.objects[0].value":                                   listing("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 2000000000}"),
		"spec.patches: NodeOverlay old-types: spec.priceAdjustment": listing(nodeOverlay) +
			"patches: [{target: {kind: NodeOverlay}, patch: '[{op: replace, path: /spec/priceAdjustment, value: dear}]'}]",
	} {
		t.Run(want, func(t *testing.T) { contains(t, setup{config: overlayGate + config}.refusal(t), want) })
	}
	contains(t, setup{extend: true, config: listing(buffer)}.refusal(t), "without the CRD of CapacityBuffer")
}

func TestAnOverlayMayUseOnlyWhatTheClustersKarpenterHas(t *testing.T) {
	const generation = "karpenter.k8s.aws/instance-generation, operator: Lt"
	for requirement, want := range map[string]string{
		generation + "e": "operator: Forbidden: Lte came with Karpenter 1.9, and kops 1.35 has 1.8.1",
		"node-role.kubernetes.io/ci, operator: In": "key: Forbidden: the use of node-role.kubernetes.io/ci came with Karpenter 1.9",
	} {
		t.Run(requirement, func(t *testing.T) {
			config := listing(strings.Replace(nodeOverlay, generation, requirement, 1))
			contains(t, setup{extend: true, kops: "1.35", config: config}.refusal(t), "spec.objects[0].spec.requirements[0]."+want)
			upgraded := setup{extend: true, kops: "1.36", config: config}.render(t)
			equal(t, kube.Names(kube.OfAddon(upgraded.objects(), names.Objects)), []string{"nodeoverlay/old-types"})
		})
	}
	old := setup{extend: true, kops: "1.35", config: listing(nodeOverlay)}.render(t)
	equal(t, kube.Names(kube.OfAddon(old.objects(), names.Objects)), []string{"nodeoverlay/old-types"})

	// Pools got this label with Karpenter 1.11, and overlays never did.
	forPools := listing(strings.Replace(nodeOverlay, "instance-generation", "placement-group-partition", 1))
	for _, kops := range []string{"1.35", "1.37"} {
		refusal := setup{extend: true, kops: kops, config: forPools}.refusal(t)
		if contains(t, refusal, `label domain "karpenter.k8s.aws" is restricted`); strings.Contains(refusal, "came with") {
			t.Errorf("kops %s: the message advises an upgrade, which would not help: %s", kops, refusal)
		}
	}
}

func TestAnOverlayThatHasNoEffectIsNamed(t *testing.T) {
	const off = "while its feature gate is off"
	contains(t, setup{config: listing(nodeOverlay)}.render(t).warnings(), off)
	contains(t, setup{extend: true, config: listing(nodeOverlay)}.render(t).warnings(), "NodeOverlay=true")
	fixed := setup{extend: true, config: listing(nodeOverlay), edits: []string{"{enabled: true}", "{enabled: true, featureGates: NodeOverlay=true}"}}
	equal(t, strings.Contains(fixed.render(t).warnings(), off), false)

	result, err := generate(append(setup{}.sources(), generator.Source{Name: "overlay.yaml", Data: []byte(nodeOverlay)}), nil)
	check(t, err)
	contains(t, rendered{t, result}.warnings(), "overlay.yaml:1: kind: this NodeOverlay is not read; to ship it, list it under spec.objects")
}
