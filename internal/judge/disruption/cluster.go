// Package disruption follows Karpenter's rules for removing a node: what a NodePool's budgets allow, and what
// PodDisruptionBudgets and do-not-disrupt do to it. doctor applies them to the present, and a preview to a change.
package disruption

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/clock"
	stopped "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Cluster is the NodeClaims, nodes and pods of a State, joined once, at one moment.
type Cluster struct {
	Machines []*Machine
	// Named has each machine under the name of its NodeClaim, and under that of its Node.
	Named map[string]*Machine
	// Unlaunched names the NodeClaims that have no instance yet. While there is one, Karpenter disrupts nothing.
	Unlaunched []string
	// LastDisruption is when Karpenter last began to remove a node that is still there.
	LastDisruption time.Time
	// KnowsPods is false if the pods could not be read, so that every node looks empty.
	KnowsPods bool
	// Clock stands still at that moment, for Karpenter's own functions.
	Clock clock.Clock

	usage map[string]Usage // by pool
	pdbs  pdbIndex
}

// NewCluster joins what a State has. The parts that are unknown count as empty, so look at their errors first.
func NewCluster(s *state.State, now time.Time) *Cluster {
	c := &Cluster{Named: map[string]*Machine{}, Clock: ClockAt(now), usage: map[string]Usage{}, pdbs: indexPDBs(s.PDBs.Value)}
	c.KnowsPods = s.Pods.Err == nil
	pools, byProviderID := map[string]*karpv1.NodePool{}, map[string]*Machine{}
	for _, pool := range s.Pools.Value {
		pools[pool.Name] = pool.NodePool
	}
	for _, claim := range s.Claims.Value {
		m := &Machine{Claim: claim}
		c.Machines, c.Named[claim.Name] = append(c.Machines, m), m
		if claim.Status.ProviderID == "" {
			c.Unlaunched = append(c.Unlaunched, claim.Name)
		} else {
			byProviderID[claim.Status.ProviderID] = m
		}
	}
	for _, node := range s.Nodes.Value {
		m := byProviderID[node.Spec.ProviderID]
		if m == nil || m.Node != nil {
			m = &Machine{}
			c.Machines = append(c.Machines, m)
		}
		c.Named[node.Name], m.Node, m.Pods = m, node, s.Pods.Value.ByNode[node.Name]
		m.Workload = lists.Filter(m.Pods, podutil.IsReschedulable)
	}
	for _, m := range c.Machines {
		m.Pool = pools[m.PoolName()]
		c.usage[m.PoolName()] = c.usage[m.PoolName()].with(m)
		c.LastDisruption = Latest(c.LastDisruption, m.Disrupted())
	}
	return c
}

// Latest returns the last of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// ClockAt returns a clock that stands still.
func ClockAt(now time.Time) clock.Clock { return stopped.NewFakeClock(now) }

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
