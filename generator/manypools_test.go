package generator_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

const (
	ofWorkers = "nodePoolDefaults: {instanceGroup: workers}\n"
	monitored = "nodeClass: {detailedMonitoring: true}"
	teamTaint = "nodePool: {template: {spec: {taints: [{key: team, value: a, effect: NoSchedule}]}}}"
)

// classes maps each shipped pool to its class.
func (r rendered) classes() map[string]string {
	classes := map[string]string{}
	for _, pool := range kube.OfKind(r.objects(), kube.NodePool) {
		classes[pool.GetName()] = kube.ClassOf(pool)
	}
	return classes
}

// specOf returns a field of a shipped object, or of a patch.
func (r rendered) specOf(kind, name string, path ...string) any {
	r.t.Helper()
	object := kube.Find(append(r.objects(), r.patches()...), kube.KindNamed(kind).Object(name))
	if object == nil {
		r.t.Fatalf("the package has no %s %s", kind, name)
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, append([]string{"spec"}, path...)...)
	return value
}

func (s setup) refusal(t *testing.T) string {
	t.Helper()
	_, err := s.generate()
	if err == nil {
		t.Fatal("the input is accepted")
	}
	return err.Error()
}

func TestPoolsShareAClassUnlessTheyChangeIt(t *testing.T) {
	for name, c := range map[string]struct {
		extend          bool
		pools           string
		classes         map[string]string
		ours, monitored []string
	}{
		"unchanged": {false, "{a: , b: }", map[string]string{"a": "workers", "b": "workers", "workers": "workers"}, []string{"workers"}, nil},
		"one changes it": {
			false, "{a: {" + monitored + "}, b: }", map[string]string{"a": "a", "b": "workers", "workers": "workers"}, []string{"a", "workers"}, []string{"a"},
		},
		"the group's own pool changes it": {
			false, "{workers: {" + monitored + "}, b: }", map[string]string{"b": "workers-shared", "workers": "workers"}, []string{"workers", "workers-shared"}, []string{"workers"},
		},
		"by name": {
			false, "{a: {nodeClassName: x}, b: {nodeClassName: x, " + monitored + "}}", map[string]string{"a": "x", "b": "x", "workers": "workers"}, []string{"workers", "x"}, []string{"x"},
		},
		"on kops's class": {true, "{a: , b: }", map[string]string{"a": "workers", "b": "workers"}, nil, nil},
		"beside it":       {true, "{a: {" + monitored + "}, b: }", map[string]string{"a": "a", "b": "workers"}, []string{"a"}, []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := setup{extend: c.extend, config: ofWorkers + "nodePools: " + c.pools}.render(t)
			equal(t, r.classes(), c.classes)
			equal(t, kube.NamesOfKind(r.objects(), kube.NodeClass), c.ours)
			for _, class := range c.ours {
				equal(t, r.specOf(kube.NodeClass, class, "detailedMonitoring") == true, slices.Contains(c.monitored, class))
				equal[any](t, r.specOf(kube.NodeClass, class, "tags", "kops.k8s.io/instancegroup"), "workers")
				contains(t, r.specOf(kube.NodeClass, class, "userData").(string), "echo nodeup")
			}
			// Adding a pool leaves kops's objects, and so its nodes, alone.
			equal(t, kube.NamesOfKind(r.patches(), kube.NodeClass), nil)
		})
	}
}

func TestOnlyTheGroupsOwnPoolHasItsSizes(t *testing.T) {
	r := setup{group: "minSize: 2\nmaxSize: 5", config: ofWorkers + "nodePools: {a: }"}.render(t)
	equal(t, []any{r.specOf(kube.NodePool, "workers", "replicas"), r.specOf(kube.NodePool, "workers", "limits", "nodes")}, []any{int64(2), "5"})
	equal(t, []any{r.specOf(kube.NodePool, "a", "replicas"), r.specOf(kube.NodePool, "a", "limits")}, []any{nil, nil})
}

// Each fix is the one that the message names.
func TestFaultsOfManyPoolsAndTheirFixes(t *testing.T) {
	const spot = "nodePool: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}"
	pools := func(text string) string { return "nodePools: " + text }
	for name, c := range map[string]struct {
		bad, fixed setup
		want       string
	}{
		"no group": {setup{config: pools("{team-a: }")}, setup{config: pools("{team-a: {instanceGroup: workers}}")}, "give it an instanceGroup"},
		"its group is gone": {
			setup{extend: true, config: pools("{a: {instanceGroup: workers}}"), edits: []string{"name: workers", "name: others"}},
			setup{extend: true, config: pools("{a: {instanceGroup: workers}}")},
			`spec.nodePools.a.instanceGroup: the cluster test.example.com has no InstanceGroup "workers"`,
		},
		"a bad name": {setup{config: ofWorkers + pools("{Team_A: }")}, setup{config: ofWorkers + pools("{team-a: }")}, `"Team_A" cannot name a pool`},
		"two forms of one class": {
			setup{config: ofWorkers + pools("{a: {nodeClassName: x, "+monitored+"}, b: {nodeClassName: x, nodeClass: {detailedMonitoring: false}}}")},
			setup{config: ofWorkers + pools("{a: {nodeClassName: x, "+monitored+"}, b: {nodeClassName: x}}")},
			"spec.nodePools.b.nodeClassName: the pool a has the EC2NodeClass x",
		},
		"a change to kops's class": {
			setup{extend: true, config: ofWorkers + pools("{a: {nodeClassName: workers, "+monitored+"}}")},
			setup{extend: true, config: ofWorkers + pools("{a: {nodeClassName: x, "+monitored+"}}")},
			"kops makes the EC2NodeClass workers",
		},
		"requirements on kops's pool": {
			setup{extend: true, config: pools("{workers: {" + spot + "}}")},
			setup{extend: true, config: pools("{spot: {instanceGroup: workers, " + spot + "}, workers: {launch: false}}")},
			"give this pool another name and `instanceGroup: workers`",
		},
		"an image on kops's class": {
			setup{extend: true, config: pools("{workers: {nodeClass: {amiSelectorTerms: [{id: ami-1}]}}}")},
			setup{extend: true, config: pools("{a: {instanceGroup: workers, nodeClass: {amiSelectorTerms: [{id: ami-1}]}}}")},
			"which then gets an EC2NodeClass of ours",
		},
		"a taint that comes too late": {
			setup{kops: "1.35.2", config: ofWorkers + pools("{a: {"+teamTaint+"}}")},
			setup{kops: "1.35.2", config: ofWorkers + pools("{a: {"+teamTaint+"}}"), group: "kubelet: {taints: [karpenter.sh/unregistered=:NoExecute]}"},
			"spec.nodePools.a.nodePool.template.spec.taints[0]: pods can land on a new node",
		},
		"a taint with another value than the group's": {
			setup{group: "taints: [team=all:NoSchedule]", config: ofWorkers + pools("{a: {"+teamTaint+"}}")},
			setup{config: ofWorkers + pools("{a: {"+teamTaint+"}}")},
			"the kubelet registers the taint team with the group's value",
		},
		"a label with another value than the group's": {
			setup{group: "nodeLabels: {team: all}", config: ofWorkers + pools("{a: {nodePool: {template: {metadata: {labels: {team: a}}}}}}")},
			setup{config: ofWorkers + pools("{a: {nodePool: {template: {metadata: {labels: {team: a}}}}}}")},
			"which kops-controller puts back",
		},
		"stopping a static pool": {
			setup{group: "minSize: 2", config: pools("{workers: {launch: false}}")}, setup{group: "minSize: 1"}, "spec.nodePools.workers.launch: this pool is static",
		},
		"a fault in the defaults": {
			setup{config: "nodePoolDefaults:\n  nodePool: {weight: 500}\n" + pools("{workers: {nodePool: {limits: {cpu: 8}}}}")},
			setup{config: "nodePoolDefaults:\n  nodePool: {weight: 50}"},
			"config.yaml:5: spec.nodePoolDefaults.nodePool.weight",
		},
		"nothing to inherit": {setup{config: "inherit: true"}, setup{}, "spec.inherit: this config has no metadata.name"},
	} {
		t.Run(name, func(t *testing.T) {
			contains(t, c.bad.refusal(t), c.want)
			c.fixed.render(t)
		})
	}
}

func TestASharedClassMustFitEachPoolsTypes(t *testing.T) {
	const large = "nodePool: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6i.8xlarge]}]}}}"
	s := setup{edits: []string{"calico", "amazonvpc"}, config: ofWorkers + "nodePools: {a: {" + large + "}}"}
	r := s.render(t)
	contains(t, r.warnings(), "`nodeClassName: a`")
	equal(t, r.specOf(kube.NodeClass, "workers", "kubelet", "maxPods"), nil)

	s.config = ofWorkers + "nodePools: {a: {nodeClassName: a, " + large + "}}"
	r = s.render(t)
	equal(t, strings.Contains(r.warnings(), "with this CNI"), false)
	equal[any](t, r.specOf(kube.NodeClass, "a", "kubelet", "maxPods"), int64(110))
}

func TestDefaultsLieUnderEachPool(t *testing.T) {
	const config = `
nodePoolDefaults:
  instanceGroup: workers
  nodePool:
    limits: {cpu: 10, memory: 1Ti}
    template: {spec: {taints: [{key: all, effect: NoSchedule}]}}
  nodeClass: {detailedMonitoring: true}
nodePools:
  a: {nodePool: {limits: {cpu: 20, memory: null}, template: {spec: {taints: [{key: team, effect: NoSchedule}]}}}}
  b:
  workers:
`
	r := setup{config: config}.render(t)
	equalsYAML(t, r.specOf(kube.NodePool, "a", "limits"), `{cpu: "20"}`)
	equalsYAML(t, r.specOf(kube.NodePool, "a", "template", "spec", "taints"), "[{key: team, effect: NoSchedule}, {key: all, effect: NoSchedule}]")
	equalsYAML(t, r.specOf(kube.NodePool, "b", "limits"), `{cpu: "10", memory: 1Ti}`)
	equal(t, r.classes(), map[string]string{"a": "workers", "b": "workers", "workers": "workers"})
	equal[any](t, r.specOf(kube.NodeClass, "workers", "detailedMonitoring"), true)

	// kops's pool takes what it can, and a note names the rest.
	r = setup{extend: true, config: config}.render(t)
	equalsYAML(t, r.specOf(kube.NodePool, "workers"), `{limits: {cpu: "10", memory: 1Ti}, template: {spec: {expireAfter: Never}}}`)
	equal[any](t, r.specOf(kube.NodeClass, "workers", "detailedMonitoring"), true)
	contains(t, strings.Join(r.Notes, "\n"), "nodePoolDefaults: template.spec.taints")
}

func withOwnConfig(s setup, spec string) []generator.Source {
	return append(s.sources(), generator.Source{Name: "own.yaml", Data: []byte(configHead + indent(spec) + "metadata: {name: test.example.com}\n")})
}

func TestInherit(t *testing.T) {
	label := func(key string) string {
		return "patches: [{target: {kind: NodePool}, patch: '[{op: add, path: /metadata/labels/" + key + ", value: x}]'}]\n"
	}
	shared := setup{config: ofWorkers + label("shared") + "interruption: {enabled: true}\nnodePools: {a: {nodePool: {weight: 1, limits: {cpu: 10}}}, b: {nodePool: {weight: 2}}}"}
	own := label("own") + "nodePools: {a: {instanceGroup: workers, nodePool: {limits: {cpu: 20}}}}\n"
	render := func(sources []generator.Source) rendered {
		result, err := generate(sources, func(in *generator.Input) { in.KopsVersion = "1.36.2" })
		check(t, err)
		return rendered{t, result}
	}

	r := render(withOwnConfig(shared, "inherit: true\n"+strings.Replace(own, "{a:", "{b: , a:", 1)))
	equal(t, []any{r.specOf(kube.NodePool, "a", "weight"), r.specOf(kube.NodePool, "a", "limits", "cpu"), r.specOf(kube.NodePool, "b", "weight")}, []any{int64(1), "20", int64(2)})
	labels := kube.OfKind(r.objects(), kube.NodePool)[0].GetLabels()
	equal(t, labels["shared"]+labels["own"], "xx")
	equal(t, r.Package.InterruptionQueue != "", true)

	// The stored config stands alone.
	sources := shared.sources()
	sources[2].Data = r.Package.Files[addons.ConfigFile]
	samePackage(t, render(sources).Package, r.Package)

	r = render(withOwnConfig(shared, own))
	equal(t, r.classes(), map[string]string{"a": "workers", "workers": "workers"})
	contains(t, strings.Join(r.Notes, "\n"), "the shared config at config.yaml:1 was set aside")

	// A fault is shown in the file that has it.
	shared.config = strings.Replace(shared.config, "weight: 1", "weight: 500", 1)
	_, err := generate(withOwnConfig(shared, "inherit: true\n"+own), nil)
	contains(t, err.Error(), "config.yaml:7: spec.nodePools.a.nodePool.weight")

	_, err = generate(slices.Delete(withOwnConfig(shared, "inherit: true"), 2, 3), nil)
	contains(t, err.Error(), "own.yaml:4: spec.inherit: the input has no KarpenterAddon without a metadata.name")
}

func consequences(before, after rendered) *diff.Report {
	return diff.ComparePairs([]diff.Pair{{Name: "test", Old: before.Package, New: after.Package}})
}

func TestDiffFollowsAPoolToKopsClass(t *testing.T) {
	const own = "{a: {nodePool: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: Exists}]}}}}}"
	base := setup{extend: true, config: ofWorkers + "nodePools: " + own}
	pools := func(consequence diff.Consequence, after setup) (names []string) {
		for _, effect := range consequences(base.render(t), after.render(t)).Effects {
			if effect.Consequence == consequence {
				names = append(names, effect.Pool)
			}
		}
		return slices.Compact(names)
	}
	equal(t, pools(diff.ReplacesNodes, setup{extend: true, config: base.config, group: "kubelet: {maxPods: 50}"}), []string{"a", "workers"})
	equal(t, pools(diff.ReplacesNodes, setup{extend: true, config: base.config, edits: []string{"t3.large", "t3.xlarge"}}), []string{"workers"})
	equal(t, pools(diff.DeletesNodes, setup{extend: true}), []string{"a"})
}

// The group's own pool passes to kops in an upgrade, and has our earlier labels until kops has applied it.
func TestAddedPoolsPruneNoPoolThatPassesToKops(t *testing.T) {
	s := setup{extend: true, kops: "1.35.2", config: ofWorkers + "nodePools: {a: , workers: }"}
	before := s.render(t).objects()
	s.kops = "1.36.2"
	after := s.render(t)
	channel := string(after.Package.Files[addons.ChannelFile])
	contains(t, channel, "name="+kube.AddonOf(kube.OfKind(after.objects(), kube.NodePool)[0]).Name())
	equal(t, strings.Contains(channel, "name="+kube.AddonOf(kube.OfKind(before, kube.NodePool)[0]).Name()), false)

	// The last added pool can be pruned.
	emptied := setup{extend: true, facts: "history: {poolsBesideKops: true}"}.render(t)
	contains(t, string(emptied.Package.Files[addons.ChannelFile]), "kind: NodePool")
}

func TestTheFleetExample(t *testing.T) {
	files, _ := filepath.Glob("../examples/fleet/*.yaml")
	var sources []generator.Source
	for _, file := range files {
		data := readFile(t, file)
		sources = append(sources, generator.Source{Name: file, Data: data})
		if lines, groups := strings.Count(string(data), "\n"), strings.Count(string(data), "kind: InstanceGroup"); lines > 120 || groups > 3 {
			t.Errorf("%s has %d lines and %d groups", file, lines, groups)
		}
	}
	inputs, err := generator.Load(sources...)
	check(t, err)
	equal(t, len(inputs), 3)
	for _, in := range inputs {
		in.AccountID, in.KopsVersion = account, "1.37.0"
		result, err := generator.Generate(in)
		check(t, err)
		r := rendered{t, result}
		pools := slices.Concat(slices.Collect(maps.Keys(r.classes())), slices.DeleteFunc(r.Package.KopsPools, func(name string) bool { return name == "workers" }))
		equal(t, slices.Sorted(slices.Values(pools)), []string{"ci", "gpu", "spot", "team-a", "team-b", "team-c", "team-d", "team-e"})
		for _, warning := range r.Warnings {
			contains(t, warning.Message, "is assumed")
		}
		for _, pool := range all[karpv1.NodePool](t, r.objects(), kube.NodePool) {
			tiedToTypes := slices.ContainsFunc(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
				return r.Key == "node.kubernetes.io/instance-type"
			})
			equal(t, tiedToTypes, pool.Name != "spot" && pool.Name != "ci")
		}
	}
}
