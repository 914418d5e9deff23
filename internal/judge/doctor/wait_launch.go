package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file is about the pods for which Karpenter has begun a node, or has tried to.

// starting reports whether Karpenter counts a claim as room that is still to come.
func (m *machine) starting() bool { return m.claim != nil && m.deleted().IsZero() && !m.initialized() }

type startingClaim struct {
	*machine
	requirements scheduling.Requirements
}

func (c *checker) startingIn(pool string) []startingClaim {
	var found []startingClaim
	for _, m := range c.machines {
		if m.starting() && m.poolName() == pool {
			found = append(found, startingClaim{m, scheduling.NewNodeSelectorRequirementsWithMinValues(m.claim.Spec.Requirements...)})
		}
	}
	slices.SortStableFunc(found, func(a, b startingClaim) int { return b.claim.CreationTimestamp.Compare(a.claim.CreationTimestamp.Time) })
	return found
}

// startingFor returns a claim that was made at or after a time, and may have been made for such pods.
// With a time, it passes over the pools that are full, since a new claim there took the room that the pods were refused for.
func (w *waitingRoom) startingFor(g *podGroup, since time.Time) *machine {
	for _, pool := range g.matching {
		for _, s := range pool.starting {
			if s.claim.CreationTimestamp.Time.Before(since) || !since.IsZero() && len(pool.exhausted(g.requests())) > 0 {
				break
			}
			if s.holds(g) && !w.isRetry(s.machine) {
				return s.machine
			}
		}
	}
	return nil
}

// startingSince returns the claim that makes a refusal a thing of the past. Karpenter repeats one only every five minutes, and never withdraws it.
func (w *waitingRoom) startingSince(g *podGroup, refusal state.Event) *machine {
	if m := w.startingFor(g, refusal.Time.Add(time.Second)); m != nil && topologyReason(refusal.Message) == "" {
		return m
	}
	return nil
}

func (s startingClaim) holds(g *podGroup) bool {
	for name, amount := range g.requests() {
		if amount.Cmp(s.claim.Spec.Resources.Requests[name]) > 0 {
			return false
		}
	}
	meets := func(wanted alternatives) bool {
		return slices.ContainsFunc(wanted, func(r scheduling.Requirements) bool { return s.requirements.Intersects(r) == nil })
	}
	return meets(g.selector) && !slices.ContainsFunc(g.volumes, func(volume alternatives) bool { return !meets(volume) })
}

// isRetry reports whether a claim is yet to be put to an EC2 that has just refused the same pool. Such a claim lasts a second or two.
func (w *waitingRoom) isRetry(m *machine) bool {
	_, short := w.shortageIn(m.poolName())
	return short && m.instanceID() == "" && !m.launchFailed()
}

func (m *machine) launchFailed() bool {
	return m.instanceID() == "" && !slices.Contains([]string{"", "AwaitingReconciliation"}, m.condition(karpv1.ConditionTypeLaunched).Reason)
}

// nominee returns the machine on which Karpenter expects a pod, if that is still there.
func (w *waitingRoom) nominee(verdict state.Event) *machine {
	if m := w.machineByName[nominatedName(verdict.Message)]; verdict.Reason == events.Nominated && m != nil && m.deleted().IsZero() && !w.isRetry(m) {
		return m
	}
	return nil
}

// passingLaunchErrors are those of Karpenter's reasons for a failed launch that need nothing to be wrong.
var passingLaunchErrors = []string{"LaunchFailed", "InternalError", "RequestLimitExceeded", "LaunchTemplateNotFound", "NodeClassReadinessUnknown"}

// slowStart is timed by the claim, unless the pool's claims are known to fail. Karpenter replaces those, so each one is young.
func (w *waitingRoom) slowStart(m *machine, pod *corev1.Pod) obstacle {
	claim := objectOf("NodeClaim", m.claim)
	o := obstacle{pool: m.poolName(), fixes: []Fix{w.readLog()}}
	if m.launchFailed() {
		failure := m.condition(karpv1.ConditionTypeLaunched)
		o.code, o.cause, o.lasting = launchFails, "Karpenter cannot launch an instance", !slices.Contains(passingLaunchErrors, failure.Reason)
		o.why = fmt.Sprintf("%s%s was made %s ago, and its launch fails (%s).", claim, ofPool(m), w.age(m.claim.CreationTimestamp.Time), abridged(quoted(failure)))
		o.fixes[0].Text = "Correct what the reason names. Karpenter's log has EC2's whole answer:"
		if saysQuota(failure.Reason) {
			o.code, o.cause, o.fixes = quotaExceeded, quotaCause, w.quotaFixes()
		}
		return o
	}
	o.code, o.cause, o.since = nodesNotJoining, "the new node has not become ready", m.claim.CreationTimestamp.Time
	if fault, _ := w.claimFault(m); fault != nil {
		o.why, o.evidence, o.fixes = fault.Summary+".", []string{w.staleClass(m)}, fault.Fixes
	} else {
		o.why = fmt.Sprintf("%s%s has joined, and is not initialised (%s).", claim, ofPool(m), quoted(m.condition(karpv1.ConditionTypeInitialized)))
		o.fixes = []Fix{{"See which taint, condition or resource it waits for:", w.kubectlOn("describe", m.object())}}
	}
	if m.is(karpv1.ConditionTypeRegistered) {
		return o
	}
	o.lasting = w.staleClass(m) != ""
	if pool := w.poolByName[m.poolName()]; pool != nil && meta.IsStatusConditionFalse(state.Pool{NodePool: pool}.Conditions(), karpv1.ConditionTypeNodeRegistrationHealthy) {
		o.since, o.evidence = waitingSince(pod), append(o.evidence, "Earlier nodes of this pool never joined, and Karpenter has replaced them.")
	}
	return o
}

// notBound is for a pod that Karpenter and the scheduler disagree about.
func (w *waitingRoom) notBound(m *machine, pod *corev1.Pod) obstacle {
	return obstacle{
		code: podUnexplained, cause: "Karpenter sees room that the scheduler does not", since: m.became(karpv1.ConditionTypeInitialized),
		why:      fmt.Sprintf("Karpenter expects it on %s, and so launches nothing.", m.object()),
		evidence: []string{schedulerSays(pod)},
		fixes:    []Fix{{"Compare the scheduler's reason with the node's taints, labels and free resources:", w.kubectlOn("describe", m.object())}},
	}
}

func schedulerSays(pod *corev1.Pod) string {
	if message := scheduledCondition(pod).Message; message != "" {
		return "The scheduler says: " + abridged(message) + "."
	}
	return ""
}

const quotaCause = "the account is at an EC2 quota"

func (c *checker) quotaFixes() []Fix {
	return []Fix{
		{"Ask AWS to raise the quota. There is one for each group of instance families, on demand and spot:", c.aws("service-quotas", "list-service-quotas", "--service-code", "ec2")},
		{Text: "Until then, let the pool use the other capacity type, or families under another quota."},
	}
}

func (w *waitingRoom) noInstances(pool *candidate, g *podGroup, s shortage) obstacle {
	o := obstacle{
		code: noCapacity, pool: pool.Name, cause: "EC2 has no capacity",
		why:      fmt.Sprintf("NodePool %s: EC2 refused a launch %s ago (%s).", pool.Name, w.age(s.Time), ec2Words(s.Message)),
		evidence: []string{"Karpenter tries each instance type and zone again after three minutes."},
		fixes:    []Fix{w.changePool(pool, "Give the pool more instance types, zones or capacity types to choose from", requirementsField)},
	}
	switch {
	case saysQuota(s.Message):
		// After one refusal Karpenter may still fall back to another capacity type.
		o.code, o.cause, o.fixes, o.lasting = quotaExceeded, quotaCause, w.quotaFixes(), g.refused() || !s.previous.Before(waitingSince(g.pods[0]))
	case strings.Contains(s.Message, "InsufficientFreeAddressesInSubnet"):
		o.cause, o.fixes = "the subnets have no free address", []Fix{{Text: "Add a subnet to the pool's InstanceGroup."}}
	}
	return o
}
