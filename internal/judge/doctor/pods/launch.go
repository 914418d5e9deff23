package pods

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
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/claims"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file is about the pods for which Karpenter has begun a node, or has tried to.

// isStarting reports whether Karpenter counts a claim as room that is still to come.
func isStarting(m *disruption.Machine) bool {
	return m.Claim != nil && m.Deleted().IsZero() && !m.Initialized()
}

type startingClaim struct {
	*disruption.Machine
	requirements scheduling.Requirements
}

func startingIn(cluster *disruption.Cluster, pool string) []startingClaim {
	var found []startingClaim
	for _, m := range cluster.Machines {
		if isStarting(m) && m.PoolName() == pool {
			found = append(found, startingClaim{m, scheduling.NewNodeSelectorRequirementsWithMinValues(m.Claim.Spec.Requirements...)})
		}
	}
	slices.SortStableFunc(found, func(a, b startingClaim) int { return b.Claim.CreationTimestamp.Compare(a.Claim.CreationTimestamp.Time) })
	return found
}

// startingFor returns a claim that was made at or after a time, and may have been made for such pods.
// With a time, it passes over the pools that are full, since a new claim there took the room that the pods were refused for.
func (w *waitingRoom) startingFor(g *podGroup, since time.Time) *disruption.Machine {
	for _, pool := range g.matching {
		for _, s := range pool.starting {
			if s.Claim.CreationTimestamp.Time.Before(since) || !since.IsZero() && len(pool.exhausted(g.requests())) > 0 {
				break
			}
			if s.holds(g) && !w.isRetry(s.Machine) {
				return s.Machine
			}
		}
	}
	return nil
}

// startingSince returns the claim that makes a refusal a thing of the past. Karpenter repeats one only every five minutes, and never withdraws it.
func (w *waitingRoom) startingSince(g *podGroup, refusal state.Event) *disruption.Machine {
	if topologyReason(refusal.Message) != "" {
		return nil
	}
	return w.startingFor(g, refusal.Time.Add(time.Second))
}

func (s startingClaim) holds(g *podGroup) bool {
	meets := func(wanted placement.Alternatives) bool {
		return slices.ContainsFunc(wanted, func(r scheduling.Requirements) bool { return s.requirements.Intersects(r) == nil })
	}
	return resources.Fits(g.requests(), s.Claim.Spec.Resources.Requests) && meets(g.Selector) && lists.All(g.Volumes, meets)
}

// isRetry reports whether a claim is yet to be put to an EC2 that has just refused the same pool. Such a claim lasts a second or two.
func (w *waitingRoom) isRetry(m *disruption.Machine) bool {
	_, short := w.shortageIn(m.PoolName())
	return short && m.InstanceID() == "" && !launchFailed(m)
}

func launchFailed(m *disruption.Machine) bool {
	return m.InstanceID() == "" && !slices.Contains([]string{"", "AwaitingReconciliation"}, m.Condition(karpv1.ConditionTypeLaunched).Reason)
}

// nominee returns the machine on which Karpenter expects a pod, if that is still there.
func (w *waitingRoom) nominee(verdict state.Event) *disruption.Machine {
	if m := w.cluster.Named[nominatedName(verdict.Message)]; verdict.Reason == events.Nominated && m != nil && m.Deleted().IsZero() && !w.isRetry(m) {
		return m
	}
	return nil
}

// passingLaunchErrors are those of Karpenter's reasons for a failed launch that need nothing to be wrong.
var passingLaunchErrors = []string{"LaunchFailed", "InternalError", "RequestLimitExceeded", "LaunchTemplateNotFound", "NodeClassReadinessUnknown"}

// slowStart says why the claim that a pod waits for is not a working node yet. That is timed by the claim,
// unless the pool's claims are known to fail: Karpenter replaces those, so each one is young.
func (w *waitingRoom) slowStart(m *disruption.Machine, pod *corev1.Pod) obstacle {
	claim := check.ObjectOf("NodeClaim", m.Claim)
	o := obstacle{pool: m.PoolName(), fixes: []check.Fix{w.pass.ReadLog()}}
	if launchFailed(m) {
		failure := m.Condition(karpv1.ConditionTypeLaunched)
		o.code, o.cause, o.lasting = launchFails, "Karpenter cannot launch an instance", !slices.Contains(passingLaunchErrors, failure.Reason)
		o.why = fmt.Sprintf("%s%s was made %s ago, and its launch fails (%s).", claim, check.OfPool(m), w.pass.Age(m.Claim.CreationTimestamp.Time), abridged(check.Quoted(failure)))
		o.fixes[0].Text = "Correct what the reason names. Karpenter's log has EC2's whole answer:"
		if saysQuota(failure.Reason) {
			o.code, o.cause, o.fixes = quotaExceeded, quotaCause, quotaFixes(w.pass)
		}
		return o
	}
	o.code, o.cause, o.since = nodesNotJoining, "the new node has not become ready", m.Claim.CreationTimestamp.Time
	if fault, _ := claims.Fault(w.pass, w.state, m); fault != nil {
		o.why, o.evidence, o.fixes = fault.Summary+".", []string{claims.StaleClass(w.state, m)}, fault.Fixes
	} else {
		o.why = fmt.Sprintf("%s%s has joined, and is not initialised (%s).", claim, check.OfPool(m), check.Quoted(m.Condition(karpv1.ConditionTypeInitialized)))
		o.fixes = []check.Fix{w.pass.KubectlOn("See which taint, condition or resource it waits for:", "describe", check.MachineObject(m))}
	}
	if m.Is(karpv1.ConditionTypeRegistered) {
		return o
	}
	o.lasting = claims.StaleClass(w.state, m) != ""
	if pool := m.Pool; pool != nil && meta.IsStatusConditionFalse(state.Pool{NodePool: pool}.Conditions(), karpv1.ConditionTypeNodeRegistrationHealthy) {
		o.since, o.evidence = waitingSince(pod), append(o.evidence, "Earlier nodes of this pool never joined, and Karpenter has replaced them.")
	}
	return o
}

// notBound describes a pod that Karpenter and the scheduler disagree about.
func (w *waitingRoom) notBound(m *disruption.Machine, pod *corev1.Pod) obstacle {
	return obstacle{
		code: podUnexplained, cause: "Karpenter sees room that the scheduler does not", since: m.Became(karpv1.ConditionTypeInitialized),
		why:      fmt.Sprintf("Karpenter expects it on %s, and so launches nothing.", check.MachineObject(m)),
		evidence: []string{schedulerSays(pod)},
		fixes:    []check.Fix{w.pass.KubectlOn("Compare the scheduler's reason with the node's taints, labels and free resources:", "describe", check.MachineObject(m))},
	}
}

func schedulerSays(pod *corev1.Pod) string {
	if message := scheduledCondition(pod).Message; message != "" {
		return "The scheduler says: " + abridged(message) + "."
	}
	return ""
}

const quotaCause = "the account is at an EC2 quota"

func quotaFixes(p *check.Pass) []check.Fix {
	return []check.Fix{
		p.AWS("Ask AWS to raise the quota. There is one for each group of instance families, on demand and spot:", "service-quotas", "list-service-quotas", "--service-code", "ec2"),
		{Text: "Until then, let the pool use the other capacity type, or families under another quota."},
	}
}

func (w *waitingRoom) noInstances(pool *candidate, g *podGroup, s shortage) obstacle {
	o := obstacle{
		code: noCapacity, pool: pool.Name, cause: "EC2 has no capacity",
		why:      fmt.Sprintf("NodePool %s: EC2 refused a launch %s ago (%s).", pool.Name, w.pass.Age(s.Time), ec2Words(s.Message)),
		evidence: []string{"Karpenter tries each instance type and zone again after three minutes."},
		fixes:    []check.Fix{changePool(w.pass, pool, "Give the pool more instance types, zones or capacity types to choose from", requirementsField)},
	}
	switch {
	case saysQuota(s.Message):
		// After one refusal Karpenter may still fall back to another capacity type.
		o.code, o.cause, o.fixes, o.lasting = quotaExceeded, quotaCause, quotaFixes(w.pass), g.refused() || !s.previous.Before(waitingSince(g.pods[0]))
	case strings.Contains(s.Message, "InsufficientFreeAddressesInSubnet"):
		o.cause, o.fixes = "the subnets have no free address", []check.Fix{{Text: "Add a subnet to the pool's InstanceGroup."}}
	}
	return o
}
