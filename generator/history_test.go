package generator_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/kops/pkg/apis/nodeup"
	"k8s.io/kops/pkg/model/resources"
	"k8s.io/kops/upup/pkg/fi"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
)

func kopsScript(t *testing.T, hash string) string {
	t.Helper()
	resource, err := (&resources.NodeUpScript{BootConfig: &nodeup.BootConfig{
		InstanceGroupName: "workers", NodeupConfigHash: hash,
		ConfigServer: &nodeup.ConfigServerOptions{Servers: []string{"https://10.0.0.1:3988/"}},
	}}).Build()
	check(t, err)
	script, err := fi.ResourceAsString(resource)
	check(t, err)
	return script
}

// withScript is a listed group of size 0, with kops's script for a node config that has the hash.
func withScript(t *testing.T, hash string) setup {
	return setup{config: pool("nodePool: {}"), edits: append([]string{`"#!/bin/bash\necho nodeup\n"`, strconv.Quote(kopsScript(t, hash))}, donor...)}
}

// The facts of the live nodes, as YAML.
const (
	nodesUnknown = ""
	noNodes      = "nodes: {}\n"
	withNodes    = "nodes: {poolsByClass: {workers: [workers]}}\n"
)

// The histories that the two earlier releases stored for the pool workers.
const (
	firstRelease  = "history: {nodeConfigs: {workers: 0123456789abcdef}}\n"
	secondRelease = "history: {nodeConfigs: {workers: 0123456789abcdef}, classes: {workers: {revision: 2}}}\n"
)

// publishedBy returns the package as an earlier release published it. The pins of hack/released have the real ones.
func (s setup) publishedBy(t *testing.T, release string) *addons.Package {
	t.Helper()
	s.facts = release
	p := s.render(t).Package
	p.Files[addons.FactsFile] = s.sources()[3].Data
	return p
}

// after renders as a live command does once a package is published, and checks that the result is then stable:
// both when the facts are gathered again, and when those of the package are used offline.
func (s setup) after(t *testing.T, published *addons.Package, nodes string) rendered {
	t.Helper()
	next := s.following(t, published, nodes).render(t)
	samePackage(t, s.following(t, next.Package, withNodes).render(t).Package, next.Package)
	sources := s.sources()
	sources[3].Data = next.Package.Files[addons.FactsFile]
	offline, err := generate(sources, s.flags)
	check(t, err)
	samePackage(t, offline.Package, next.Package)
	return next
}

func (s setup) following(t *testing.T, published *addons.Package, nodes string) setup {
	t.Helper()
	parsed, err := contents.Parse(published)
	check(t, err)
	text, err := yaml.Marshal(map[string]api.History{"history": history.Of(parsed)})
	check(t, err)
	s.facts = nodes + string(text)
	return s
}

// earlierDefaults names those that a render has, as its objects show them.
func earlierDefaults(r rendered) string {
	var kept []string
	if r.spec(kube.NodePool, "template", "spec", "expireAfter") == nil {
		kept = append(kept, "expiry")
	}
	if !strings.Contains(r.spec(kube.NodeClass, "userData").(string), "# NodeupConfigHash") {
		kept = append(kept, "hash")
	}
	if r.spec(kube.NodeClass, "tags", "Name") == "workers.test.example.com" {
		kept = append(kept, "name")
	}
	return strings.Join(kept, " ")
}

func TestAPoolWithNoFieldsIsSafeAndGetsNoWarning(t *testing.T) {
	s := withScript(t, "one")
	live := s.after(t, nil, nodesUnknown)
	equal(t, earlierDefaults(live), "")
	equal[any](t, live.spec(kube.NodePool, "template", "spec", "expireAfter"), "Never")
	equal(t, live.spec(kube.NodePool, "template", "spec", "terminationGracePeriod"), nil)
	equal(t, live.Package.InterruptionQueue, "test-example-com-karpenter")
	equal(t, []any{live.warnings(), len(live.Notes)}, []any{"", 0})

	// Facts without a history may be of a published pool, so the render says what it would do to that.
	offline := s.render(t)
	samePackage(t, offline.Package, live.Package)
	equal(t, len(offline.Notes), 1)
}

func TestInterruptionsAreHandledByDefaultWhereWeMakeAPool(t *testing.T) {
	off := func(in *generator.Input) { in.Interruption = new(false) }
	for name, c := range map[string]struct {
		setup
		on bool
	}{
		"a Karpenter group":     {setup{}, true},
		"a pool beside kops's":  {setup{extend: true, config: "nodePools: {a: {instanceGroup: workers}}"}, true},
		"turned off":            {setup{config: "interruption: {enabled: false}"}, false},
		"turned off by a flag":  {setup{flags: off}, false},
		"no pool":               {setup{edits: donor}, false},
		"only a pool of kops's": {setup{extend: true, config: pool("{}")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.render(t)
			equal(t, []bool{r.Package.InterruptionQueue != "", slices.Contains(problem.List(r.Warnings).Codes(), "interruptions-unhandled")}, []bool{c.on, !c.on})
		})
	}
}

func TestAPublishedPoolKeepsItsFormUntilThatCostsNoNode(t *testing.T) {
	const patch = "patches: [{target: {kind: EC2NodeClass}, patch: '- {op: add, path: /spec/tags/team, value: a}'}]\n"
	base := withScript(t, "one")
	base.config = patch + base.config
	published := base.publishedBy(t, firstRelease)
	kept := base.after(t, published, withNodes)
	equal(t, kept.Package.Files["manifests/pools.yaml"], published.Files["manifests/pools.yaml"])
	equal[any](t, kept.spec(kube.NodeClass, "userData"), strings.TrimSuffix(kopsScript(t, "one"), "\n"))
	equal(t, []any{kept.warnings(), len(kept.Notes)}, []any{"", 1})

	inPool := func(fields string) setup { return base.with("nodePool: {}", "nodePool: {"+fields+"}") }
	newConfig := withScript(t, "two")
	newConfig.config = base.config
	const all, taint = "expiry hash name", "template: {spec: {taints: [{key: a, effect: NoSchedule}]}}"
	for name, c := range map[string]struct {
		setup
		nodes, keeps string
	}{
		"no change":                   {base, withNodes, all},
		"nodes that are not known":    {base, nodesUnknown, all},
		"a limit":                     {inPool("limits: {cpu: 8}"), withNodes, all},
		"a requirement":               {base.with("t3.large", "t3.xlarge"), withNodes, all},
		"a default written out":       {base.with("nodePool: {}", "nodeClass: {metadataOptions: {httpTokens: required}}"), withNodes, all},
		"the same image by name":      {base.with(anyImage, "mine-1"), withNodes, all},
		"no nodes":                    {base, noNodes, ""},
		"another image":               {base.with(anyImage, "ami-2"), nodesUnknown, ""},
		"a new node config":           {newConfig, nodesUnknown, ""},
		"a tag on the group":          {base.inGroup("cloudLabels: {a: b}"), withNodes, ""},
		"a tag from a patch":          {base.with("value: a", "value: b"), withNodes, ""},
		"a taint on the only pool":    {inPool(taint), withNodes, ""},
		"the same, of unknown nodes":  {inPool(taint), nodesUnknown, "hash name"},
		"another's pool on the class": {base, "nodes: {poolsByClass: {workers: [by-hand]}}\n", "hash name"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, earlierDefaults(c.after(t, published, c.nodes)), c.keeps)
			equal(t, earlierDefaults(c.after(t, kept.Package, c.nodes)), c.keeps)
		})
	}

	t.Run("offline, with the facts of the package", func(t *testing.T) {
		sources := newConfig.sources()
		var facts api.Facts
		check(t, yaml.Unmarshal(kept.Package.Files[addons.FactsFile], &facts))
		facts.Spec.InstanceGroups["workers"] = api.GroupFacts{RootDeviceName: "/dev/xvda", UserData: kopsScript(t, "two")}
		sources[3].Data, _ = yaml.Marshal(facts)
		result, err := generate(sources, nil)
		check(t, err)
		equal(t, earlierDefaults(rendered{t, result}), "")
	})
	t.Run("a pool that is new beside it", func(t *testing.T) {
		r := base.with("nodePools:", "nodePools:\n    new: {instanceGroup: workers}").after(t, published, withNodes)
		equal(t, []any{r.specOf(kube.NodePool, "new", "template", "spec", "expireAfter"), r.specOf(kube.NodePool, "workers", "template", "spec", "expireAfter")}, []any{"Never", nil})
	})
	t.Run("a pool of the second release", func(t *testing.T) {
		equal(t, earlierDefaults(base.after(t, base.publishedBy(t, secondRelease), withNodes)), "expiry")
	})
}

func TestWhatTheUserSetsIsInNoForm(t *testing.T) {
	ownScript := withScript(t, "one").with("nodePool: {}", "nodeClass: {userData: "+strconv.Quote(kopsScript(t, "mine"))+"}")
	equal(t, earlierDefaults(ownScript.after(t, nil, nodesUnknown)), "hash")
	// The first release stored no history for such a pool.
	equal(t, earlierDefaults(ownScript.render(t)), "expiry hash name")

	named := withScript(t, "one").inGroup("cloudLabels: {Name: workers.test.example.com}").after(t, nil, nodesUnknown)
	equal(t, earlierDefaults(named), "name")
	equal(t, problem.List(named.Warnings).Codes(), []problem.Code{"name-of-launch-template"})
}

func TestUserDataThatOnlyFitsAsItIsKeepsItsHash(t *testing.T) {
	script := kopsScript(t, "one")
	r := edit(`"#!/bin/bash\necho nodeup\n"`, strconv.Quote(script+strings.Repeat("#", 16<<10-len(script)))).render(t)
	contains(t, earlierDefaults(r), "hash")
	equal(t, problem.List(r.Warnings).Codes(), []problem.Code{"user-data-too-large"})
}

func TestAHistoryOfALaterReleaseIsRefused(t *testing.T) {
	_, err := setup{facts: "history: {version: 3}"}.generate()
	equal(t, problem.Has(err, "later-history"), true)
}

func TestAMovingImageIsPinned(t *testing.T) {
	resolved := func(image, id string) setup {
		return ofPool("").with(anyImage, image, "{rootDeviceName", "{architecture: amd64, resolvedImage: {name: '"+image+"', id: "+id+"}, rootDeviceName")
	}
	for _, image := range []string{"ssm:/images/current", "self/mine-*"} {
		t.Run(image, func(t *testing.T) {
			published := ofPool("").with(anyImage, image, "{rootDeviceName", "{architecture: amd64, rootDeviceName").render(t).Package
			pinned := resolved(image, "ami-1").after(t, published, withNodes)
			equalsYAML(t, pinned.spec(kube.NodeClass, "amiSelectorTerms"), "[{id: ami-1}]")
			equal(t, pinned.warnings(), "")
			equal(t, onNodes(compare(t, published, pinned.Package)), "")

			latest := resolved(image, "ami-1").render(t)
			equal(t, onNodes(compare(t, latest.Package, resolved(image, "ami-2").after(t, latest.Package, withNodes).Package)), "replaces nodes: ami-1 to ami-2")
		})
	}
	const wildcard, both = "[{owner: self, name: mine-*}]", "template: {spec: {requirements: [{key: kubernetes.io/arch, operator: Exists}]}}"
	for name, s := range map[string]setup{
		"terms of the user's":    resolved("self/mine-*", "ami-1").with("nodeClass: {}", "nodeClass: {amiSelectorTerms: "+wildcard+"}"),
		"both architectures":     resolved("self/mine-*", "ami-1").with("nodePool: {}", "nodePool: {"+both+"}"),
		"facts of another image": ofPool("").with(anyImage, "self/mine-*", "{rootDeviceName", "{resolvedImage: {name: other-*, id: ami-1}, rootDeviceName"),
	} {
		t.Run(name, func(t *testing.T) {
			r := s.render(t)
			equalsYAML(t, r.spec(kube.NodeClass, "amiSelectorTerms"), wildcard)
			equal(t, slices.Contains(problem.List(r.Warnings).Codes(), "moving-image"), true)
		})
	}
}

func TestADroppedSubnetIsNoLongerSelected(t *testing.T) {
	const onlyA = "[{tags: {KubernetesCluster: test.example.com, Name: a.test.example.com}}]"
	both, dropped := ofPool(""), ofPool("").with("[a, b]", "[a]")
	equalsYAML(t, dropped.render(t).spec(kube.NodeClass, "subnetSelectorTerms"), onlyA)

	// A published class may have nodes in a subnet that was dropped long ago.
	kept := both.after(t, both.publishedBy(t, secondRelease), withNodes)
	equalsYAML(t, kept.spec(kube.NodeClass, "subnetSelectorTerms"), `[{tags: {KubernetesCluster: test.example.com, kops.k8s.io/instance-group/workers: "true"}}]`)
	next := dropped.after(t, kept.Package, withNodes)
	equalsYAML(t, next.spec(kube.NodeClass, "subnetSelectorTerms"), onlyA)
	equal(t, next.spec(kube.NodePool, "template", "spec", "expireAfter"), nil) // the nodes in a stay

	report := compare(t, setup{extend: true}.render(t).Package, setup{extend: true}.with("[a, b]", "[a]").render(t).Package)
	equal(t, onNodes(report), "replaces nodes (may): b") // Terraform removes the tag, and kops by itself does not
	contains(t, fmt.Sprint(report.Notes), "Values=b.test.example.com")
	contains(t, fmt.Sprint(report.Notes), "Key=kops.k8s.io/instance-group/workers")
}

func TestOurPoolOnKopsClassLeavesADroppedZone(t *testing.T) {
	zones := func(r rendered) (values []any) {
		for _, requirement := range kube.Items(r.specOf(kube.NodePool, "shared", "template", "spec"), "requirements") {
			if kube.Text(requirement, "key") == "topology.kubernetes.io/zone" {
				values = append(values, kube.Items(requirement, "values")...)
			}
		}
		return values
	}
	both := setup{extend: true, config: "nodePools: {shared: {instanceGroup: workers}}"}
	onlyA, onlyB := both.with("[a, b]", "[a]"), both.with("[a, b]", "[b]")
	const nodes = "nodes: {poolsByClass: {workers: [shared]}}\n"
	first := both.after(t, nil, nodes)
	equal(t, zones(first), nil)
	dropped := onlyA.after(t, first.Package, nodes)
	equal(t, zones(dropped), []any{"us-east-1a"})
	equal(t, compare(t, first.Package, dropped.Package).Has(diff.ReplacesNodes), true)

	// A published pool may have nodes in a zone that was dropped long ago, so it waits for the next drop.
	const release = "history: {nodeConfigs: {workers: 0123456789abcdef}, startupTaints: [shared]}\n"
	published := onlyA.publishedBy(t, release)
	equal(t, zones(onlyA.following(t, published, noNodes).render(t)), []any{"us-east-1a"})
	kept := onlyA.following(t, published, nodes).render(t)
	equal(t, zones(kept), nil)
	equal(t, zones(onlyA.following(t, kept.Package, nodes).render(t)), nil)
	equal(t, zones(onlyB.following(t, kept.Package, nodes).render(t)), []any{"us-east-1b"})
}

func TestAPoolThatCannotWorkIsRefusedUnlessItIsPublishedAsItIs(t *testing.T) {
	typo := requires("type In t3.lrage")
	refusesIt := func(s setup) bool {
		_, err := s.generate()
		return problem.Has(err, "no-instance-type")
	}
	equal(t, refusesIt(typo), true)
	equal(t, refusesIt(edit("t3.large", "t3.lrage")), true)
	equal(t, refusesIt(typo.following(t, requires("type In t3.large").publishedBy(t, secondRelease), withNodes)), true)

	kept := typo.after(t, typo.publishedBy(t, secondRelease), noNodes)
	equal(t, problem.List(kept.Warnings).Codes(), []problem.Code{"no-instance-type"})
	equal(t, refusesIt(requires("type In t3.larg").following(t, kept.Package, noNodes)), true)
	equal(t, refusesIt(typo.with("{workers: {", "{workers: {launch: false, ")), false)
}

func TestCorrectionsCostNoNode(t *testing.T) {
	listing := func(pools string) setup {
		return setup{extend: true, flags: withInterruption, config: "nodePools: {" + pools + "}"}
	}
	const limit, onItsClass = "workers: {nodePool: {limits: {cpu: 100}}}", "a: {instanceGroup: workers}"
	corrected := func(r rendered) (parts string) {
		for _, patch := range r.patches() {
			if spec := kube.SpecOf(patch); kube.Lookup(spec, "kubelet", "maxPods") == int64(110) || kube.Text(spec, "template", "spec", "expireAfter") == "Never" {
				parts += patch.GetKind()
			}
		}
		return parts
	}
	const all = kube.NodeClass + kube.NodePool
	alone := listing("").render(t).Package
	for name, c := range map[string]struct{ pools, nodes, corrected string }{
		"a limit":                      {limit, withNodes, ""},
		"a limit, of unknown nodes":    {limit, nodesUnknown, ""},
		"a limit on an empty pool":     {limit, noNodes, all},
		"a field that replaces nodes":  {"workers: {" + graceful + "}", withNodes, all},
		"a tag on the class":           {"workers: {nodeClass: {tags: {a: b}}}", nodesUnknown, all},
		"our pool on an empty class":   {onItsClass, noNodes, kube.NodeClass},
		"our pool on a class in use":   {onItsClass, withNodes, ""},
		"now":                          {"workers: {corrections: true}", withNodes, all},
		"now, for the class of a pool": {"a: {instanceGroup: workers, corrections: true}", withNodes, kube.NodeClass},
		"never":                        {"workers: {corrections: false}, " + onItsClass, noNodes, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := listing(c.pools).after(t, alone, c.nodes)
			equal(t, corrected(r), c.corrected)
			equal(t, compare(t, alone, r.Package).Has(diff.ReplacesNodes), c.corrected != "")
			equal(t, strings.Contains(fmt.Sprint(r.Notes, r.warnings()), "orrections"), false)
		})
	}

	t.Run("they stay while to take them back would replace nodes", func(t *testing.T) {
		published := listing(limit).after(t, alone, noNodes).Package
		unlisted := listing("").after(t, published, withNodes)
		equal(t, []any{corrected(unlisted), unlisted.spec(kube.NodePool, "limits")}, []any{all, nil})
		equal(t, onNodes(compare(t, published, unlisted.Package)), "")
		equal(t, corrected(listing("").after(t, unlisted.Package, noNodes)), "")
	})
	t.Run("those of an earlier release stay as they are", func(t *testing.T) {
		published := listing(limit).publishedBy(t, "history: {patchedGroups: [workers]}")
		equal(t, corrected(listing(limit).after(t, published, withNodes)), kube.NodeClass)
	})
}

func TestAWarningThatHoldsForManyPoolsIsGivenOnce(t *testing.T) {
	const never = "{nodePool: {disruption: {consolidateAfter: Never}}}"
	warnings := config(ofWorkers + "nodePools:\n  a: " + never + "\n  b: " + never).render(t).Warnings
	equal(t, problem.List(warnings).Codes(), []problem.Code{"no-consolidation"})
	contains(t, warnings[0].Message, "a, b")
}
