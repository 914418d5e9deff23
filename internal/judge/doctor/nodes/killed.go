package nodes

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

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
		f := check.Finding{Code: podsKilled, Object: check.MachineObject(m), Blocker: b.object, Pods: len(hold.Pods), Since: disruption.Latest(drain.since, b.since)}
		if !drain.deadline.IsZero() {
			f.Until = killTime(hold.Pods, drain.deadline)
			when = "on " + display.Time(f.Until)
		}
		f.Summary = fmt.Sprintf("%s%s %s: %s will be killed %s", f.Object, check.OfPool(m), drain.state, podNames(hold.Pods), when)
		f.Evidence = []string{b.evidence[0], "That does not keep the node, which was launched with a terminationGracePeriod. " +
			"Karpenter deletes the pods that it could not evict, early enough for their own grace period to end with the node's."}
		f.Fixes = append(drain.fixes, b.fixes...)
		if m.Pool != nil && m.Pool.Spec.Template.Spec.TerminationGracePeriod != nil {
			f.Fixes = append(f.Fixes, check.Fix{Text: "To have later nodes wait for such pods, remove " +
				poolSetting(m.Pool, "template.spec.terminationGracePeriod") + ". That replaces the present nodes, which keep theirs."})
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
