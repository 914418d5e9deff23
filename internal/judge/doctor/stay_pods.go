package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
)

// podBlockers returns what keeps some of a machine's pods from being evicted. Even a DaemonSet's pod can block in these ways.
func (c *checker) podBlockers(m *machine, pods []*corev1.Pod, why motive) []blocker {
	holding := c.blockingPDBs
	if why.state == stateDeleting {
		holding = c.refusingPDBs
	}
	var found []blocker
	if marked := filter(pods, func(pod *corev1.Pod) bool { return !podutil.IsDisruptable(pod, c.clock, nil) }); len(marked) > 0 {
		found = append(found, c.annotatedPods(marked))
	}
	var sets [][]*policyv1.PodDisruptionBudget
	var held [][]*corev1.Pod
	for _, pod := range pods {
		pdbs := holding(pod)
		if len(pdbs) == 0 {
			continue
		}
		i := slices.IndexFunc(sets, func(set []*policyv1.PodDisruptionBudget) bool { return slices.Equal(set, pdbs) })
		if i < 0 {
			i, sets, held = len(sets), append(sets, pdbs), append(held, nil)
		}
		held[i] = append(held[i], pod)
	}
	for i, pdbs := range sets {
		if len(pdbs) > 1 {
			found = append(found, c.overlappingPDBs(pdbs, held[i]))
		} else {
			found = append(found, c.closedPDB(pdbs[0], held[i]))
		}
	}
	deadlineHelps := why.state == stateDeleting || why.method == karpv1.DisruptionReasonDrifted
	if pool := c.poolByName[m.poolName()]; deadlineHelps && pool != nil && pool.Spec.Template.Spec.TerminationGracePeriod == nil {
		for i := range found {
			found[i].fixes = append(found[i].fixes, Fix{Text: "To give later nodes a deadline once they expire or drift, set " +
				poolSetting(pool, "template.spec.terminationGracePeriod") + ". That change replaces the pool's nodes."})
		}
	}
	return found
}

func (c *checker) annotatedPods(pods []*corev1.Pod) blocker {
	const key = karpv1.DoNotDisruptAnnotationKey
	b := blocker{code: heldByPod, object: objectOf("Pod", pods[0]), cause: "a pod is marked do-not-disrupt", since: firstStart(pods)}
	endless := false
	for _, pod := range pods {
		value := pod.Annotations[key]
		if length, err := time.ParseDuration(value); err == nil && pod.Status.StartTime != nil {
			b.until = latest(b.until, pod.Status.StartTime.Add(length))
		} else {
			endless = true
		}
		b.evidence = append(b.evidence, fmt.Sprintf("Pod %s, started %s ago, has the annotation %s=%s.", podName(pod), c.age(started(pod)), key, value))
		if podutil.IsOwnedByDaemonSet(pod) {
			b.evidence = append(b.evidence, "It is a DaemonSet's, so it holds every node that it runs on. Take the annotation out of the DaemonSet.")
		}
		b.fixes = append(b.fixes, Fix{"If the pod may be moved, remove the annotation:", c.kubectlOn("annotate", objectOf("Pod", pod), key+"-")})
	}
	if endless {
		b.until = time.Time{}
	}
	return b
}

func (c *checker) closedPDB(pdb *policyv1.PodDisruptionBudget, pods []*corev1.Pod) blocker {
	object, status := objectOf("PodDisruptionBudget", pdb), pdb.Status
	b := blocker{code: heldByPDB, object: object, cause: "a PodDisruptionBudget holds it", since: latest(firstStart(pods), pdb.CreationTimestamp.Time)}
	if closed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition); closed != nil {
		b.since = latest(firstStart(pods), closed.LastTransitionTime.Time)
	}
	rule := "neither minAvailable nor maxUnavailable"
	if pdb.Spec.MinAvailable != nil {
		rule = "minAvailable: " + pdb.Spec.MinAvailable.String()
	} else if pdb.Spec.MaxUnavailable != nil {
		rule = "maxUnavailable: " + pdb.Spec.MaxUnavailable.String()
	}
	b.evidence = []string{fmt.Sprintf("%s forbids evicting %s. It says %s, so it needs %s; with %d it has none to spare.",
		object, podNames(pods), rule, display.Count(int(status.DesiredHealthy), "healthy pod"), status.CurrentHealthy)}
	if status.CurrentHealthy < status.ExpectedPods && status.DesiredHealthy < status.ExpectedPods {
		b.fixes = []Fix{{"Repair the budget's pods that are not healthy:", c.kubectlOn("describe", object)}}
		return b
	}
	b.fixes = []Fix{{"Run another replica, or let the budget give up one pod:",
		c.kubectlOn("patch", object, "--type=merge", "-p", `{"spec":{"minAvailable":null,"maxUnavailable":1}}`)}}
	if len(pods) == 1 {
		b.fixes = append(b.fixes, Fix{"Or, if the pod's work is done, delete it, which no budget forbids:", c.kubectlOn("delete", objectOf("Pod", pods[0]))})
	}
	return b
}

func (c *checker) overlappingPDBs(pdbs []*policyv1.PodDisruptionBudget, pods []*corev1.Pod) blocker {
	b := blocker{code: heldByPDB, object: objectOf("PodDisruptionBudget", pdbs[0]), cause: "a pod is under more than one PodDisruptionBudget", since: firstStart(pods)}
	var names []string
	for _, pdb := range pdbs {
		names, b.since = append(names, pdb.Name), latest(b.since, pdb.CreationTimestamp.Time)
	}
	b.evidence = []string{fmt.Sprintf("The budgets %s all select %s. Kubernetes evicts no pod that has several, whatever they allow.", listed(names), podNames(pods))}
	b.fixes = []Fix{{"Narrow the selectors until one is left:", c.kubectl(append([]string{"-n", pdbs[0].Namespace, "edit", "poddisruptionbudget"}, names...)...)}}
	return b
}

// podCensus says which of a node's pods count, and which do not.
func podCensus(m *machine) string {
	if m.node == nil {
		return ""
	}
	kinds := []string{"DaemonSet pod", "static pod", "finished pod", "terminating pod"}
	counts := make([]int, len(kinds))
	for _, pod := range m.pods {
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
	if len(m.workload) > 0 {
		text = fmt.Sprintf("It runs %s: %s.", display.Count(len(m.workload), "workload pod"), podNames(m.workload))
	}
	if len(others) > 0 {
		text += fmt.Sprintf(" Karpenter does not count its %s.", listed(others))
	}
	return text
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []*corev1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = podName(pod)
	}
	slices.SortFunc(names, strings.Compare)
	return listed(names)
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
