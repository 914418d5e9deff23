package disruption

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

func TestTheIndexFindsEachBudgetThatSelectsAPod(t *testing.T) {
	var pdbs []*policyv1.PodDisruptionBudget
	for name, selector := range map[string]*metav1.LabelSelector{
		"all":           {},
		"both-labels":   {MatchLabels: map[string]string{"app": "shop", "tier": "db"}},
		"expression":    {MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}}},
		"second-label":  {MatchLabels: map[string]string{"tier": "db"}},
		"half-matching": {MatchLabels: map[string]string{"app": "shop", "tier": "web"}},
		"no-selector":   nil,
	} {
		for _, namespace := range []string{"ours", "other"} {
			pdbs = append(pdbs, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector},
			})
		}
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ours", Labels: map[string]string{"app": "shop", "tier": "db"}}}
	got := lists.Map(indexPDBs(pdbs).selecting(pod), (*policyv1.PodDisruptionBudget).GetName)
	if want := []string{"all", "both-labels", "expression", "second-label"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
