package nodes

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

// podBlockers describes the holds of a machine's pods.
func podBlockers(p *check.Pass, holds []disruption.Hold) (found []blocker) {
	return lists.Map(holds, func(hold disruption.Hold) blocker { return podBlocker(p, hold) })
}

func podBlocker(p *check.Pass, hold disruption.Hold) blocker {
	switch len(hold.PDBs) {
	case 0:
		return annotatedPods(p, hold.Pods)
	case 1:
		return closedPDB(p, hold.PDBs[0], hold.Pods)
	}
	return overlappingPDBs(p, hold.PDBs, hold.Pods)
}

// awaitsHealthyPods reports whether a budget would allow an eviction if all its pods were healthy.
func awaitsHealthyPods(pdb *policyv1.PodDisruptionBudget) bool {
	return pdb.Status.CurrentHealthy < pdb.Status.ExpectedPods && pdb.Status.DesiredHealthy < pdb.Status.ExpectedPods
}

func annotatedPods(p *check.Pass, pods []*corev1.Pod) blocker {
	const key = karpv1.DoNotDisruptAnnotationKey
	b := blocker{code: heldByPod, object: check.ObjectOf("Pod", pods[0]), cause: "a pod is marked do-not-disrupt", since: firstStart(pods)}
	endless := false
	for _, pod := range pods {
		value := pod.Annotations[key]
		if length, err := time.ParseDuration(value); err == nil && pod.Status.StartTime != nil {
			b.until = disruption.Latest(b.until, pod.Status.StartTime.Add(length))
		} else {
			endless = true
		}
		b.evidence = append(b.evidence, fmt.Sprintf("Pod %s, started %s ago, has the annotation %s=%s.", podName(pod), p.Age(started(pod)), key, value))
		if podutil.IsOwnedByDaemonSet(pod) {
			b.evidence = append(b.evidence, "It is a DaemonSet's, so it holds every node that it runs on. Take the annotation out of the DaemonSet.")
		}
		b.fixes = append(b.fixes, p.KubectlOn("If the pod may be moved, remove the annotation:", "annotate", check.ObjectOf("Pod", pod), key+"-"))
	}
	if endless {
		b.until = time.Time{}
	}
	return b
}

func closedPDB(p *check.Pass, pdb *policyv1.PodDisruptionBudget, pods []*corev1.Pod) blocker {
	object, status := check.ObjectOf("PodDisruptionBudget", pdb), pdb.Status
	b := blocker{code: heldByPDB, object: object, cause: "a PodDisruptionBudget holds it", since: disruption.Latest(firstStart(pods), pdb.CreationTimestamp.Time)}
	if closed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition); closed != nil {
		b.since = disruption.Latest(firstStart(pods), closed.LastTransitionTime.Time)
	}
	rule := "neither minAvailable nor maxUnavailable"
	if pdb.Spec.MinAvailable != nil {
		rule = "minAvailable: " + pdb.Spec.MinAvailable.String()
	} else if pdb.Spec.MaxUnavailable != nil {
		rule = "maxUnavailable: " + pdb.Spec.MaxUnavailable.String()
	}
	b.evidence = []string{fmt.Sprintf("%s forbids evicting %s. It says %s, so it needs %s; with %d it has none to spare.",
		object, podNames(pods), rule, display.Count(int(status.DesiredHealthy), "healthy pod"), status.CurrentHealthy)}
	if awaitsHealthyPods(pdb) {
		b.fixes = []check.Fix{p.KubectlOn("Repair the budget's pods that are not healthy:", "describe", object)}
		return b
	}
	b.fixes = []check.Fix{p.KubectlOn("Run another replica, or let the budget give up one pod:",
		"patch", object, "--type=merge", "-p", `{"spec":{"minAvailable":null,"maxUnavailable":1}}`)}
	if len(pods) == 1 {
		b.fixes = append(b.fixes, p.KubectlOn("Or, if the pod's work is done, delete it, which no budget forbids:", "delete", check.ObjectOf("Pod", pods[0])))
	}
	return b
}

func overlappingPDBs(p *check.Pass, pdbs []*policyv1.PodDisruptionBudget, pods []*corev1.Pod) blocker {
	b := blocker{code: heldByPDB, object: check.ObjectOf("PodDisruptionBudget", pdbs[0]), cause: "a pod is under more than one PodDisruptionBudget", since: firstStart(pods)}
	var names []string
	for _, pdb := range pdbs {
		names, b.since = append(names, pdb.Name), disruption.Latest(b.since, pdb.CreationTimestamp.Time)
	}
	b.evidence = []string{fmt.Sprintf("The budgets %s all select %s. Kubernetes evicts no pod that has several, whatever they allow.", display.Series(names), podNames(pods))}
	b.fixes = []check.Fix{p.Kubectl("Narrow the selectors until one is left:", append([]string{"-n", pdbs[0].Namespace, "edit", "poddisruptionbudget"}, names...)...)}
	return b
}

// podCensus says which of a node's pods count, and which do not.
func podCensus(m *disruption.Machine) string {
	if m.Node == nil {
		return ""
	}
	kinds := []string{"DaemonSet pod", "static pod", "finished pod", "terminating pod"}
	counts := make([]int, len(kinds))
	for _, pod := range m.Pods {
		if !podutil.IsReschedulable(pod) {
			counts[slices.Index([]bool{podutil.IsOwnedByDaemonSet(pod), podutil.IsOwnedByNode(pod), podutil.IsTerminal(pod), true}, true)]++
		}
	}
	var others []string
	for i, n := range counts {
		if n > 0 {
			others = append(others, display.Count(n, kinds[i]))
		}
	}
	text := "It runs no workload pod."
	if len(m.Workload) > 0 {
		text = fmt.Sprintf("It runs %s: %s.", display.Count(len(m.Workload), "workload pod"), podNames(m.Workload))
	}
	if len(others) > 0 {
		text += fmt.Sprintf(" Karpenter does not count its %s.", display.Series(others))
	}
	return text
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []*corev1.Pod) string {
	return display.Series(lists.Set(lists.Map(pods, podName)))
}

func started(pod *corev1.Pod) time.Time {
	if pod.Status.StartTime != nil {
		return pod.Status.StartTime.Time
	}
	return pod.CreationTimestamp.Time
}

func firstStart(pods []*corev1.Pod) time.Time {
	return started(slices.MinFunc(pods, func(a, b *corev1.Pod) int { return started(a).Compare(started(b)) }))
}
