package disruption

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// A Hold is some pods of one node that may not be evicted, all for the same cause.
type Hold struct {
	Pods []*corev1.Pod
	// PDBs has the PodDisruptionBudget that allows no eviction, or the several that select the same pods.
	// It is empty if the pods are marked do-not-disrupt.
	PDBs []*policyv1.PodDisruptionBudget
}

// Holds returns what keeps Karpenter from choosing the node of some pods for removal. Even a DaemonSet's pod can do that.
func (c *Cluster) Holds(pods ...*corev1.Pod) []Hold { return c.holds(pods, c.blockingPDBs) }

// DrainHolds returns what keeps pods from being evicted once the drain of their node has begun.
func (c *Cluster) DrainHolds(pods ...*corev1.Pod) []Hold {
	waiting := lists.Filter(pods, func(pod *corev1.Pod) bool { return podutil.IsWaitingEviction(pod, c.Clock) })
	return c.holds(waiting, c.refusingPDBs)
}

func (c *Cluster) holds(pods []*corev1.Pod, holding func(*corev1.Pod) []*policyv1.PodDisruptionBudget) []Hold {
	var found []Hold
	for _, pod := range pods {
		pdbs := holding(pod)
		if len(pdbs) == 0 && podutil.IsDisruptable(pod, c.Clock, nil) {
			continue
		}
		i := slices.IndexFunc(found, func(hold Hold) bool { return slices.Equal(hold.PDBs, pdbs) })
		if i < 0 {
			i, found = len(found), append(found, Hold{PDBs: pdbs})
		}
		found[i].Pods = append(found[i].Pods, pod)
	}
	return found
}

// blockingPDBs returns the budgets for which Karpenter will not choose a pod's node.
// Karpenter's own pdb.Limits needs a client, and names only the first budget that blocks.
func (c *Cluster) blockingPDBs(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	pdbs := c.pdbs.selecting(pod)
	open := len(pdbs) == 1 && (pdbs[0].Status.DisruptionsAllowed > 0 || evictsUnhealthy(pdbs[0]) && PodReady(pod) == corev1.ConditionFalse)
	if len(pdbs) == 0 || open || !podutil.IsEvictable(pod, c.Clock, nil) {
		return nil
	}
	return pdbs
}

// refusingPDBs returns the budgets for which the API server refuses an eviction. It is more lenient than Karpenter.
func (c *Cluster) refusingPDBs(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	pdbs := c.blockingPDBs(pod)
	if len(pdbs) == 1 && PodReady(pod) != corev1.ConditionTrue {
		status := pdbs[0].Status
		if evictsUnhealthy(pdbs[0]) || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy {
			return nil
		}
	}
	if podutil.IsPending(pod) {
		return nil
	}
	return pdbs
}

func evictsUnhealthy(pdb *policyv1.PodDisruptionBudget) bool {
	return ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
}

// PodReady returns the status of a pod's condition Ready.
func PodReady(pod *corev1.Pod) corev1.ConditionStatus {
	return lists.First(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }).Status
}
