package doctor

import (
	"bytes"
	"fmt"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// disruptionBlockers follows Karpenter's NewCandidate and ShouldDisrupt, but goes on after the first obstacle.
func (c *checker) disruptionBlockers(m *machine, why motive) []blocker {
	if why.method == "" {
		return nil
	}
	var found []blocker
	if !m.initialized() && !m.is(karpv1.ConditionTypeRebooting) {
		found = append(found, c.uninitialized(m))
	}
	if why.state == stateUninitialized {
		return found
	}
	if m.node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" {
		found = append(found, c.annotatedNode(m))
	}
	// With a deadline for the drain, drift does not wait for pods.
	if why.method != karpv1.DisruptionReasonDrifted || m.claim.Spec.TerminationGracePeriod == nil {
		found = append(found, c.podBlockers(m, m.pods, why)...)
	}
	pool := c.poolByName[m.poolName()]
	if pool == nil {
		return append(found, c.withoutPool(m))
	}
	if why.method != karpv1.DisruptionReasonDrifted {
		found = append(found, c.consolidationBlockers(m, pool)...)
	}
	if m.disrupted().IsZero() { // otherwise it has its share of the budget already
		found = append(found, c.budgetBlockers(pool, why.method)...)
	}
	return found
}

func (c *checker) uninitialized(m *machine) blocker {
	condition := m.condition(karpv1.ConditionTypeInitialized)
	b := blocker{
		code: notInitialized, cause: "it never finished starting", since: latest(m.claim.CreationTimestamp.Time, m.condition(karpv1.ConditionTypeRebooting).LastTransitionTime.Time),
		evidence: []string{"Karpenter neither consolidates nor replaces a node until it is Ready, rid of its startup taints, and offers the resources that were asked of it."},
		fixes: []Fix{
			{"Repair what the node waits for, which is often a network or device plugin:", c.kubectlOn("describe", m.object())},
			{"Or give the node up:", c.kubectlOn("delete", objectOf("NodeClaim", m.claim))},
		},
	}
	if condition.Reason != "" {
		b.evidence = append(b.evidence, fmt.Sprintf("Initialized is %s (%s).", condition.Status, quoted(condition)))
	}
	return b
}

func (c *checker) annotatedNode(m *machine) blocker {
	const key = karpv1.DoNotDisruptAnnotationKey
	b := blocker{
		code: heldByNode, cause: "it is marked do-not-disrupt",
		evidence: []string{"The Node has the annotation " + key + "=true."},
		fixes:    []Fix{{"Remove the annotation:", c.kubectlOn("annotate", m.object(), key+"-")}},
	}
	for _, entry := range m.node.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(key)) {
			b.evidence[0] = fmt.Sprintf("The Node has the annotation %s=true, set by %s.", key, entry.Manager)
		}
	}
	if pool := c.poolByName[m.poolName()]; pool != nil && pool.Spec.Template.Annotations[key] == "true" {
		b.evidence = append(b.evidence, fmt.Sprintf("NodePool %s gives the annotation to every node.", pool.Name))
		b.fixes = append(b.fixes, Fix{Text: "For new nodes, take it out of " + poolSetting(pool, "template.metadata.annotations") + "."})
	}
	return b
}

func (c *checker) withoutPool(m *machine) blocker {
	return blocker{
		code: poolMissing, cause: "its NodePool does not exist",
		evidence: []string{"Karpenter neither consolidates nor replaces a node whose pool it cannot find."},
		fixes:    []Fix{{"Restore the pool, or delete the claim:", c.kubectlOn("delete", objectOf("NodeClaim", m.claim))}},
	}
}

func (c *checker) consolidationBlockers(m *machine, pool *karpv1.NodePool) []blocker {
	b := blocker{object: objectOf("NodePool", pool)}
	after, setting := pool.Spec.Disruption.ConsolidateAfter.Duration, poolSetting(pool, "disruption.consolidateAfter")
	switch {
	case after == nil:
		b.code, b.cause = consolidationOff, "its pool never consolidates"
		b.evidence = []string{b.object.String() + " has consolidateAfter: Never, which keeps even empty nodes."}
		b.fixes = []Fix{{Text: "Give a duration, such as 5m, in " + setting + "."}}
	case len(m.workload) > 0 && pool.Spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty:
		b.code, b.cause = notEmpty, "it has a pod that is not a DaemonSet's"
		b.evidence = []string{b.object.String() + " has consolidationPolicy: WhenEmpty, so Karpenter moves no pod to free a node."}
		b.fixes = []Fix{
			{"Move the pods:", c.kubectl("drain", m.node.Name, "--ignore-daemonsets")},
			{Text: "Or set WhenEmptyOrUnderutilized in " + poolSetting(pool, "disruption.consolidationPolicy") + "."},
		}
	case m.initialized() && *after > 0 && c.Now.Before(c.consolidatable(m)):
		b.code, b.cause, b.until = consolidateDelay, "its pool waits before it consolidates", c.consolidatable(m)
		b.evidence = []string{fmt.Sprintf("%s has consolidateAfter: %s, counted from %s, when a pod last came or went. Each new pod starts the wait again.",
			b.object, span(*after), stamp(m.quietSince()))}
		b.fixes = []Fix{{Text: "Wait, or shorten " + setting + "."}}
	default:
		return nil
	}
	return []blocker{b}
}

// consolidatable returns the end of the pool's consolidateAfter, which the machine must have.
func (c *checker) consolidatable(m *machine) time.Time {
	return m.quietSince().Add(*c.poolByName[m.poolName()].Spec.Disruption.ConsolidateAfter.Duration)
}

// poolSetting says where a field of a pool is set. One that kops or we apply is not to be edited in the cluster.
func poolSetting(pool *karpv1.NodePool, field string) string {
	if manager := pool.Labels[names.ManagedByLabel]; manager == names.KopsManager || manager == names.Manager {
		return fmt.Sprintf("spec.nodePools.%s.nodePool.%s of the KarpenterAddon config", pool.Name, field)
	}
	return fmt.Sprintf("spec.%s of NodePool %s", field, pool.Name)
}
