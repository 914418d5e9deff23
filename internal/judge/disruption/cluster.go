// Package disruption follows Karpenter's rules for removing a node: what a NodePool's budgets allow, and what
// PodDisruptionBudgets and do-not-disrupt do to it. doctor applies them to the present, and a preview to a change.
package disruption

import (
	"slices"
	"time"

	"k8s.io/utils/clock"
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

	usage map[string]Usage         // by pool
	pdbs  map[string][]selectorPDB // by namespace
}

// NewCluster joins what a State has. The parts that are unknown count as empty, so look at their errors first.
func NewCluster(s *state.State, now time.Time) *Cluster {
	c := &Cluster{Named: map[string]*Machine{}, Clock: ClockAt(now), usage: map[string]Usage{}, pdbs: byNamespace(s.PDBs.Value)}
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
func ClockAt(now time.Time) clock.Clock { return stoppedClock{now: now} }

type stoppedClock struct {
	clock.RealClock
	now time.Time
}

func (c stoppedClock) Now() time.Time                  { return c.now }
func (c stoppedClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }
