package change_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

const limitedPool = "{nodePools: {workers: {nodePool: {limits: {cpu: '100'}}}}}"

// newAppliedWorld has a cluster that matches its package.
func newAppliedWorld(t *testing.T, byChannel, extend bool) *world {
	w := newSerialWorld(t, "1.36.2", byChannel, extend)
	w.runs()
	if _, err := w.apply("1.36.2", limitedPool); err != nil {
		t.Fatalf("%v\n%s", err, &w.output)
	}
	return w
}

// editByHand sets fields of a live object's spec, as someone with kubectl does.
func (w *world) editByHand(kind, name, spec string) {
	object := kube.KindNamed(kind).Object(name)
	object.Object["spec"] = cloudtest.Must(kube.Parse([]byte(spec)))[0].Object
	w.api.Apply(object, "kubectl")
}

// addNode gives a pool a node that is up to date.
func (w *world) addNode(pool string) {
	class := w.api.Get(kube.NodeClass, pool)
	hash := cloudtest.Must(drift.Hash(kube.NodeClass, kube.SpecOf(kube.WithDefaults(class))))
	class.SetAnnotations(map[string]string{awsv1.AnnotationEC2NodeClassHash: hash})
	w.api.Put(class)
	w.api.Add(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim,
  metadata: {name: %[1]s-1, labels: {karpenter.sh/nodepool: %[1]s}, annotations: {karpenter.k8s.aws/ec2nodeclass-hash: "%s"}},
  spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %[1]s}}}`, pool, hash))
}

func (w *world) preview(version, spec string) *plan.Plan {
	w.t.Helper()
	yes := w.options.Yes
	defer func() { w.options.Yes = yes }()
	w.options.Yes = false
	if writes := w.countWrites(func() { w.expectApply(version, spec, "") }); writes > 0 {
		w.t.Fatalf("a preview made %d writes", writes)
	}
	return w.shown
}

func TestApplyUndoesHandEdits(t *testing.T) {
	remove := func(kind string) func(*world) {
		return func(w *world) { w.api.Remove(func(o *kube.Object) bool { return o.GetKind() == kind }) }
	}
	edits := map[string]func(*world){
		"a deleted pool":  remove(kube.NodePool),
		"a deleted class": remove(kube.NodeClass),
		"a changed limit": func(w *world) { w.editByHand(kube.NodePool, "workers", "{limits: {cpu: '0'}}") },
		"an added limit":  func(w *world) { w.editByHand(kube.NodePool, "workers", "{limits: {memory: '0'}}") },
		"an added taint": func(w *world) {
			w.editByHand(kube.NodePool, "workers", "{template: {spec: {taints: [{key: a, effect: NoSchedule}]}}}")
		},
		"a paused controller": func(w *world) { w.editByHand(kube.Deployment, "karpenter", "{paused: true}") },
		"a class on its way out": func(w *world) {
			class := w.api.Get(kube.NodeClass, "workers")
			class.SetDeletionTimestamp(new(metav1.Now()))
			class.SetFinalizers([]string{"karpenter.k8s.aws/termination"})
			w.api.Put(class)
		},
	}
	for _, extend := range []bool{false, true} {
		w := newAppliedWorld(t, extend, extend)
		for name, edit := range edits {
			edit(w)
			if p := w.preview("1.36.2", stored); p.Settled() || len(p.HandEdits) == 0 {
				t.Fatalf("%s does not show:\n%s", name, &w.output)
			}
			w.options.Yes = false
			w.update(stored, "not as its package says", "!No changes")
			w.options.Yes = true
			if _, err := w.apply("1.36.2", stored); err != nil {
				t.Fatalf("%s: %v\n%s", name, err, &w.output)
			}
			spec := kube.SpecOf(w.api.Get(kube.NodePool, "workers"))
			if got := fmt.Sprint(spec["limits"], kube.Lookup(spec, "template", "spec", "taints")); got != "map[cpu:100] <nil>" || !w.preview("1.36.2", stored).Settled() {
				t.Fatalf("%s is not undone: the pool has %s\n%s", name, got, &w.output)
			}
		}
	}
}

// The API server rejects the token of a ServiceAccount that was deleted, and a kubelet renews that only when it is old.
func TestKarpenterRestartsWithItsNewServiceAccount(t *testing.T) {
	w := newAppliedWorld(t, false, false)
	w.api.Remove(func(o *kube.Object) bool { return o.GetKind() == "ServiceAccount" })
	if _, err := w.apply("1.36.2", stored); err != nil {
		t.Fatalf("%v\n%s", err, &w.output)
	}
	restarted := kube.Text(kube.SpecOf(w.api.Get(kube.Deployment, "karpenter")), "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
	if restarted == "" || !w.preview("1.36.2", stored).Settled() {
		t.Errorf("the restart is at %q, after:\n%s", restarted, &w.output)
	}
}

func TestApplyLeavesOthersObjectsAlone(t *testing.T) {
	w := newAppliedWorld(t, false, false)
	pool, class := w.api.Get(kube.NodePool, "workers"), w.api.Get(kube.NodeClass, "workers")
	pool.SetName("theirs")
	pool.SetLabels(nil)
	class.SetName("ours-once")
	cloudtest.Must(0, unstructured.SetNestedField(pool.Object, "ours-once", "spec", "template", "spec", "nodeClassRef", "name"))
	w.api.Put(pool, class)
	w.expectApply("1.36.2", stored, "kops")

	pool.SetLabels(class.GetLabels())
	w.api.Put(pool)
	w.refusesApply("deletes-pool", stored)
}

func TestApplyChangesNoObjectThatOthersDeliver(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", false, false)
	w.connect()
	w.expectApply("1.36.2", externalOn, "kops published")
	w.sync()
	w.editByHand(kube.NodePool, "workers", "{limits: {cpu: '0'}}")
	if _, err := w.apply("1.36.2", stored); !problem.Has(err, plan.Differs) || len(w.api.Writes) > 0 {
		t.Errorf("got %v, after %v", err, w.api.Writes)
	}
}

func TestThePreviewCountsTheNodesThatKopsReplaces(t *testing.T) {
	w := newAppliedWorld(t, true, true)
	w.addNode("workers")
	if p := w.preview("1.36.2", stored); !p.Settled() || p.Has(diff.ReplacesNodes) {
		t.Fatalf("nothing has changed:\n%s", &w.output)
	}
	w.Groups["workers"] = 50
	w.Save()
	if p := w.preview("1.36.2", stored); p.Impact.Count(impact.Replaced) != 1 {
		t.Errorf("with a rehearsal:\n%s", &w.output)
	}
	w.unrehearsed = true
	if p := w.preview("1.36.2", stored); p.Impact.Count(impact.Replaced, impact.MayBeReplaced) != 1 {
		t.Errorf("without a rehearsal:\n%s", &w.output)
	}
	w.unrehearsed, w.options.Kube = false, noKubeconfig
	if p := w.preview("1.36.2", stored); !p.Has(diff.ReplacesNodes) {
		t.Errorf("without the cluster:\n%s", &w.output)
	}
}

func TestUpdateSeesAnEditThatKopsHasYetToApply(t *testing.T) {
	w := newAppliedWorld(t, true, true)
	w.addNode("workers")
	// Only the record shows this edit: the node config has no trace of it.
	w.Write("instancegroup/workers", w.Read("instancegroup/workers")+"  rootVolumeSize: 300\n")
	for range 2 {
		w.update(stored, "kops has yet to apply the edits to InstanceGroup workers", "rootVolume", "!No changes")
	}
	w.options.FailOn = []diff.Consequence{diff.ReplacesNodes}
	w.refuses(w.Render(stored), "replaces-nodes")
}

func TestAPoolOfKopsGoesOnlyWithConsent(t *testing.T) {
	w := newAppliedWorld(t, true, true)
	w.Groups["spare"] = 110
	w.UpdateCluster("1.36.2")
	w.api.Deliver()
	w.addNode("spare")
	delete(w.Groups, "spare")
	w.Save()
	w.refusesApply("deletes-pool", stored)
	if w.options.AllowPoolDeletion = true; w.preview("1.36.2", stored).Impact.Count(impact.Deleted) != 1 {
		t.Errorf("the node is not counted:\n%s", &w.output)
	}
}

func TestANewBudgetIsLiveBeforeKopsRuns(t *testing.T) {
	const stopped = "{nodePools: {workers: {nodePool: {limits: {cpu: '100'}, disruption: {budgets: [{nodes: '0'}]}}}}}"
	w := newAppliedWorld(t, true, true)
	w.addNode("workers")
	w.Groups["workers"] = 50
	w.Save()
	w.options.Kube = noKubeconfig
	w.refusesApply("restraint-too-late", stopped)
	w.connect()
	w.expectApply("1.36.2", stopped, "restrained kops published patched")
	pool := w.api.Get(kube.NodePool, "workers")
	if got := fmt.Sprint(kube.Lookup(pool.Object, "spec", "disruption", "budgets")); got != "[map[nodes:0]]" || kube.IsManagedBy(pool, names.RestraintManager) {
		t.Errorf("got the budgets %s, with %v", got, pool.GetManagedFields())
	}
}

func TestOnlyTheReviewedPlanIsApplied(t *testing.T) {
	w := newAppliedWorld(t, true, false)
	w.Groups["workers"] = 50
	w.Save()
	id := w.preview("1.36.2", stored).Digest()
	w.addNode("workers")
	w.options.ID = id
	w.refusesApply("other-plan", off)
	w.expectApply("1.36.2", stored, "kops published")
	w.refusesApply("other-plan", stored)
}

func TestAPreviewForAProgramIsOneDocument(t *testing.T) {
	w := newAppliedWorld(t, false, false)
	w.Groups["workers"] = 50
	w.Save()
	w.addNode("workers")
	render := func(format change.Format) string {
		var results strings.Builder
		run := w.options
		run.Yes, run.Details, run.Format, run.Results = false, true, format, &results
		cloudtest.Must(run.Apply(t.Context(), w.Open(), w.Renderer(nil), kopscli.Program{Path: w.Kops("1.36.2", true)}, nil))
		if strings.Contains(results.String(), "a secret") {
			t.Errorf("kops's own text is in:\n%s", &results)
		}
		return results.String()
	}
	var document struct {
		ID           string
		Consequences []diff.Consequence
	}
	cloudtest.Must(0, json.Unmarshal([]byte(render(change.JSON)), &document))
	markdown := render(change.Markdown)
	if !slices.Contains(document.Consequences, diff.ReplacesNodes) || !strings.Contains(markdown, "Plan `"+document.ID+"`") || !strings.Contains(markdown, "1 will be replaced") {
		t.Errorf("got %v, and:\n%s", document, markdown)
	}
}
