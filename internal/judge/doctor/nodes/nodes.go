// Package nodes says what holds each node that is due to go.
package nodes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/claims"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A motive is a reason for a node to go.
type motive struct {
	state string // follows "has been"
	since time.Time
	// method is the kind of disruption that would remove the node. Deletion and expiry have none: they ask no one.
	method karpv1.DisruptionReason
	detail string
}

const (
	stateDeleting      = "draining"
	stateExpired       = "expired"
	stateNearlyEmpty   = "nearly empty"
	stateInUse         = "in use"
	stateUninitialized = "starting"
)

// The codes of the blockers that get special treatment.
const (
	heldByPDB   check.Code = "pod-disruption-budget"
	heldByPod   check.Code = "do-not-disrupt-pod"
	unexplained check.Code = "unexplained"
)

// A blocker is something that holds a node.
type blocker struct {
	code         check.Code
	object       check.Object
	cause        string // follows the node's motive in the summary
	since, until time.Time
	evidence     []string
	fixes        []check.Fix
}

// Check reports each thing that holds a node which is due to go.
func Check(p *check.Pass, s *state.State) error {
	if err := errors.Join(s.Claims.Err, s.Nodes.Err, s.Pods.Err, s.Pools.Err); err != nil {
		return err
	}
	errs, cluster := []error{s.PDBs.Err}, disruption.NewCluster(s, p.Now)
	for _, m := range cluster.Machines {
		if fault, _ := claims.Fault(p, s, m); fault != nil {
			continue // it is reported as a claim, and what holds its Node is beside the point
		}
		killed, motives := reportKilled(p, cluster, m), motivesOf(p, cluster, m)
		if m.Managed() && s.IsPaused(m.PoolName()) {
			motives = slices.DeleteFunc(motives, func(why motive) bool { return why.method == karpv1.DisruptionReasonDrifted })
		}
		if len(motives) == 0 {
			continue
		}
		blockers, err := blockersOf(p, s, cluster, m, motives)
		errs = append(errs, err)
		for _, b := range withoutPodHolds(blockers, killed) {
			p.ReportAfter(patience(p, motives[0], b), held(p, m, motives, b))
		}
	}
	return errors.Join(errs...)
}

// withoutPodHolds takes the pods out of what holds a node, if they are reported as about to be killed.
func withoutPodHolds(blockers []blocker, killed bool) []blocker {
	return slices.DeleteFunc(blockers, func(b blocker) bool { return killed && (b.code == heldByPDB || b.code == heldByPod) })
}

// patience returns how long a blocker must have held a node to be reported.
// That is long for a nearly empty node, since do-not-disrupt and WhenEmpty exist to let a job finish.
func patience(p *check.Pass, why motive, b blocker) time.Duration {
	if why.state == stateNearlyEmpty && b.code != heldByPDB {
		return p.IdleAge
	}
	return p.MinAge
}

// motivesOf returns the reasons for a machine to go, the most forceful first.
func motivesOf(p *check.Pass, cluster *disruption.Cluster, m *disruption.Machine) []motive {
	var motives []motive
	if deleted := m.Deleted(); !deleted.IsZero() && m.Managed() {
		motives = append(motives, motive{state: stateDeleting, since: deleted})
	}
	if m.Claim == nil {
		return motives
	}
	if expiry := expiryOf(m); !expiry.IsZero() && !p.Now.Before(expiry) {
		motives = append(motives, motive{state: stateExpired, since: expiry,
			detail: fmt.Sprintf("It expired on %s, %s after it was made (expireAfter).", display.Time(expiry), display.Span(*m.Claim.Spec.ExpireAfter.Duration))})
	}
	if len(motives) > 0 || m.Node == nil {
		return motives
	}
	if drifted := m.Condition(karpv1.ConditionTypeDrifted); m.Is(karpv1.ConditionTypeDrifted) {
		motives = append(motives, motive{"drifted", drifted.LastTransitionTime.Time, karpv1.DisruptionReasonDrifted,
			fmt.Sprintf("It no longer matches its pool or class (%s), so Karpenter wants to replace it.", check.Quoted(drifted))})
	}
	switch {
	case m.Static():
	case len(m.Workload) == 0:
		motives = append(motives, motive{state: "empty", since: m.QuietSince(), method: karpv1.DisruptionReasonEmpty})
	case len(motives) == 0 && nearlyEmpty(cluster, m):
		motives = append(motives, motive{stateNearlyEmpty, m.QuietSince(), karpv1.DisruptionReasonUnderutilized,
			fmt.Sprintf("Its workload requests %.0f%% of its CPU, but Karpenter removes a node only if it may move every workload pod.",
				100*load(m)[corev1.ResourceCPU])})
	}
	if len(motives) == 0 && !m.Initialized() {
		motives = append(motives, motive{state: stateUninitialized, since: m.Claim.CreationTimestamp.Time, method: karpv1.DisruptionReasonUnderutilized})
	}
	return motives
}

// nearlyEmpty reports whether a node's work is one pod, or only pods that cannot be moved, and leaves over half of it unused.
func nearlyEmpty(cluster *disruption.Cluster, m *disruption.Machine) bool {
	if len(m.Workload) > 1 && slices.ContainsFunc(m.Workload, func(pod *corev1.Pod) bool { return len(cluster.Holds(pod)) == 0 }) {
		return false
	}
	for name, share := range load(m) {
		if isDevice := strings.Contains(string(name), "/"); isDevice || share >= 0.5 {
			return false
		}
	}
	return true
}

// load returns the share of the node that its workload requests, of each resource that it asks for.
func load(m *disruption.Machine) map[corev1.ResourceName]float64 {
	shares := map[corev1.ResourceName]float64{}
	for _, pod := range m.Workload {
		for name, used := range placement.Requests(pod) {
			if offered := m.Node.Status.Allocatable[name]; !used.IsZero() {
				shares[name] += used.AsApproximateFloat64() / offered.AsApproximateFloat64()
			}
		}
	}
	return shares
}

// blockersOf returns what holds a machine. One motive that nothing stands against is enough for it to go.
func blockersOf(p *check.Pass, s *state.State, cluster *disruption.Cluster, m *disruption.Machine, motives []motive) ([]blocker, error) {
	if motives[0].state == stateDeleting {
		return deletionBlockers(p, s, cluster, m), nil
	}
	var all []blocker
	for _, why := range motives {
		found := disruptionBlockers(p, cluster, m, why)
		if len(found) == 0 {
			return noBlocker(p, s, cluster, m, why)
		}
		for _, b := range found {
			if !slices.ContainsFunc(all, func(other blocker) bool { return other.code == b.code && other.object == b.object }) {
				all = append(all, b)
			}
		}
	}
	return all, nil
}

// noBlocker says what is known of a node that Karpenter is free to remove and has not.
func noBlocker(p *check.Pass, s *state.State, cluster *disruption.Cluster, m *disruption.Machine, why motive) ([]blocker, error) {
	verdict := s.DisruptionBlockers.Value[m.Claim.Name]
	switch {
	case why.method == karpv1.DisruptionReasonUnderutilized:
		return nil, nil // Karpenter may well have found nothing cheaper
	case s.PDBs.Err != nil:
		return nil, s.PDBs.Err
	case why.method == karpv1.DisruptionReasonEmpty && strings.Contains(verdict, "has buffer pods"):
		return nil, nil // a CapacityBuffer keeps it empty on purpose
	}
	b := blocker{code: unexplained, cause: "Karpenter has not removed it", since: why.since, fixes: []check.Fix{p.ReadLog()}}
	b.evidence = []string{"No pod, annotation, budget or setting holds it.", p.ControllerTrouble()}
	if why.method == "" {
		b.evidence[0] = "Karpenter deletes an expired claim at once, whatever its budgets and pods say."
		return []blocker{b}, nil
	}
	// A scheduled budget that held the pool until a moment ago starts the wait again.
	if m.Disrupted().IsZero() && !cluster.Usage(m.PoolName()).HasRoom(m.Pool, why.method, disruption.ClockAt(p.Now.Add(-p.MinAge))) {
		b.since = p.Now
	}
	// Karpenter takes nodes in turn. In a large cluster it is always busy, so that excuse must run out.
	if !p.Lasted(why.since, p.IdleAge) {
		b.since = disruption.Latest(b.since, cluster.LastDisruption)
	}
	if why.method == karpv1.DisruptionReasonEmpty {
		b.since = disruption.Latest(b.since, consolidatable(m))
	}
	if m.Is(karpv1.ConditionTypeDisruptionReason) {
		b.evidence = append(b.evidence, "Karpenter has chosen it for removal, and waits for the replacement to be ready.")
	}
	if len(cluster.Unlaunched) > 0 {
		b.evidence = append(b.evidence, fmt.Sprintf("Karpenter disrupts nothing while a claim has no instance, as is the case with %s.", display.Series(cluster.Unlaunched)))
	}
	if verdict != "" {
		b.evidence = append(b.evidence, "Karpenter's last word on it: "+verdict)
	}
	return []blocker{b}, s.DisruptionBlockers.Err
}

// held makes the finding for one of the blockers of a machine.
func held(p *check.Pass, m *disruption.Machine, motives []motive, b blocker) check.Finding {
	why := motives[0]
	f := check.Finding{
		Code: b.code, Object: check.MachineObject(m), Blocker: b.object, Fixes: b.fixes, Since: disruption.Latest(why.since, b.since), Until: b.until,
		Summary: fmt.Sprintf("%s: %s", situation(p, m, why), b.cause),
	}
	for _, other := range motives {
		f.Evidence = append(f.Evidence, other.detail)
	}
	f.Evidence = slices.Concat(f.Evidence, []string{podCensus(m)}, b.evidence)
	switch {
	case !b.until.IsZero():
		f.Evidence = append(f.Evidence, fmt.Sprintf("This has held the node for %s, and ends by itself on %s.", p.Age(f.Since), display.Time(b.until)))
	case b.code != unexplained:
		f.Evidence = append(f.Evidence, fmt.Sprintf("This has held the node for %s.", p.Age(f.Since)))
	}
	return f
}

// situation reads "Node x (pool ci) has been empty for 3 days".
func situation(p *check.Pass, m *disruption.Machine, why motive) string {
	doing := why.state
	if doing == stateDeleting && (m.Node == nil || m.Is(karpv1.ConditionTypeDrained)) {
		doing = "terminating"
	}
	return fmt.Sprintf("%s%s has been %s for %s", check.MachineObject(m), check.OfPool(m), doing, p.Age(why.since))
}
