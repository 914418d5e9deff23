package doctor

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// A pdbIndex files each PodDisruptionBudget under a label that it requires, or else under its namespace alone.
// Karpenter's own pdb.Limits tries every budget on every pod, and names only the first that blocks.
type pdbIndex map[pdbKey][]indexedPDB

type pdbKey struct{ namespace, label, value string }

type indexedPDB struct {
	pdb      *policyv1.PodDisruptionBudget
	selector labels.Selector
}

func indexPDBs(pdbs []*policyv1.PodDisruptionBudget) pdbIndex {
	index := pdbIndex{}
	for _, pdb := range pdbs {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if err != nil {
			continue // the eviction API takes it to select nothing
		}
		// Of the labels that it requires, take the least crowded.
		keys, crowd := []pdbKey{{namespace: pdb.Namespace}}, len(pdbs)
		requirements, _ := selector.Requirements()
		for _, r := range requirements {
			if r.Operator() != selection.Equals && r.Operator() != selection.In {
				continue
			}
			var candidates []pdbKey
			for _, value := range slices.Sorted(maps.Keys(r.Values())) {
				candidates = append(candidates, pdbKey{pdb.Namespace, r.Key(), value})
			}
			if n := len(index[candidates[0]]); n < crowd {
				keys, crowd = candidates, n
			}
		}
		for _, key := range keys {
			index[key] = append(index[key], indexedPDB{pdb, selector})
		}
	}
	return index
}

func (index pdbIndex) selecting(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	var found []*policyv1.PodDisruptionBudget
	try := func(key pdbKey) {
		for _, entry := range index[key] {
			if entry.selector.Matches(labels.Set(pod.Labels)) {
				found = append(found, entry.pdb)
			}
		}
	}
	try(pdbKey{namespace: pod.Namespace})
	for label, value := range pod.Labels {
		try(pdbKey{pod.Namespace, label, value})
	}
	slices.SortFunc(found, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// blockingPDBs returns the budgets for which Karpenter will not choose a pod's node.
func (c *checker) blockingPDBs(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	pdbs := c.pdbs.selecting(pod)
	if len(pdbs) == 0 || !podutil.IsEvictable(pod, c.clock, nil) {
		return nil
	}
	if len(pdbs) == 1 && (pdbs[0].Status.DisruptionsAllowed > 0 || evictsUnhealthy(pdbs[0]) && podReady(pod) == corev1.ConditionFalse) {
		return nil
	}
	return pdbs
}

// refusingPDBs returns the budgets for which the API server refuses an eviction. It is more lenient than Karpenter.
func (c *checker) refusingPDBs(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	pdbs := c.blockingPDBs(pod)
	if len(pdbs) == 1 && podReady(pod) != corev1.ConditionTrue {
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

func (c *checker) movable(pod *corev1.Pod) bool {
	return podutil.IsDisruptable(pod, c.clock, nil) && len(c.blockingPDBs(pod)) == 0
}

func evictsUnhealthy(pdb *policyv1.PodDisruptionBudget) bool {
	policy := pdb.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow
}

func podReady(pod *corev1.Pod) corev1.ConditionStatus {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}
