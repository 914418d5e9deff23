package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
)

func TestNodesThatStay(t *testing.T) {
	daemon := ownedBy("apps/v1", "DaemonSet")
	behindAnother := func(drifted time.Duration) func(*world) {
		return func(w *world) {
			w.pool.Spec.Disruption.Budgets[0].Nodes = "5"
			other, _ := w.addNode()
			setCondition(w.claim, "Drifted", "True", drifted)
			setCondition(other, "DisruptionReason", "True", time.Minute)
		}
	}
	runScenarios(t, newWorld, []scenario{
		{"healthy", func(*world) {}, "", "No problems found."},
		{"a busy node with a held pod is not due to go", func(w *world) { w.guard(w.addPod("shop/db")) }, "", ""},
		{"empty for no reason", func(w *world) { w.empty() }, "unexplained", "has been empty for 94 days"},
		{"just emptied", func(w *world) { w.empty().claim.Status.LastPodEventTime = ago(time.Minute) }, "", ""},
		{"finished, static and terminating pods do not count", func(w *world) {
			w.empty().guard(w.addPod("ci/done", inPhase(corev1.PodSucceeded)))
			w.addPod("ci/failed", inPhase(corev1.PodFailed), doNotDisrupt("true"))
			w.guard(w.addPod("kube-system/static", ownedBy("v1", "Node")))
			w.addPod("ci/leaving", deletedAgo(0), doNotDisrupt("true"))
		}, "unexplained", "3 DaemonSet pods, 1 static pod, 2 finished pods and 1 terminating pod"},
		{"a terminating StatefulSet pod counts", func(w *world) { w.empty().addPod("db/0", deletedAgo(0), ownedBy("apps/v1", "StatefulSet")) }, "", ""},
		{"a static pool keeps empty nodes", func(w *world) { w.empty().pool.Spec.Replicas = new(int64(1)) }, "", ""},
		{"a buffer keeps empty nodes", func(w *world) {
			w.empty().DisruptionBlockers.Value = map[string]string{w.claim.Name: `Node "x" has buffer pods`}
		}, "", ""},
		{"Karpenter's own verdict", func(w *world) {
			w.drift().DisruptionBlockers.Value = map[string]string{w.claim.Name: "Not all pods would schedule"}
		}, "unexplained", "Not all pods would schedule"},
		{"waiting its turn", behindAnother(3 * time.Hour), "", ""},
		{"its turn never comes", behindAnother(3 * day), "unexplained", ""},
		{"its pool is gone", func(w *world) { w.empty().Pools.Value = nil }, "pool-missing", ""},

		{"a DaemonSet's pod under a budget", func(w *world) { w.empty().guard(w.addPod("kube-system/agent", daemon)) }, "pod-disruption-budget", "kube-system/agent"},
		{"a pod that tolerates the taint is not evicted", func(w *world) { w.empty().guard(w.addPod("kube-system/agent", daemon, toleratesAll)) }, "unexplained", ""},
		{"a DaemonSet's pod that is marked", func(w *world) { w.empty().addPod("kube-system/agent", daemon, doNotDisrupt("true")) }, "do-not-disrupt-pod", "It is a DaemonSet's"},
		{"drifted under a budget", func(w *world) { w.drift().guard(w.addPod("shop/db")) }, "pod-disruption-budget", "held the node for 3 days"},
		{"a budget that has just closed", func(w *world) {
			w.drift().guard(w.addPod("shop/db")).Status.Conditions = []metav1.Condition{{Type: "DisruptionAllowed", Status: "False", LastTransitionTime: ago(time.Minute)}}
		}, "", ""},
		{"a budget with sick pods", func(w *world) { w.drift().guard(w.addPod("shop/db")).Status.ExpectedPods = 3 }, "pod-disruption-budget", "Repair"},
		{"two open budgets", func(w *world) {
			pod := w.drift().addPod("shop/db")
			w.guard(pod).Status.DisruptionsAllowed, w.guard(pod).Status.DisruptionsAllowed = 1, 1
		}, "pod-disruption-budget", "more than one"},
		{"drift with a grace period kills the pods that would hold it", func(w *world) {
			w.drift().guard(w.addPod("shop/db"))
			w.addPod("ci/job", doNotDisrupt("true"))
			w.claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
		}, "pods-will-be-killed pods-will-be-killed unexplained", "has drifted: shop/db will be killed at most 60 minutes after its drain begins"},
		{"a timed mark", func(w *world) { w.drift().addPod("ci/job", doNotDisrupt("2280h")) }, "do-not-disrupt-pod", "ends by itself on 2026-06-18 12:00 UTC"},
		{"a timed mark that has run out", func(w *world) { w.drift().addPod("ci/job", doNotDisrupt("1h")) }, "unexplained", ""},
		{"a marked node", func(w *world) { w.drift().node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" }, "do-not-disrupt-node", "karpenter.sh/do-not-disrupt-"},
		{"every blocker is named", func(w *world) {
			w.drift().node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true"
			w.guard(w.addPod("shop/db"))
			w.addPod("ci/job", doNotDisrupt("true"))
		}, "do-not-disrupt-node do-not-disrupt-pod pod-disruption-budget", ""},

		{"never consolidates", func(w *world) { w.empty().pool.Spec.Disruption.ConsolidateAfter.Duration = nil }, "consolidation-off", "spec.nodePools.ci.nodePool.disruption.consolidateAfter"},
		{"a pool of the user's own", func(w *world) { w.empty().pool.Spec.Disruption.ConsolidateAfter.Duration, w.pool.Labels = nil, nil }, "consolidation-off", "spec.disruption.consolidateAfter of NodePool ci"},
		{"drift does not wait for consolidation", func(w *world) { w.empty().drift().pool.Spec.Disruption.ConsolidateAfter.Duration = nil }, "unexplained", "drifted"},
		{"a long delay", func(w *world) { w.empty().pool.Spec.Disruption.ConsolidateAfter.Duration = new(100 * day) }, "consolidation-delay", "ends by itself on 2026-06-23"},
		{"a delay that has just ended", func(w *world) { w.empty().pool.Spec.Disruption.ConsolidateAfter.Duration = new(94*day - time.Second) }, "", ""},
		{"never initialised", func(w *world) {
			delete(w.node.Labels, karpv1.NodeInitializedLabelKey)
			setCondition(w.claim, "Initialized", "Unknown", 95*day)
		}, "not-initialized", "Initialized is Unknown"},

		{"one small pod", func(w *world) { w.empty().addPod("ci/debug") }, "", ""},
		{"one small pod under WhenEmpty", func(w *world) { w.empty().addPod("ci/debug"); whenEmpty(w) }, "not-empty", "ci/debug"},
		{"one large pod under WhenEmpty", func(w *world) { w.empty().addPod("ci/build", requests("cpu", "4")); whenEmpty(w) }, "", ""},
		{"one pod with a GPU", func(w *world) { w.empty().guard(w.addPod("ml/train", requests("nvidia.com/gpu", "1"))) }, "", ""},
		{"a job at work", func(w *world) {
			w.empty().addPod("ci/job", doNotDisrupt("true"))
			w.claim.Status.LastPodEventTime = ago(3 * time.Hour)
		}, "", ""},
		{"a forgotten job", func(w *world) { w.empty().addPod("ci/job", doNotDisrupt("true")) }, "do-not-disrupt-pod", "nearly empty for 94 days"},

		{"budgets unread", func(w *world) { w.empty().PDBs.Err = errors.New("denied") }, "?", ""},
		{"pods unread", func(w *world) { w.Pods.Value.ByNode, w.Pods.Err = nil, errors.New("denied") }, "?", ""},
	})
}

func whenEmpty(w *world) {
	w.pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty
}

func TestPoolBudgets(t *testing.T) {
	budgets := func(list ...karpv1.Budget) func(*world) {
		return func(w *world) { w.pool.Spec.Disruption.Budgets = list }
	}
	window := func(schedule string, length time.Duration) karpv1.Budget {
		return karpv1.Budget{Nodes: "0", Schedule: &schedule, Duration: &metav1.Duration{Duration: length}}
	}
	sick := func(w *world, n int, age time.Duration) {
		for _, node := range w.Nodes.Value[1 : 1+n] {
			setReady(node, "Unknown", age)
		}
	}
	elevenNodes := func() *world {
		w := newWorld().drift()
		for range 10 {
			w.addNode()
		}
		return w
	}
	runScenarios(t, elevenNodes, []scenario{
		{"rounded up", func(w *world) { sick(w, 1, day) }, "unexplained", ""},
		{"spent", func(w *world) { sick(w, 2, day) }, "budget-spent", "10% of 11 nodes, rounded up: 2. 2 allowed - 2 already disrupted or not Ready leaves none"},
		{"spent long ago, and overspent now", func(w *world) { sick(w, 3, time.Minute); sick(w, 2, day) }, "budget-spent", "held the node for 24 hours"},
		{"spent a moment ago", func(w *world) { sick(w, 2, time.Minute) }, "", ""},
		{"a terminating instance counts for nothing", func(w *world) {
			sick(w, 2, day)
			setCondition(w.Claims.Value[1], "InstanceTerminating", "True", day)
		}, "budget-spent", "10% of 10 nodes, rounded up: 1. 1 allowed - 1"},
		{"zero", budgets(karpv1.Budget{Nodes: "50%"}, karpv1.Budget{Nodes: "0"}), "budget-spent", "Budget 2 of NodePool ci allows 0 nodes"},
		{"for this reason", budgets(karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{"Drifted"}}), "budget-spent", "(for Drifted)"},
		{"for another reason", budgets(karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{"Empty"}}), "unexplained", ""},
		{"in its window", budgets(window("0 9 * * mon-fri", 8*time.Hour)), "budget-scheduled", "held the node for 3 hours, and ends by itself on 2026-06-17 17:00 UTC"},
		{"outside its window", budgets(window("0 9 * * sat", 8*time.Hour)), "unexplained", ""},
		{"its window has just closed", budgets(window("55 9 * * *", 2*time.Hour)), "", ""},
		{"windows that join", budgets(window("0 0 * * mon-fri", day)), "budget-scheduled", "held the node for 2 days, and ends by itself on 2026-06-20 00:00 UTC"},
		{"windows that never end", budgets(window("@daily", 25*time.Hour)), "budget-scheduled", "never lifts"},
		{"the lasting one is named", budgets(window("0 9 * * *", 8*time.Hour), karpv1.Budget{Nodes: "0"}), "budget-spent", "Budget 2"},
		{"invalid", budgets(window("at noon", time.Hour)), "budget-spent", "invalid"},
		{"a schedule that never comes", budgets(window("0 0 30 2 *", time.Hour)), "budget-scheduled", "never lifts"},
	})
}

func TestDeletion(t *testing.T) {
	grace := func(w *world, d time.Duration) { w.claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: d} }
	drained := func(w *world) {
		w.Pods.Value.ByNode[nodeName] = nil
		setCondition(w.claim, "Drained", "True", 4*time.Hour)
	}
	runScenarios(t, func() *world { return newWorld().delete() }, []scenario{
		{"just begun", func(w *world) { w.claim.DeletionTimestamp = new(ago(time.Minute)) }, "", ""},
		{"a budget", func(w *world) { w.guard(w.addPod("shop/db")) }, "pod-disruption-budget", "will wait for ever"},
		{"expired", func(w *world) { w.guard(w.addPod("shop/db")); w.claim.Spec.ExpireAfter.Duration = new(30 * day) }, "pod-disruption-budget", "It expired on 2026-04-13"},
		{"expired and not deleted", func(w *world) {
			w.claim.Spec.ExpireAfter.Duration, w.claim.DeletionTimestamp, w.node.DeletionTimestamp = new(30*day), nil, nil
			w.guard(w.addPod("shop/db"))
		}, "unexplained", "expired for 65 days"},
		{"past the deadline", func(w *world) { w.guard(w.addPod("shop/db")); grace(w, time.Hour) }, "finalizer", "ran out"},
		{"pool budgets and a marked node do not hold it", func(w *world) {
			w.pool.Spec.Disruption.Budgets[0].Nodes, w.node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "0", "true"
		}, "pods-not-evicted", "webhook"},
		{"the API evicts a pending pod", func(w *world) { w.guard(w.addPod("shop/db", inPhase(corev1.PodPending))) }, "pods-not-evicted", ""},
		{"the API evicts a sick pod of a healthy set", func(w *world) { w.guard(w.addPod("shop/db", unready)) }, "pods-not-evicted", ""},
		{"a slow shutdown", func(w *world) { w.addPod("ci/job", deletedAgo(-day)) }, "pods-not-evicted", "terminationGracePeriodSeconds"},
		{"a pod that is stuck terminating is not waited for", func(w *world) { drained(w); w.addPod("ci/job", deletedAgo(time.Hour)) }, "finalizer", "Karpenter's finalizer"},
		{"volumes", func(w *world) { drained(w); setCondition(w.claim, "VolumesDetached", "Unknown", time.Hour) }, "volumes-attached", "60 minutes"},
		{"another's finalizer on the Node", func(w *world) { w.node.Finalizers = []string{"example.com/backup"} }, "finalizer", `"value":"example.com/backup"`},
		{"another's finalizer on the claim", func(w *world) { w.loseNode(); w.claim.Finalizers = []string{"example.com/backup"} }, "finalizer", "patch nodeclaim ci-x7k21"},
		{"a Node without its claim", func(w *world) { w.Claims.Value, w.Instances.Value = nil, nil; w.guard(w.addPod("shop/db")) }, "pod-disruption-budget", ""},
		{"a Node that was never Karpenter's", func(w *world) { w.Claims.Value, w.Instances.Value, w.node.Labels = nil, nil, nil }, "", ""},
	})
}

func TestOneNode(t *testing.T) {
	for _, s := range []scenario{
		{"busy", func(*world) {}, "", "is in use: it is not empty, expired, drifted or being deleted. Nothing forbids"},
		{"busy and held", func(w *world) { w.guard(w.addPod("shop/db")) }, "pod-disruption-budget", ""},
		{"busy under WhenEmpty", whenEmpty, "not-empty", "shop/api and shop/web"},
		{"young", func(w *world) {
			w.empty().addPod("ci/job", doNotDisrupt("true"))
			w.claim.Status.LastPodEventTime = ago(time.Second)
		}, "do-not-disrupt-pod", ""},
		{"just emptied", func(w *world) { w.empty().claim.Status.LastPodEventTime = ago(time.Second) }, "", "empty for 1 second. Nothing forbids"},
		{"static", func(w *world) { w.pool.Spec.Replicas = new(int64(3)) }, "", "keeps 3 nodes"},
		{"not Karpenter's", func(w *world) { w.Claims.Value = nil }, "", "has no NodeClaim"},
		{"gone", func(w *world) { w.loseNode() }, "node-gone", ""},
		{"unread", func(w *world) { w.Nodes.Value, w.Nodes.Err = nil, errors.New("denied") }, "?", ""},
	} {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld()
			s.change(w)
			report, err := ExamineNode(w.State, nodeName, w.options)
			if err != nil {
				t.Fatal(err)
			}
			s.verify(t, report)
		})
	}
	w := newWorld()
	if report, err := ExamineNode(w.State, w.claim.Name, w.options); err != nil || report.Node.Object.Name != nodeName {
		t.Errorf("by its claim: got %+v, %v", report, err)
	}
	if _, err := ExamineNode(w.State, "typo", w.options); err == nil {
		t.Error("an unknown name is accepted")
	}
}

type pdbLister struct {
	client.Client
	pdbs []*policyv1.PodDisruptionBudget
}

func (l pdbLister) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	list := into.(*policyv1.PodDisruptionBudgetList)
	for _, pdb := range l.pdbs {
		list.Items = append(list.Items, *pdb)
	}
	return nil
}

// Our rules must agree with Karpenter's own code on every pairing of these pods and budgets.
func TestPDBsAgreeWithKarpenter(t *testing.T) {
	type edit = func(*policyv1.PodDisruptionBudget)
	selects := func(operator metav1.LabelSelectorOperator, values ...string) edit {
		return func(p *policyv1.PodDisruptionBudget) {
			p.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: values}}}
		}
	}
	budgets := []edit{
		func(*policyv1.PodDisruptionBudget) {},
		func(p *policyv1.PodDisruptionBudget) { p.Status.DisruptionsAllowed = 1 },
		func(p *policyv1.PodDisruptionBudget) { p.Namespace = "other" },
		func(p *policyv1.PodDisruptionBudget) { p.Spec.Selector = nil },
		func(p *policyv1.PodDisruptionBudget) { p.Spec.Selector = &metav1.LabelSelector{} },
		func(p *policyv1.PodDisruptionBudget) {
			p.Spec.Selector.MatchLabels = map[string]string{"app": "db", "tier": "x"}
		},
		func(p *policyv1.PodDisruptionBudget) { p.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) },
		selects("In", "db", "db", "web"), selects("In", "web"), selects("NotIn", "db"), selects("NotIn", "web"), selects("Exists"), selects("DoesNotExist"),
	}
	pods := []podEdit{
		func(*corev1.Pod) {}, func(p *corev1.Pod) { p.Status.Conditions = nil }, unready, toleratesAll, deletedAgo(0), doNotDisrupt("true"),
		inPhase(corev1.PodSucceeded), inPhase(corev1.PodPending), ownedBy("v1", "Node"), ownedBy("apps/v1", "DaemonSet"),
	}
	outcomes := map[bool]int{}
	for p, podEdit := range pods {
		for i := range len(budgets) * len(budgets) {
			w := newWorld()
			pod := w.addPod("shop/db", podEdit)
			budgets[i%len(budgets)](w.guard(pod))
			budgets[i/len(budgets)](w.guard(pod))
			cluster := disruption.NewCluster(w.State, now)
			limits, err := pdb.NewLimits(t.Context(), pdbLister{pdbs: w.PDBs.Value})
			if err != nil {
				t.Fatal(err)
			}
			want, evictable := limits.CanEvictPods([]*corev1.Pod{pod}, cluster.Clock, nil)
			var got []*policyv1.PodDisruptionBudget
			for _, hold := range cluster.Holds(pod) {
				got = hold.PDBs
			}
			if outcomes[evictable]++; len(got) != len(want) {
				t.Errorf("pod %d, budgets %d and %d: got %d blockers, and Karpenter %s", p, i%len(budgets), i/len(budgets), len(got), fmt.Sprint(want))
			}
		}
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func TestGracePeriod(t *testing.T) {
	guarded := func() *world {
		w := newWorld()
		w.claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: 6 * time.Hour}
		w.guard(w.addPod("shop/db", func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(600)) }))
		return w
	}
	runScenarios(t, guarded, []scenario{
		{"a node that is not due to go", func(*world) {}, "", ""},
		{"a drain", func(w *world) { w.delete() }, "pods-will-be-killed", "is draining: shop/db will be killed on 2026-06-17 12:50 UTC"},
		{"a drain that has just begun", func(w *world) { w.claim.DeletionTimestamp = new(ago(0)) }, "pods-will-be-killed", "killed on 2026-06-17 17:50 UTC"},
		{"a budget between two evictions", func(w *world) {
			w.claim.DeletionTimestamp, w.PDBs.Value[0].Status.ExpectedPods = new(ago(time.Minute)), 2
		}, "", "TOO YOUNG"},
		{"a mark that runs out first", func(w *world) {
			w.delete().PDBs.Value = nil
			w.addPod("ci/job", doNotDisrupt("2256h30m"))
		}, "do-not-disrupt-pod", "ends by itself on 2026-06-17 12:30 UTC"},
		{"drift behind a budget of zero", func(w *world) { w.drift().pool.Spec.Disruption.Budgets[0].Nodes = "0" }, "budget-spent pods-will-be-killed", "annotate node"},
		{"drift of a node that is marked itself", func(w *world) { w.drift().node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" }, "do-not-disrupt-node", ""},
		{"expiry today", func(w *world) { w.claim.Spec.ExpireAfter.Duration = new(95*day + time.Hour) }, "pods-will-be-killed", "killed on 2026-06-17 18:50 UTC"},
		{"expiry next week", func(w *world) { w.claim.Spec.ExpireAfter.Duration = new(102 * day) }, "", ""},
		{"consolidation still waits", func(w *world) { w.guard(w.empty().addPod("shop/cache")) }, "pod-disruption-budget", "That stops only consolidation"},
	})
}

func TestAGracePeriodIsNeverAdvised(t *testing.T) {
	for _, w := range []*world{newWorld().drift(), newWorld().delete()} {
		w.guard(w.addPod("shop/db"))
		findings := Examine(w.State, w.options).Findings
		if len(findings) != 1 || strings.Contains(fmt.Sprint(findings[0].Fixes), "terminationGracePeriod") {
			t.Errorf("got %+v", findings)
		}
	}
}
