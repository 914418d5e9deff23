package nodes

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/claims"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// deletionBlockers follows Karpenter's termination: it drains, waits for volumes, ends the instance, and lets go.
func deletionBlockers(p *check.Pass, s *state.State, cluster *disruption.Cluster, m *disruption.Machine) []blocker {
	deadline := m.Deadline()
	if m.Node == nil || !slices.Contains(m.Node.Finalizers, karpv1.TerminationFinalizer) || !deadline.IsZero() && p.Now.After(deadline) {
		return finalizerBlockers(p, s, m) // Karpenter no longer waits for pods or volumes
	}
	found := drainBlockers(p, cluster, m)
	if volumes := m.Condition(karpv1.ConditionTypeVolumesDetached); len(found) == 0 && volumes.Status == metav1.ConditionUnknown {
		found = []blocker{{
			code: "volumes-attached", cause: "its volumes are still attached", since: volumes.LastTransitionTime.Time,
			evidence: []string{"Its pods are gone, and Karpenter waits for their volumes to be detached."},
			fixes:    []check.Fix{p.Kubectl("Find the node's attachments, and see what the CSI driver says of them:", "get", "volumeattachments")},
		}}
	}
	if len(found) == 0 {
		return finalizerBlockers(p, s, m)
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

func drainBlockers(p *check.Pass, cluster *disruption.Cluster, m *disruption.Machine) []blocker {
	waiting := lists.Filter(m.Pods, func(pod *corev1.Pod) bool { return podutil.IsWaitingEviction(pod, cluster.Clock) })
	// Karpenter evicts in tiers, so the other pods may just be waiting behind one that is held.
	if found := podBlockers(p, cluster.DrainHolds(waiting...)); len(found) > 0 || len(waiting) == 0 {
		return found
	}
	b := blocker{code: "pods-not-evicted", object: check.ObjectOf("Pod", waiting[0]), cause: "its pods have not left"}
	if leaving := lists.Filter(waiting, podutil.IsTerminating); len(leaving) > 0 {
		for _, pod := range leaving {
			b.until = disruption.Latest(b.until, pod.DeletionTimestamp.Time)
		}
		b.object = check.ObjectOf("Pod", leaving[0])
		b.evidence = []string{fmt.Sprintf("Karpenter waits for %s to use up terminationGracePeriodSeconds.", podNames(leaving))}
		b.fixes = []check.Fix{p.KubectlOn("Wait, or cut the pod's shutdown short:", "delete", b.object, "--grace-period=1")}
		return []blocker{b}
	}
	b.evidence = []string{fmt.Sprintf("Karpenter has not evicted %s. An admission webhook may be refusing.", podNames(waiting)), p.ControllerTrouble()}
	b.fixes = []check.Fix{p.ReadLog()}
	return []blocker{b}
}

// finalizerBlockers names the finalizers that are left when there is nothing more to drain.
func finalizerBlockers(p *check.Pass, s *state.State, m *disruption.Machine) []blocker {
	object, holder := check.MachineObject(m), metav1.Object(m.Claim)
	if m.Node != nil && (m.Node.DeletionTimestamp != nil || m.Claim == nil) {
		holder = m.Node
	} else {
		object = check.ObjectOf("NodeClaim", m.Claim)
	}
	var found []blocker
	for i, name := range holder.GetFinalizers() {
		if name == karpv1.TerminationFinalizer {
			continue
		}
		// The test makes the patch fail, should the list have changed in the meantime.
		patch := fmt.Sprintf(`[{"op":"test","path":"/metadata/finalizers/%[1]d","value":%[2]q},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`, i, name)
		found = append(found, blocker{
			code: "finalizer", object: check.Object{Kind: "Finalizer", Name: name}, cause: "a finalizer holds it",
			evidence: []string{fmt.Sprintf("%s has the finalizer %s, which only its owner removes.", object, name)},
			fixes:    []check.Fix{p.KubectlOn("Repair the controller that owns it. If that is gone for good, remove the finalizer:", "patch", object, "--type=json", "-p", patch)},
		})
	}
	if len(found) > 0 || len(holder.GetFinalizers()) == 0 {
		return found
	}
	b := blocker{
		code: "finalizer", object: check.Object{Kind: "Finalizer", Name: karpv1.TerminationFinalizer}, cause: "Karpenter has not finished with it",
		since: disruption.Latest(m.Became(karpv1.ConditionTypeDrained), m.Became(karpv1.ConditionTypeInstanceTerminating)),
		evidence: []string{
			fmt.Sprintf("%s has Karpenter's finalizer, which stays until the instance is terminated. Removing it by hand may leave the instance running.", object),
			claims.InstanceState(s, m), p.ControllerTrouble(),
		},
		fixes: []check.Fix{p.ReadLog()},
	}
	if deadline := m.Deadline(); !deadline.IsZero() && p.Now.After(deadline) {
		b.evidence = append(b.evidence, fmt.Sprintf("Its terminationGracePeriod ran out on %s, so pods and volumes no longer hold it.", display.Time(deadline)))
	}
	return []blocker{b}
}

// expiryNotice is how long before a node expires the pods that will be killed on it are reported.
const expiryNotice = 24 * time.Hour

// reportKilled reports the pods that a PodDisruptionBudget or do-not-disrupt seems to protect, on a node whose
// terminationGracePeriod overrides both. It reports whether there are any.
func reportKilled(p *check.Pass, cluster *disruption.Cluster, m *disruption.Machine) (reported bool) {
	drain, drains := comingDrain(p, m)
	if !drains {
		return false
	}
	for _, hold := range cluster.DrainHolds(m.Pods...) {
		b := podBlocker(p, hold)
		if !b.until.IsZero() && b.until.Before(drain.deadline) {
			continue // its mark runs out first, and then it is evicted like any other
		}
		when := "at most " + display.Span(drain.grace) + " after its drain begins"
		f := check.Finding{Code: "pods-will-be-killed", Object: check.MachineObject(m), Blocker: b.object, Pods: len(hold.Pods), Since: disruption.Latest(drain.since, b.since)}
		if !drain.deadline.IsZero() {
			f.Until = killTime(hold.Pods, drain.deadline)
			when = "on " + display.Time(f.Until)
		}
		f.Summary = fmt.Sprintf("%s%s %s: %s will be killed %s", f.Object, check.OfPool(m), drain.state, podNames(hold.Pods), when)
		f.Evidence = []string{b.evidence[0], "That does not keep the node, which was launched with a terminationGracePeriod. " +
			"Karpenter deletes the pods that it could not evict, early enough for their own grace period to end with the node's."}
		f.Fixes = append(drain.fixes, b.fixes...)
		if m.Pool != nil && m.Pool.Spec.Template.Spec.TerminationGracePeriod != nil {
			f.Fixes = append(f.Fixes, p.ChangePool(m.Pool,
				"A change of the grace period replaces the present nodes, which keep theirs. To have later nodes wait for such pods, remove it", "template.spec.terminationGracePeriod"))
		}
		// A budget that waits for a pod to become healthy may open by itself, as it does between two evictions.
		if reported = true; len(hold.PDBs) == 1 && awaitsHealthyPods(hold.PDBs[0]) {
			p.ReportAfter(min(p.MinAge, drain.grace/2), f)
		} else {
			p.Report(f)
		}
	}
	return reported
}

// A drain is one that has begun or is due, of a node with a terminationGracePeriod.
type drain struct {
	// state follows the node's name.
	state string
	grace time.Duration
	// since is when it became due. deadline is zero while it is not known when the drain begins.
	since, deadline time.Time
	fixes           []check.Fix
}

// comingDrain returns the drain that no pod of a machine can hold up, if there is one.
func comingDrain(p *check.Pass, m *disruption.Machine) (_ drain, found bool) {
	grace, hasGrace := m.GracePeriod()
	switch deadline, expiry := m.Deadline(), expiryOf(m); {
	case m.Node == nil:
	case !deadline.IsZero():
		return drain{state: "is draining", grace: deadline.Sub(m.Deleted()), since: m.Deleted(), deadline: deadline}, p.Now.Before(deadline)
	case !hasGrace:
	case m.Is(karpv1.ConditionTypeDrifted) && !m.DoNotDisrupt():
		keep := p.KubectlOn("To keep the node until you are ready, mark the Node itself:", "annotate", check.MachineObject(m), karpv1.DoNotDisruptAnnotationKey+"=true")
		return drain{state: "has drifted", grace: grace, since: m.Became(karpv1.ConditionTypeDrifted), fixes: []check.Fix{keep}}, true
	case expiry.After(p.Now) && expiry.Sub(p.Now) < expiryNotice:
		return drain{state: "is about to expire", grace: grace, since: expiry.Add(-expiryNotice), deadline: expiry.Add(grace)}, true
	}
	return drain{}, false
}

// expiryOf returns when a machine expires, or the zero time if it never does.
func expiryOf(m *disruption.Machine) time.Time {
	if m.Claim == nil || m.Claim.Spec.ExpireAfter.Duration == nil {
		return time.Time{}
	}
	return m.Claim.CreationTimestamp.Add(*m.Claim.Spec.ExpireAfter.Duration)
}

// killTime returns when Karpenter deletes the first of some pods, so that its own grace period ends at the deadline.
func killTime(pods []*corev1.Pod, deadline time.Time) time.Time {
	var longest int64
	for _, pod := range pods {
		longest = max(longest, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	}
	return deadline.Add(-time.Duration(longest) * time.Second)
}
