package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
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

// A blocker is something that holds a node.
type blocker struct {
	code         Code
	object       Object
	cause        string // follows the node's motive in the summary
	since, until time.Time
	evidence     []string
	fixes        []Fix
}

func (c *checker) nodesThatStay() error {
	if err := errors.Join(c.Claims.Err, c.Nodes.Err, c.Pods.Err, c.Pools.Err); err != nil {
		return err
	}
	errs := []error{c.PDBs.Err}
	for _, m := range c.machines {
		if fault, _ := c.claimFault(m); fault != nil {
			continue // it is reported as a claim, and what holds its Node is beside the point
		}
		motives := c.motives(m)
		if len(motives) == 0 {
			continue
		}
		blockers, err := c.blockers(m, motives)
		errs = append(errs, err)
		for _, b := range blockers {
			c.addAfter(c.patience(motives[0], b), c.held(m, motives, b))
		}
	}
	return errors.Join(errs...)
}

// patience is long for a nearly empty node, since do-not-disrupt and WhenEmpty exist to let a job finish.
func (c *checker) patience(why motive, b blocker) time.Duration {
	if why.state == stateNearlyEmpty && b.code != heldByPDB {
		return c.IdleAge
	}
	return c.MinAge
}

// motives returns the reasons for a machine to go, the most forceful first.
func (c *checker) motives(m *machine) []motive {
	var motives []motive
	if deleted := m.deleted(); !deleted.IsZero() && (m.claim != nil || m.poolName() != "") {
		motives = append(motives, motive{state: stateDeleting, since: deleted})
	}
	if m.claim == nil {
		return motives
	}
	if after := m.claim.Spec.ExpireAfter.Duration; after != nil {
		if expiry := m.claim.CreationTimestamp.Add(*after); !c.Now.Before(expiry) {
			motives = append(motives, motive{state: stateExpired, since: expiry,
				detail: fmt.Sprintf("It expired on %s, %s after it was made (expireAfter).", stamp(expiry), span(*after))})
		}
	}
	if len(motives) > 0 || m.node == nil {
		return motives
	}
	if drifted := m.condition(karpv1.ConditionTypeDrifted); m.is(karpv1.ConditionTypeDrifted) {
		motives = append(motives, motive{"drifted", drifted.LastTransitionTime.Time, karpv1.DisruptionReasonDrifted,
			fmt.Sprintf("It no longer matches its pool or class (%s), so Karpenter wants to replace it.", quoted(drifted))})
	}
	switch {
	case c.static(m):
	case len(m.workload) == 0:
		motives = append(motives, motive{state: "empty", since: m.quietSince(), method: karpv1.DisruptionReasonEmpty})
	case len(motives) == 0 && c.nearlyEmpty(m):
		motives = append(motives, motive{stateNearlyEmpty, m.quietSince(), karpv1.DisruptionReasonUnderutilized,
			fmt.Sprintf("Its workload requests %.0f%% of its CPU, but Karpenter removes a node only if it may move every workload pod.",
				100*m.load()[corev1.ResourceCPU])})
	}
	if len(motives) == 0 && !m.initialized() {
		motives = append(motives, motive{state: stateUninitialized, since: m.claim.CreationTimestamp.Time, method: karpv1.DisruptionReasonUnderutilized})
	}
	return motives
}

// static reports whether the machine's pool keeps a fixed number of nodes, and so never consolidates.
func (c *checker) static(m *machine) bool {
	pool := c.poolByName[m.poolName()]
	return pool != nil && pool.Spec.Replicas != nil
}

// nearlyEmpty: the node's work is one pod, or only pods that cannot be moved, and it leaves over half of the node unused.
func (c *checker) nearlyEmpty(m *machine) bool {
	if len(m.workload) > 1 && slices.ContainsFunc(m.workload, c.movable) {
		return false
	}
	for name, share := range m.load() {
		if isDevice := strings.Contains(string(name), "/"); isDevice || share >= 0.5 {
			return false
		}
	}
	return true
}

// load returns the share of the node that its workload requests, of each resource that it asks for.
func (m *machine) load() map[corev1.ResourceName]float64 {
	shares := map[corev1.ResourceName]float64{}
	for _, pod := range m.workload {
		for _, container := range pod.Spec.Containers {
			for name, used := range container.Resources.Requests {
				if offered := m.node.Status.Allocatable[name]; !used.IsZero() {
					shares[name] += used.AsApproximateFloat64() / offered.AsApproximateFloat64()
				}
			}
		}
	}
	return shares
}

// blockers returns what holds a machine. One motive that nothing stands against is enough for it to go.
func (c *checker) blockers(m *machine, motives []motive) ([]blocker, error) {
	if motives[0].state == stateDeleting {
		return c.deletionBlockers(m), nil
	}
	var all []blocker
	for _, why := range motives {
		found := c.disruptionBlockers(m, why)
		if len(found) == 0 {
			return c.noBlocker(m, why)
		}
		for _, b := range found {
			if !slices.ContainsFunc(all, func(other blocker) bool { return other.code == b.code && other.object == b.object }) {
				all = append(all, b)
			}
		}
	}
	return all, nil
}

// noBlocker covers a node that Karpenter is free to remove and has not.
func (c *checker) noBlocker(m *machine, why motive) ([]blocker, error) {
	verdict := c.DisruptionBlockers.Value[m.claim.Name]
	switch {
	case why.method == karpv1.DisruptionReasonUnderutilized:
		return nil, nil // Karpenter may well have found nothing cheaper
	case c.PDBs.Err != nil:
		return nil, c.PDBs.Err
	case why.method == karpv1.DisruptionReasonEmpty && strings.Contains(verdict, "has buffer pods"):
		return nil, nil // a CapacityBuffer keeps it empty on purpose
	}
	b := blocker{code: unexplained, cause: "Karpenter has not removed it", since: why.since, fixes: []Fix{c.readLog()}}
	b.evidence = []string{"No pod, annotation, budget or setting holds it.", c.controllerTrouble()}
	if why.method == "" {
		b.evidence[0] = "Karpenter deletes an expired claim at once, whatever its budgets and pods say."
		return []blocker{b}, nil
	}
	b.since = latest(b.since, c.windowClosed(m, why.method))
	// Karpenter takes nodes in turn. In a large cluster it is always busy, so that excuse must run out.
	if !c.lasted(why.since, c.IdleAge) {
		b.since = latest(b.since, c.lastDisruption)
	}
	if why.method == karpv1.DisruptionReasonEmpty {
		b.since = latest(b.since, c.consolidatable(m))
	}
	if m.is(karpv1.ConditionTypeDisruptionReason) {
		b.evidence = append(b.evidence, "Karpenter has chosen it for removal, and waits for the replacement to be ready.")
	}
	if len(c.unlaunched) > 0 {
		b.evidence = append(b.evidence, fmt.Sprintf("Karpenter disrupts nothing while a claim has no instance, as is the case with %s.", listed(c.unlaunched)))
	}
	if verdict != "" {
		b.evidence = append(b.evidence, "Karpenter's last word on it: "+verdict)
	}
	return []blocker{b}, c.DisruptionBlockers.Err
}

func (c *checker) held(m *machine, motives []motive, b blocker) Finding {
	why := motives[0]
	f := Finding{
		Code: b.code, Object: m.object(), Blocker: b.object, Fixes: b.fixes, Since: latest(why.since, b.since), Until: b.until,
		Summary: fmt.Sprintf("%s: %s", c.situation(m, why), b.cause),
	}
	for _, other := range motives {
		f.Evidence = append(f.Evidence, other.detail)
	}
	f.Evidence = slices.Concat(f.Evidence, []string{podCensus(m)}, b.evidence)
	switch {
	case !b.until.IsZero():
		f.Evidence = append(f.Evidence, fmt.Sprintf("This has held the node for %s, and ends by itself on %s.", c.age(f.Since), stamp(b.until)))
	case b.code != unexplained:
		f.Evidence = append(f.Evidence, fmt.Sprintf("This has held the node for %s.", c.age(f.Since)))
	}
	return f
}

func (c *checker) situation(m *machine, why motive) string {
	state := why.state
	if state == stateDeleting && (m.node == nil || m.is(karpv1.ConditionTypeDrained)) {
		state = "terminating"
	}
	return fmt.Sprintf("%s%s has been %s for %s", m.object(), ofPool(m), state, c.age(why.since))
}

func ofPool(m *machine) string { return " (pool " + cmp.Or(m.poolName(), "unknown") + ")" }
