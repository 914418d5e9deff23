package disruption

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// A pdbIndex has each PodDisruptionBudget under one label that its pods must have, or under none if its selector names none.
// Without it, doctor takes over twice as long for 50,000 pods and 2,000 budgets.
type pdbIndex map[podLabel][]selectorPDB

type podLabel struct{ namespace, key, value string }

// A selectorPDB is a PodDisruptionBudget with its selector parsed.
type selectorPDB struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func indexPDBs(pdbs []*policyv1.PodDisruptionBudget) pdbIndex {
	index := pdbIndex{}
	for _, pdb := range pdbs {
		// The eviction API takes a selector that is missing, or that it cannot read, to select nothing.
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if err != nil || pdb.Spec.Selector == nil {
			continue
		}
		label := podLabel{namespace: pdb.Namespace}
		if keys := kube.SortedKeys(pdb.Spec.Selector.MatchLabels); len(keys) > 0 {
			label.key, label.value = keys[0], pdb.Spec.Selector.MatchLabels[keys[0]]
		}
		index[label] = append(index[label], selectorPDB{pdb, selector})
	}
	return index
}

// selecting returns the budgets that select a pod, in the order of their names.
func (index pdbIndex) selecting(pod *corev1.Pod) (pdbs []*policyv1.PodDisruptionBudget) {
	try := func(key, value string) {
		for _, pdb := range index[podLabel{pod.Namespace, key, value}] {
			if pdb.selector.Matches(labels.Set(pod.Labels)) {
				pdbs = append(pdbs, pdb.PodDisruptionBudget)
			}
		}
	}
	try("", "")
	for key, value := range pod.Labels {
		try(key, value)
	}
	slices.SortFunc(pdbs, func(a, b *policyv1.PodDisruptionBudget) int { return strings.Compare(a.Name, b.Name) })
	return pdbs
}
