package disruption

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Usage is what Karpenter holds against the disruption budgets of one pool.
type Usage struct {
	// Nodes is the number that a percentage is taken of.
	Nodes int
	// Spent describes the nodes that count as disrupted already, and Began has the times since which they do.
	Spent []string
	Began []time.Time
}

// Usage returns that of a pool.
func (c *Cluster) Usage(pool string) Usage { return c.usage[pool] }

// with counts one more machine, as Karpenter's NodePoolStats does.
func (u Usage) with(m *Machine) Usage {
	rebooting := m.Is(karpv1.ConditionTypeRebooting)
	if m.Claim == nil || m.Node == nil || !m.Initialized() && !rebooting || m.Is(karpv1.ConditionTypeInstanceTerminating) {
		return u
	}
	u.Nodes++
	ready, since := m.Ready()
	state := "not Ready"
	switch {
	case rebooting:
		state, since = "rebooting", m.Disrupted()
	case !m.Disrupted().IsZero():
		state, since = "being removed", m.Disrupted()
	case ready:
		return u
	}
	u.Spent, u.Began = append(u.Spent, fmt.Sprintf("%s (%s)", m.Node.Name, state)), append(u.Began, since)
	return u
}

// HasRoom reports whether a pool's budgets let Karpenter begin to remove one more node, for a reason and at a time.
func (u Usage) HasRoom(pool *karpv1.NodePool, reason karpv1.DisruptionReason, at clock.Clock) bool {
	return pool.MustGetAllowedDisruptions(at, u.Nodes, reason) > len(u.Spent)
}

// Allowed returns how many nodes a budget allows at a time while it applies. One that cannot be read allows none.
func (u Usage) Allowed(budget karpv1.Budget) int {
	allowed, _ := (&karpv1.Budget{Nodes: budget.Nodes}).GetAllowedDisruptions(nil, u.Nodes) // with no schedule, it needs no clock
	return allowed
}

// Covers reports whether a budget limits the disruptions of one reason.
func Covers(budget karpv1.Budget, reason karpv1.DisruptionReason) bool {
	return budget.Reasons == nil || slices.Contains(budget.Reasons, reason)
}
