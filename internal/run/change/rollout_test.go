package change_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/status"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func (w *world) budgets() string {
	return fmt.Sprint(lists.Map(drift.Budgets(w.api.Get(kube.NodePool, "workers")), func(budget any) any { return kube.Lookup(budget, "nodes") }))
}

func (w *world) setPaused(paused bool, pools ...string) error {
	w.output.Reset()
	return w.options.SetPaused(w.t.Context(), w.Open(), w.Renderer(nil), pools, paused)
}

func TestAPauseIsLiveAtOnceAndOutlivesApply(t *testing.T) {
	for _, extend := range []bool{false, true} {
		w := newAppliedWorld(t, false, extend)
		expect := func(when, budgets string) {
			t.Helper()
			if p := w.preview("1.36.2", stored); w.budgets() != budgets || len(p.Gaps)+len(p.HandEdits)+len(p.Warnings) > 0 {
				t.Fatalf("%s, the budgets are %s, want %s, with the gaps %v\n%s", when, w.budgets(), budgets, p.Gaps, &w.output)
			}
		}
		for range 2 {
			cloudtest.Must(0, w.setPaused(true))
			expect("after the pause", "[10% 0]")
		}
		cloudtest.Must(w.apply("1.36.2", "{nodePools: {workers: {nodePool: {disruption: {budgets: [{nodes: '3'}]}}}}}"))
		expect("with a new config", "[3 0]")
		cloudtest.Must(0, w.setPaused(false))
		expect("after the resume", "[3]")
		if err := w.setPaused(true, "wrokers"); err == nil || !strings.Contains(err.Error(), `"workers"`) {
			t.Errorf("got %v", err)
		}
	}
}

func (w *world) read(parts state.Wanted) *state.State {
	c := w.Open()
	c.ReachThrough(w.options.Kube)
	s, _, err := state.Read(w.t.Context(), c.Sources(), parts)
	return cloudtest.Must(s, err)
}

func TestStatusSaysThatKopsHasAPauseToShip(t *testing.T) {
	for _, extend := range []bool{false, true} {
		w := newAppliedWorld(t, false, extend)
		expect := func(when string, shipped bool) {
			t.Helper()
			r := status.Of(w.read(state.ForStatus()), w.options.Now)
			if *r.UpToDate != shipped || (*r.Revisions.Shipped == *r.Revisions.Published) != shipped || *r.Revisions.Live != *r.Revisions.Published {
				t.Fatalf("%s: %q is pending, with the revisions %s", when, r.Pending, jsondoc.Line(r.Revisions))
			}
		}
		for _, paused := range []bool{true, false} {
			cloudtest.Must(0, w.setPaused(paused))
			w.expect("kops-karpenter apply")
			expect("before apply", false)
			cloudtest.Must(w.apply("1.36.2", stored))
			expect("after apply", true)
		}
	}
}

// What waits to be shipped explains no deletion, whether of the same object or of another.
func TestADeletionShowsWhileKopsHasSomethingToShip(t *testing.T) {
	for name, stage := range map[string]func(*world){
		"a pause": func(w *world) { cloudtest.Must(0, w.setPaused(true)) },
		"a limit": func(w *world) { w.update(strings.Replace(limitedPool, "100", "200", 1)) },
		"something unrelated": func(w *world) {
			w.update(strings.Replace(limitedPool, "{", "{controller: {settings: {logLevel: debug}}, ", 1))
		},
	} {
		w := newAppliedWorld(t, false, false)
		stage(w)
		before := w.preview("1.36.2", stored).Digest()
		w.api.Remove(func(o *kube.Object) bool { return o.GetKind() == kube.NodePool })
		if p := w.preview("1.36.2", stored); p.Digest() == before || !slices.Contains(p.HandEdits, "NodePool workers was deleted, and will be made again") {
			t.Errorf("%s: the hand edits are %q", name, p.HandEdits)
		}
		findings := doctor.Examine(w.read(state.ForDoctor(w.Open().Sources())), doctor.Options{Ages: check.Ages{Now: w.options.Now}}).Findings
		// A second fix would have the control plane apply what kops has shipped.
		if f := lists.First(findings, func(f check.Finding) bool { return f.Code == "object-differs" }); f.Object.Kind != kube.NodePool || len(f.Fixes) != 1 {
			t.Errorf("%s: doctor finds %v", name, findings)
		}
	}
}

func TestAnUnshippedChangeIsNoHandEdit(t *testing.T) {
	w := newAppliedWorld(t, false, false)
	cloudtest.Must(0, w.setPaused(true))
	w.update("{nodePools: {workers: {nodePool: {limits: {cpu: '100'}, disruption: {budgets: [{nodes: '3'}]}}}}}")
	s := w.read(state.ForStatus())
	if d := cloudtest.Must(s.DeliveryOf(s.Package())); !slices.Equal(d.NotShipped, []string{"nodepool/workers"}) {
		t.Errorf("the cluster waits for %q, and not for %q", d.NotShipped, d.ShipsLater)
	}
}

// To restore the pool now would replace its nodes, and kops would have them replaced again.
func TestNothingIsRestoredBeforeKopsHasShippedTheRest(t *testing.T) {
	w := newAppliedWorld(t, false, false)
	w.editByHand(kube.NodePool, "workers", "{template: {metadata: {labels: {a: b}}}}")
	w.update("{nodePools: {workers: {nodePool: {limits: {cpu: '100'}}, nodeClass: {tags: {a: b}}}}}")
	_, err := w.options.UpdateAndWait(t.Context(), w.Open(), w.Renderer(nil))
	if label := kube.Text(w.api.Get(kube.NodePool, "workers").Object, "spec", "template", "metadata", "labels", "a"); err == nil || label != "b" {
		t.Errorf("got %v, and the label %q", err, label)
	}
}

func TestApplyPausesBeforeKopsRunsAndThePauseStays(t *testing.T) {
	w := newAppliedWorld(t, true, true)
	w.addNode("workers")
	w.Groups["workers"], w.options.Pause = 50, true
	w.Save()
	if events, err := w.apply("1.36.2", stored); err != nil || !strings.HasPrefix(events, "restrained kops") || w.budgets() != "[10% 0]" {
		t.Errorf("got %q, %v and the budgets %s", events, err, w.budgets())
	}
}

func TestAPausePublishesNoOtherChange(t *testing.T) {
	w := newAppliedWorld(t, true, false)
	before := w.Published()
	w.Groups["workers"] = 50
	w.Save()
	cloudtest.Must(0, w.setPaused(true))
	if w.budgets() != "[10% 0]" || !cmp.Equal(w.Published(), before) {
		t.Fatalf("the budgets are %s, or the package has changed", w.budgets())
	}
	w.expectApply("1.36.2", stored, "kops published")
	if w.budgets() != "[10% 0]" {
		t.Errorf("the budgets are %s", w.budgets())
	}
	w.Groups["workers"] = 110
	w.UpdateCluster("1.36.2")
	w.refuses(before, "rendered without that pause")
}

func TestPoolsArePausedWhileTheWorkersLagBehindTheSpec(t *testing.T) {
	w := newAppliedWorld(t, true, true)
	w.Write("igconfig/node/workers/nodeupconfig.yaml", "KubernetesVersion: 1.33.5\nKubeletConfig: {maxPods: 110}\n") // The spec has 1.34.3.
	w.update(stored, "All pools are paused until the workers get Kubernetes 1.34.3", "Roll the control plane")
	if err := w.setPaused(false); err == nil {
		t.Error("the pools were resumed")
	}
	w.UpdateCluster("1.36.2")
	w.update(stored, "Published", "!paused")
}

func TestUndoGoesBackToTheConfigOfAnEarlierChange(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, false)
	w.runs()
	w.options.Change = &store.Change{Author: store.Author{User: "someone"}}
	undo := func() (p *plan.Plan, err error) {
		run := w.options
		run.Yes = false
		return run.Undo(t.Context(), w.Open(), w.Renderer(nil), kopscli.Program{Path: w.Kops("1.36.2", true)}, 0)
	}
	cloudtest.Must(w.apply("1.36.2", limitedPool))
	if _, err := undo(); !problem.Has(err, "no-such-change") {
		t.Fatalf("got %v", err)
	}
	first := w.Published()
	cloudtest.Must(w.apply("1.36.2", withPool))
	cloudtest.Must(0, w.setPaused(true))
	if p := cloudtest.Must(undo()); !bytes.Equal(p.Next.Files[addons.ConfigFile], first.Files[addons.ConfigFile]) || len(p.Next.Facts.PausedPools) == 0 {
		t.Errorf("it does not go back to the first config, or lifts the pause:\n%s", p.Next.Files[addons.ConfigFile])
	}

	w.options.Change.UndoTo = 1
	cloudtest.Must(w.apply("1.36.2", limitedPool)) // as the undo does
	if p := cloudtest.Must(undo()); p.NeedsPublish {
		t.Error("a second undo brings back what the first has taken away")
	}

	cloudtest.Must(w.apply("1.36.2", withPool))
	w.Groups["workers"] = 50
	w.Save()
	if _, err := undo(); !problem.Has(err, "edits-unapplied") {
		t.Errorf("got %v", err)
	}
}

func TestAPauseDoesNotWaitForTheLock(t *testing.T) {
	w := newAppliedWorld(t, true, false)
	_, unlock, err := store.Lock(t.Context(), w.Open().PublishDir(), "apply", io.Discard)
	cloudtest.Must(0, err)
	cloudtest.Must(0, w.setPaused(true))
	unlock()
	if w.budgets() != "[10% 0]" || len(w.Render(stored).Files[addons.FactsFile]) <= len(w.Published().Files[addons.FactsFile]) {
		t.Errorf("the budgets are %s, or the next render lacks the pause", w.budgets())
	}
}

func TestApplyDoesNotGoOnBlind(t *testing.T) {
	w := newAppliedWorld(t, true, false)
	w.api.Refuse = func(*http.Request) int { return http.StatusUnauthorized }
	w.refusesApply("cluster-unseen", stored)
	w.options.Kube.CloudOnly = true
	w.expectApply("1.36.2", stored, "kops")
}
