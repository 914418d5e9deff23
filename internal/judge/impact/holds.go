package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
)

// holdsOn returns the workloads that keep the nodes which are to go, or that are killed on them.
func holdsOn(nodes []*node, cluster *disruption.Cluster) []Hold {
	found := map[string]Hold{}
	add := func(n *node, hold Hold) {
		key := hold.KilledAfter + "\x00" + hold.Workload + "\x00" + hold.By
		hold.Nodes = slices.Compact(append(found[key].Nodes, n.Node.Name))
		found[key] = hold
	}
	for _, n := range lists.Filter(nodes, (*node).goes) {
		if n.fate != Deleted && n.DoNotDisrupt() {
			add(n, Hold{By: doNotDisrupt})
			continue
		}
		// Deletion asks no one, and neither does drift with a grace period. Then only the drain can be held.
		holds, killedAfter := cluster.Holds, ""
		if grace, has := n.GracePeriod(); has {
			holds, killedAfter = cluster.DrainHolds, display.Span(grace)
		} else if n.fate == Deleted {
			holds = cluster.DrainHolds
		}
		for _, hold := range holds(n.Pods...) {
			for _, pod := range hold.Pods {
				add(n, Hold{Workload: workloadOf(pod), By: CauseOf(hold), KilledAfter: killedAfter})
			}
		}
	}
	holds := sortedValues(found)
	slices.SortStableFunc(holds, func(a, b Hold) int { return min(len(b.KilledAfter), 1) - min(len(a.KilledAfter), 1) })
	return holds
}

const doNotDisrupt = "do-not-disrupt"

// CauseOf names what holds some pods.
func CauseOf(hold disruption.Hold) string {
	if len(hold.PDBs) == 0 {
		return doNotDisrupt
	}
	return "PodDisruptionBudget " + display.Series(lists.Map(hold.PDBs, (*policyv1.PodDisruptionBudget).GetName))
}

// workloadOf names what a user deployed to get a pod, such as "Deployment shop/web".
func workloadOf(pod *corev1.Pod) string {
	kind, name := "Pod", pod.Name
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind, name = owner.Kind, owner.Name
	}
	if deployment, found := strings.CutSuffix(name, "-"+pod.Labels["pod-template-hash"]); found && kind == "ReplicaSet" {
		kind, name = "Deployment", deployment
	}
	return kind + " " + pod.Namespace + "/" + name
}
