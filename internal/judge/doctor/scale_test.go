package doctor

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

const podsPerNode = 25

// largeWorld has every node drifted, so that each pod is held against the budgets, which are all in one namespace.
// There is one for each node, and every tenth is closed.
func largeWorld(nodes int) *world {
	w := newWorld()
	for len(w.Nodes.Value) < nodes {
		w.addNode()
	}
	for i, node := range w.Nodes.Value {
		setCondition(w.Claims.Value[i], "Drifted", "True", day)
		var pod *corev1.Pod
		for j := len(w.Pods.Value.ByNode[node.Name]); j < podsPerNode; j++ {
			pod = w.addPodTo(node.Name, fmt.Sprintf("shop/app-%d-%d", i, j), ownedBy("apps/v1", "ReplicaSet"), requests("cpu", "50m"), lifelike)
		}
		if pdb := w.guard(pod); i%10 != 0 {
			pdb.Status.DisruptionsAllowed = 1
		}
	}
	return w
}

// crowd adds 49 tainted pools, and waiting pods of which no two request the same. Each pod has a volume, and an event that names every pool.
// By turns they meet a limit, are too large, select no pool, and have their volume in a zone that the pool lacks.
func (w *world) crowd(pods int) *world {
	if pods == 0 {
		return w
	}
	const pools = 49
	var otherPools string
	for i := range pools {
		pool := w.addPool(fmt.Sprint("team-", i))
		pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "team", Value: pool.Name, Effect: corev1.TaintEffectNoSchedule}}
		pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{"us-east-1a"}}}
		otherPools += "; did not tolerate taint (taint=team=" + pool.Name + ":NoSchedule)"
	}
	for i := range pods {
		pool, zone := fmt.Sprint("team-", i%pools), "us-east-1a"
		selected, reason := pool, strings.ReplaceAll(overLimit, "=ci", "="+pool)
		switch i % 4 {
		case 1:
			reason = strings.ReplaceAll(tooLargeForCI, "[ci]", "["+pool+"]")
		case 2:
			selected = "typo"
		case 3:
			zone = "us-east-1c"
		}
		pod := w.addWaiting(fmt.Sprint("jobs/job-", i), lifelike, requests("cpu", fmt.Sprint(1000+i, "m")), selects(karpv1.NodePoolLabelKey, selected), w.mounts(zone))
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "team", Value: pool})
		w.refuse(pod, reason+otherPools)
	}
	return w
}

func (r *Report) podsExplained() (pods int) {
	for _, f := range r.Findings {
		pods += f.Pods
	}
	return pods
}

var podFields = metav1.NewFieldsV1(`{"f:spec":"` + strings.Repeat("x", 2000) + `"}`)

// lifelike brings a pod to about 3 KB.
func lifelike(pod *corev1.Pod) {
	pod.Labels["team"] = "shop"
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager", FieldsV1: podFields}}
	pod.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeNotReady, Operator: "Exists"}, {Key: corev1.TaintNodeUnreachable, Operator: "Exists"}}
	for i := range 15 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "a value of ordinary length"})
	}
}

func (r *Report) count(code check.Code) int {
	return len(lists.Filter(r.Findings, func(f check.Finding) bool { return f.Code == code }))
}

func TestRequestsGrowOnlyByPages(t *testing.T) {
	t.Parallel()
	type tally struct{ kubernetes, aws int }
	var base tally
	for _, nodes := range []int{10, 1010} {
		s := newStage(t, largeWorld(nodes))
		report, err := s.run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got := report.count("pod-disruption-budget"); got != nodes/10 || len(report.Findings) != nodes+1 || len(report.NotChecked) > 0 {
			t.Fatalf("%d nodes: %d are held by a budget, of %d findings; not checked: %v", nodes, got, len(report.Findings), report.NotChecked)
		}
		for _, r := range s.requests {
			if isList := strings.HasSuffix(r.URL.Path, "s"); isList && r.FormValue("limit") != "500" {
				t.Errorf("%s is not paged", r.URL)
			}
		}
		morePages := func(items, size int) int { return (items - 1) / size }
		// Nodes, claims and budgets have a list each.
		fixed := tally{len(s.requests) - morePages(nodes*podsPerNode, 500) - 3*morePages(nodes, 500), len(s.awsCalls) - morePages(nodes, 1000)}
		if base == (tally{}) {
			base = fixed
		}
		if fixed != base {
			t.Errorf("%d nodes take %+v requests beside their pages, and 10 nodes take %+v", nodes, fixed, base)
		}
	}
}
