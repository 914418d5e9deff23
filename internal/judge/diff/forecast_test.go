package diff

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/karpenter-provider-aws/pkg/apis"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// A fakeCluster keeps objects with the API server's own field manager, and Karpenter's CRDs.
type fakeCluster struct {
	t       *testing.T
	objects []*kube.Object
}

var crdTypes = func() managedfields.TypeConverter {
	all := map[string]*spec.Schema{}
	for _, crd := range apis.CRDs {
		kind := crd.Spec.Names.Kind
		all[kind] = kube.CRDSchema(kind).ToKubeOpenAPI()
		all[kind].Properties["metadata"] = *spec.MapProperty(nil)
		all[kind].AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": crd.Spec.Group, "version": "v1", "kind": kind}})
	}
	return must(managedfields.NewTypeConverter(all, false))
}()

// write stores an object as a manager does: by a forced apply, or else by an update.
func (c *fakeCluster) write(manager string, apply bool, object *kube.Object) {
	types := crdTypes
	if !kube.IsPoolOrClass(object) {
		types = applyconfigurations.NewTypeConverter(scheme.Scheme)
	}
	fields := managedfieldstest.NewFakeFieldManager(types, object.GroupVersionKind())
	live := kube.Find(c.objects, object)
	if live == nil {
		live = kube.KindNamed(object.GetKind()).Object("")
		c.objects = append(c.objects, live)
	}
	var written runtime.Object
	if apply {
		written = must(fields.Apply(live, object, manager, true))
	} else {
		written = must(fields.Update(live, object, manager))
	}
	live.Object = newObject(written.(*kube.Object), false).fields
}

// A clusterStep happens in the cluster before the rollout.
type clusterStep func(*fakeCluster)

func applied(manager, manifest string) clusterStep {
	return func(c *fakeCluster) {
		for _, object := range must(kube.Parse([]byte(manifest))) {
			c.write(manager, manager != "kubectl-client-side-apply", object)
		}
	}
}

// edited replaces a text in the JSON of the one object that has it.
func edited(manager, from, to string) clusterStep {
	return func(c *fakeCluster) {
		i := slices.IndexFunc(c.objects, func(o *kube.Object) bool { return strings.Contains(compact(o.Object["spec"]), from) })
		if i < 0 {
			c.t.Fatalf("no object has %s", from)
		}
		object := c.objects[i].DeepCopy()
		object.Object["spec"] = must(kube.Parse([]byte(strings.Replace(compact(object.Object["spec"]), from, to, 1))))[0].Object
		c.write(manager, false, object)
	}
}

// labelled parses a package, with the labels that the generator gives its objects.
func labelled(p *addons.Package) *contents.Package {
	parsed := must(contents.Parse(p))
	for _, object := range parsed.Objects {
		addon := names.ControllerAddon
		if kube.IsPoolOrClass(object) {
			addon = names.Pools
		}
		object.SetLabels(map[string]string{names.ManagedByLabel: names.Manager, names.AddonLabel: addon.Name()})
	}
	return parsed
}

func TestForecast(t *testing.T) {
	theirs := poolYAML("workers", "workers") + classYAML
	theirsWith := func(from, to string) string { return strings.Replace(theirs, from, to, 1) }
	monitored := theirsWith("  amiFamily:", "  detailedMonitoring: true\n  amiFamily:")
	harmless, debug := pools("5m", "10m"), replace(controllerFile, "info", "debug")
	raiseLimit := edited("kubectl-edit", `"cpu":"1000"`, `"cpu":"2000"`)
	const addVariable = `"env":[{"name":"EXTRA","value":"1"},`
	grace := replace(poolPatchFile, "spec: {", "spec: {template: {spec: {terminationGracePeriod: 1h}}, ")
	ofKops := strings.NewReplacer("      terminationGracePeriod: 24h\n", "", "  disruption: {consolidateAfter: 5m}\n", "").Replace(theirs)

	for _, c := range []struct {
		name string
		// base is standalone unless given. With first, nothing is published or applied yet.
		base            func() *addons.Package
		first, oneAddon bool
		steps           []clusterStep
		change          edit
		effects         string
		edits           []string
	}{
		{name: "an empty cluster", first: true},
		{name: "the same pool by hand", first: true, steps: []clusterStep{applied("helm", theirs)}, effects: "in place workers, takeover"},
		{name: "another pool by hand", first: true, steps: []clusterStep{applied("helm", theirsWith("24h", "1h"))}, effects: "replaces nodes workers, takeover"},
		{name: "wider requirements by hand", first: true, steps: []clusterStep{applied("helm", theirsWith("m5.large", "m5.large, c5.large"))}, effects: "replaces nodes (may) workers, takeover"},
		{name: "a static pool by hand", first: true, steps: []clusterStep{applied("kubectl-client-side-apply", theirsWith(`limits: {cpu: "1000"}`, "replicas: 2"))}, effects: "rejected workers, takeover"},
		{name: "Helm's field stays", first: true, steps: []clusterStep{applied("helm", monitored)}, effects: "in place workers, takeover"},
		{name: "kubectl apply's field goes", first: true, steps: []clusterStep{applied("kubectl-client-side-apply", monitored)}, effects: "replaces nodes workers, takeover"},
		{name: "kops's field goes", first: true, steps: []clusterStep{applied("kops", monitored)}, effects: "replaces nodes workers, takeover"},
		{name: "labels are replaced whole", first: true, steps: []clusterStep{applied("helm", theirsWith("team: shop", "team: shop, a: b"))}, effects: "replaces nodes workers, takeover"},
		{name: "their pool on a class of our name", first: true, steps: []clusterStep{applied("helm", poolYAML("batch", "workers")+strings.Replace(classYAML, "abc", "xyz", 1))}, effects: "replaces nodes batch, takeover"},
		{name: "their own pool", steps: []clusterStep{applied("helm", poolYAML("batch", "other"))}, change: harmless},

		{name: "our harmless change", change: edits(harmless, debug)},
		{name: "our hashed change", change: pools("24h", "48h"), effects: "replaces nodes workers"},
		{name: "we drop a field", change: pools("      terminationGracePeriod: 24h\n", ""), effects: "replaces nodes workers"},
		{name: "we drop the pool", change: write(poolsFile, ""), effects: "deletes nodes workers"},
		{name: "a raised limit", steps: []clusterStep{raiseLimit}, change: harmless, edits: []string{"spec.limits.cpu 2000 1000"}},
		{name: "a raised limit that we change too", steps: []clusterStep{raiseLimit}, change: pools(`"1000"`, `"1500"`), edits: []string{"spec.limits.cpu 2000 1500"}},
		{name: "a raised limit that we adopt", steps: []clusterStep{raiseLimit}, change: pools(`"1000"`, "2k")},
		{name: "a raised limit in an addon that stays", steps: []clusterStep{raiseLimit}, change: debug},
		{name: "a raised limit in the one addon", oneAddon: true, steps: []clusterStep{raiseLimit}, change: debug, edits: []string{"spec.limits.cpu 2000 1000"}},
		{name: "an added limit goes", steps: []clusterStep{edited("kubectl-edit", `"limits":{`, `"limits":{"memory":"1Ti",`)}, change: harmless, edits: []string{"spec.limits.memory 1Ti null"}},
		{name: "a patched-in limit stays", steps: []clusterStep{edited("kubectl-patch", `"limits":{`, `"limits":{"memory":"1Ti",`)}, change: harmless},
		{name: "an added type", steps: []clusterStep{edited("kubectl-patch", `"m5.large"`, `"c5.large","m5.large"`)}, change: pools("t3.large", "t3.large, r5.large"),
			effects: "replaces nodes (may) workers", edits: []string{"spec.template.spec.requirements[node.kubernetes.io/instance-type].values[] c5.large null"}},
		{name: "a hashed edit", steps: []clusterStep{edited("kubectl-edit", "24h", "1h")}, change: harmless, effects: "replaces nodes workers", edits: []string{"spec.template.spec.terminationGracePeriod 1h 24h"}},
		{name: "a scaled controller", steps: []clusterStep{edited("kubectl", `"replicas":2`, `"replicas":0`)}, change: debug, edits: []string{"spec.replicas 0 2"}},
		{name: "an added variable goes", steps: []clusterStep{edited("kubectl-edit", `"env":[`, addVariable)}, change: debug, edits: []string{"spec.template.spec.containers[controller].env[EXTRA].value (hidden) null"}},
		{name: "a variable from kubectl set stays", steps: []clusterStep{edited("kubectl-set", `"env":[`, addVariable)}, change: debug},
		{name: "defaults and spelling", steps: []clusterStep{edited("server", `"image"`, `"imagePullPolicy":"Always","image"`)}, change: replace(controllerFile, "500m", `"0.5"`)},

		{name: "a harmless patch", base: extend, first: true, steps: []clusterStep{applied("kops", ofKops)}},
		{name: "a hashed patch", base: extend, first: true, steps: []clusterStep{applied("kops", ofKops)}, change: grace, effects: "replaces nodes workers"},
		{name: "a patch gives a field back", base: extend, first: true, steps: []clusterStep{applied("kops", ofKops), applied(names.Manager, string(build(t, extend(), grace).Files[poolPatchFile]))}, effects: "replaces nodes workers"},
		{name: "a patch meets a hand edit", base: extend, first: true, steps: []clusterStep{applied("kops", ofKops), edited("kubectl-edit", `"0s"`, `"1h"`)}, change: grace, effects: "rejected workers"},
	} {
		t.Run(c.name, func(t *testing.T) {
			base := standalone
			if c.base != nil {
				base = c.base
			}
			cluster := &fakeCluster{t: t}
			arrival := Arrival{Next: labelled(build(t, base(), c.change)), OneAddon: c.oneAddon}
			if !c.first {
				arrival.Last = labelled(build(t, base()))
				for _, object := range arrival.Last.Objects {
					cluster.write(names.KopsManager, true, object)
				}
			}
			for _, step := range c.steps {
				step(cluster)
			}
			arrival.Live = cluster.objects
			input := compact(arrival)
			forecast := arrival.Forecast()

			var effects, handEdits []string
			for _, e := range forecast.Effects {
				effects = append(effects, e.words()+" "+e.Pool+map[bool]string{true: ", takeover"}[e.Takeover])
			}
			for _, e := range forecast.HandEdits {
				handEdits = append(handEdits, e.Path+" "+strings.ReplaceAll(show(e.Old)+" "+show(e.New), `"`, ""))
			}
			if got := strings.Join(effects, "; "); got != c.effects || !slices.Equal(handEdits, c.edits) {
				t.Errorf("got %q and %q, want %q and %q\n%v", got, handEdits, c.effects, c.edits, forecast)
			}
			if compact(arrival) != input {
				t.Error("Forecast changed its input")
			}
			checkAgainstFieldManager(t, cluster, arrival.Next.Objects)
		})
	}
}

// checkAgainstFieldManager really applies each pool and class, and expects what kube.AfterApply foresaw.
func checkAgainstFieldManager(t *testing.T, cluster *fakeCluster, objects []*kube.Object) {
	for _, ours := range kube.OfKind(objects, kube.NodePool, kube.NodeClass) {
		live := kube.Find(cluster.objects, ours)
		if live == nil {
			continue
		}
		foreseen := newObject(must(kube.AfterApply(live, ours, kube.KopsManagers...)), false)
		// As kops does first.
		if err := csaupgrade.UpgradeManagedFields(live, sets.New(kube.KopsManagers...), names.KopsManager); err != nil {
			t.Fatal(err)
		}
		if cluster.write(names.KopsManager, true, ours); !reflect.DeepEqual(foreseen.get("spec"), live.Object["spec"]) {
			t.Errorf("%s: foresaw %s, and got %s", foreseen.id, compact(foreseen.get("spec")), compact(live.Object["spec"]))
		}
	}
}
