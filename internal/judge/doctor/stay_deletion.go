package doctor

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// deletionBlockers follows Karpenter's termination: it drains, waits for volumes, ends the instance, and lets go.
func (c *checker) deletionBlockers(m *machine) []blocker {
	if m.node == nil || !slices.Contains(m.node.Finalizers, karpv1.TerminationFinalizer) {
		return c.finalizerBlockers(m)
	}
	deadline := m.deadline()
	if !deadline.IsZero() && c.Now.After(deadline) {
		return c.finalizerBlockers(m) // Karpenter no longer waits for pods or volumes
	}
	found := c.drainBlockers(m)
	if volumes := m.condition(karpv1.ConditionTypeVolumesDetached); len(found) == 0 && volumes.Status == metav1.ConditionUnknown {
		found = []blocker{{
			code: volumesAttached, cause: "its volumes are still attached", since: volumes.LastTransitionTime.Time,
			evidence: []string{"Its pods are gone, and Karpenter waits for their volumes to be detached."},
			fixes:    []Fix{{"Find the node's attachments, and see what the CSI driver says of them:", c.kubectl("get", "volumeattachments")}},
		}}
	}
	if len(found) == 0 {
		return c.finalizerBlockers(m)
	}
	for i := range found {
		b := &found[i]
		if deadline.IsZero() && b.until.IsZero() {
			b.evidence = append(b.evidence, "The node has no terminationGracePeriod, so Karpenter will wait for ever.")
		} else if !deadline.IsZero() && (b.until.IsZero() || deadline.Before(b.until)) {
			b.until = deadline
		}
	}
	return found
}

// deadline returns when Karpenter stops waiting for the drain, or the zero time.
func (m *machine) deadline() time.Time {
	if m.claim == nil {
		return time.Time{}
	}
	if deadline, err := time.Parse(time.RFC3339, m.claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]); err == nil {
		return deadline
	}
	if grace := m.claim.Spec.TerminationGracePeriod; grace != nil {
		return m.deleted().Add(grace.Duration)
	}
	return time.Time{}
}

func (c *checker) drainBlockers(m *machine) []blocker {
	waiting := filter(m.pods, func(pod *corev1.Pod) bool { return podutil.IsWaitingEviction(pod, c.clock) })
	// Karpenter evicts in tiers, so the other pods may just be waiting behind one that is held.
	if found := c.podBlockers(m, waiting, motive{state: stateDeleting}); len(found) > 0 || len(waiting) == 0 {
		return found
	}
	b := blocker{code: podsNotEvicted, object: objectOf("Pod", waiting[0]), cause: "its pods have not left"}
	if leaving := filter(waiting, podutil.IsTerminating); len(leaving) > 0 {
		for _, pod := range leaving {
			b.until = latest(b.until, pod.DeletionTimestamp.Time)
		}
		b.object = objectOf("Pod", leaving[0])
		b.evidence = []string{fmt.Sprintf("Karpenter waits for %s to use up terminationGracePeriodSeconds.", podNames(leaving))}
		b.fixes = []Fix{{"Wait, or cut the pod's shutdown short:", c.kubectlOn("delete", b.object, "--grace-period=1")}}
		return []blocker{b}
	}
	b.evidence = []string{fmt.Sprintf("Karpenter has not evicted %s. An admission webhook may be refusing.", podNames(waiting)), c.controllerTrouble()}
	b.fixes = []Fix{c.readLog()}
	return []blocker{b}
}

// finalizerBlockers names the finalizers that are left when there is nothing more to drain.
func (c *checker) finalizerBlockers(m *machine) []blocker {
	object, holder := m.object(), metav1.Object(m.claim)
	if m.node != nil && (m.node.DeletionTimestamp != nil || m.claim == nil) {
		holder = m.node
	} else {
		object = objectOf("NodeClaim", m.claim)
	}
	var found []blocker
	for i, name := range holder.GetFinalizers() {
		if name == karpv1.TerminationFinalizer {
			continue
		}
		// The test makes the patch fail, should the list have changed in the meantime.
		patch := fmt.Sprintf(`[{"op":"test","path":"/metadata/finalizers/%[1]d","value":%[2]q},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`, i, name)
		found = append(found, blocker{
			code: heldByFinalizer, object: Object{Kind: "Finalizer", Name: name}, cause: "a finalizer holds it",
			evidence: []string{fmt.Sprintf("%s has the finalizer %s, which only its owner removes.", object, name)},
			fixes:    []Fix{{"Repair the controller that owns it. If that is gone for good, remove the finalizer:", c.kubectlOn("patch", object, "--type=json", "-p", patch)}},
		})
	}
	if len(found) > 0 || len(holder.GetFinalizers()) == 0 {
		return found
	}
	b := blocker{
		code: heldByFinalizer, object: Object{Kind: "Finalizer", Name: karpv1.TerminationFinalizer}, cause: "Karpenter has not finished with it",
		since: latest(m.became(karpv1.ConditionTypeDrained), m.became(karpv1.ConditionTypeInstanceTerminating)),
		evidence: []string{
			fmt.Sprintf("%s has Karpenter's finalizer, which stays until the instance is terminated. Removing it by hand may leave the instance running.", object),
			c.instanceState(m), c.controllerTrouble(),
		},
		fixes: []Fix{c.readLog()},
	}
	if deadline := m.deadline(); !deadline.IsZero() && c.Now.After(deadline) {
		b.evidence = append(b.evidence, fmt.Sprintf("Its terminationGracePeriod ran out on %s, so pods and volumes no longer hold it.", stamp(deadline)))
	}
	return []blocker{b}
}
