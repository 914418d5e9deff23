package nodes

import (
	"bytes"
	"fmt"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

// disruptionBlockers follows Karpenter's NewCandidate and ShouldDisrupt, but goes on after the first obstacle.
func disruptionBlockers(p *check.Pass, cluster *disruption.Cluster, m *disruption.Machine, why motive) []blocker {
	if why.method == "" {
		return nil
	}
	var found []blocker
	if !m.Initialized() && !m.Is(karpv1.ConditionTypeRebooting) {
		found = append(found, uninitialized(p, m))
	}
	if why.state == stateUninitialized {
		return found
	}
	if m.DoNotDisrupt() {
		found = append(found, annotatedNode(p, m))
	}
	// With a deadline for the drain, drift does not wait for pods.
	if grace, hasDeadline := m.GracePeriod(); why.method != karpv1.DisruptionReasonDrifted || !hasDeadline {
		for _, b := range podBlockers(p, cluster.Holds(m.Pods...)) {
			if hasDeadline {
				b.evidence = append(b.evidence, "That stops only consolidation. Once the node drifts or expires, its terminationGracePeriod gives the pods "+
					display.Span(grace)+", and then they are killed.")
			}
			found = append(found, b)
		}
	}
	pool := m.Pool
	if pool == nil {
		return append(found, withoutPool(p, m))
	}
	if why.method != karpv1.DisruptionReasonDrifted {
		found = append(found, consolidationBlockers(p, m, pool)...)
	}
	// A node that Karpenter has chosen has its share of the budget already.
	if b, blocks := tightestBudget(p, pool, why.method, cluster.Usage(pool.Name)); blocks && m.Disrupted().IsZero() {
		found = append(found, b)
	}
	return found
}

func uninitialized(p *check.Pass, m *disruption.Machine) blocker {
	condition := m.Condition(karpv1.ConditionTypeInitialized)
	b := blocker{
		code: "not-initialized", cause: "it never finished starting", since: disruption.Latest(m.Claim.CreationTimestamp.Time, m.Condition(karpv1.ConditionTypeRebooting).LastTransitionTime.Time),
		evidence: []string{"Karpenter neither consolidates nor replaces a node until it is Ready, rid of its startup taints, and offers the resources that were asked of it."},
		fixes: []check.Fix{
			p.KubectlOn("Repair what the node waits for, which is often a network or device plugin:", "describe", check.MachineObject(m)),
			p.KubectlOn("Or give the node up:", "delete", check.ObjectOf("NodeClaim", m.Claim)),
		},
	}
	if condition.Reason != "" {
		b.evidence = append(b.evidence, fmt.Sprintf("Initialized is %s (%s).", condition.Status, check.Quoted(condition)))
	}
	return b
}

func annotatedNode(p *check.Pass, m *disruption.Machine) blocker {
	const key = karpv1.DoNotDisruptAnnotationKey
	b := blocker{
		code: "do-not-disrupt-node", cause: "it is marked do-not-disrupt",
		evidence: []string{"The Node has the annotation " + key + "=true."},
		fixes:    []check.Fix{p.KubectlOn("Remove the annotation:", "annotate", check.MachineObject(m), key+"-")},
	}
	for _, entry := range m.Node.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(key)) {
			b.evidence[0] = fmt.Sprintf("The Node has the annotation %s=true, set by %s.", key, entry.Manager)
		}
	}
	if pool := m.Pool; pool != nil && pool.Spec.Template.Annotations[key] == "true" {
		b.evidence = append(b.evidence, fmt.Sprintf("NodePool %s gives the annotation to every node.", pool.Name))
		b.fixes = append(b.fixes, p.ChangePool(pool, "For new nodes, remove it", "template.metadata.annotations"))
	}
	return b
}

func withoutPool(p *check.Pass, m *disruption.Machine) blocker {
	return blocker{
		code: "pool-missing", cause: "its NodePool does not exist",
		evidence: []string{"Karpenter neither consolidates nor replaces a node whose pool it cannot find."},
		fixes:    []check.Fix{p.KubectlOn("Restore the pool, or delete the claim:", "delete", check.ObjectOf("NodeClaim", m.Claim))},
	}
}

func consolidationBlockers(p *check.Pass, m *disruption.Machine, pool *karpv1.NodePool) []blocker {
	b := blocker{object: check.ObjectOf("NodePool", pool)}
	switch after := pool.Spec.Disruption.ConsolidateAfter.Duration; {
	case after == nil:
		b.code, b.cause = "consolidation-off", "its pool never consolidates"
		b.evidence = []string{b.object.String() + " has consolidateAfter: Never, which keeps even empty nodes."}
		b.fixes = []check.Fix{p.ChangePool(pool, "Give a duration, such as 5m", "disruption.consolidateAfter")}
	case len(m.Workload) > 0 && pool.Spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty:
		b.code, b.cause = "not-empty", "it has a pod that is not a DaemonSet's"
		b.evidence = []string{b.object.String() + " has consolidationPolicy: WhenEmpty, so Karpenter moves no pod to free a node."}
		b.fixes = []check.Fix{
			p.Kubectl("Move the pods:", "drain", m.Node.Name, "--ignore-daemonsets"),
			p.ChangePool(pool, "Or set WhenEmptyOrUnderutilized", "disruption.consolidationPolicy"),
		}
	case m.Initialized() && *after > 0 && p.Now.Before(consolidatable(m)):
		b.code, b.cause, b.until = "consolidation-delay", "its pool waits before it consolidates", consolidatable(m)
		b.evidence = []string{fmt.Sprintf("%s has consolidateAfter: %s, counted from %s, when a pod last came or went. Each new pod starts the wait again.",
			b.object, display.Span(*after), display.Time(m.QuietSince()))}
		b.fixes = []check.Fix{p.ChangePool(pool, "Wait, or shorten the time", "disruption.consolidateAfter")}
	default:
		return nil
	}
	return []blocker{b}
}

// consolidatable returns the end of the pool's consolidateAfter, which the machine must have.
func consolidatable(m *disruption.Machine) time.Time {
	return m.QuietSince().Add(*m.Pool.Spec.Disruption.ConsolidateAfter.Duration)
}
