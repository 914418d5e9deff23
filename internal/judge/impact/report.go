package impact

import (
	"fmt"
	"slices"
)

// A Report is what a change does to a cluster. A count of zero means something only where the report knows.
type Report struct {
	// NodesKnown is false if the pools or nodes could not be read, and PodsKnown if it cannot be told which pods are stranded.
	NodesKnown bool `json:"nodesKnown"`
	PodsKnown  bool `json:"podsKnown"`
	// Pools has each pool that the cluster has before or after the change.
	Pools    []Pool     `json:"pools"`
	Stranded []Stranded `json:"stranded"`
	// Going counts the nodes that are being deleted already, or whose pool has been. No change brings one back, so Pools leaves them out.
	Going int `json:"going,omitempty"`
	// Unknown has each question that could not be answered, and why.
	Unknown []string `json:"unknown,omitempty"`
	// Notes say what the change is meant to do and does not.
	Notes []Note `json:"notes,omitempty"`
}

// A Note is something for the user to do, with its command.
type Note struct {
	Text    string `json:"text"`
	Command string `json:"command"`
}

// A Pool is what happens to the nodes of one NodePool.
type Pool struct {
	Name string `json:"name"`
	// Nodes counts its NodeClaims that are not being deleted already.
	Nodes   int  `json:"nodes"`
	Removed bool `json:"removed,omitempty"`
	// Claims leaves out those that have not drifted and will not.
	Claims []Claim `json:"nodeClaims,omitempty"`
	// Surplus counts the nodes that a static pool loses with its replicas. Karpenter chooses which.
	Surplus int `json:"surplus,omitempty"`
	// Pace says how fast the nodes go.
	Pace  string `json:"pace,omitempty"`
	Holds []Hold `json:"holds,omitempty"`
}

// A Claim is what happens to one NodeClaim.
type Claim struct {
	Name   string `json:"name"`
	Node   string `json:"node,omitempty"`
	Fate   Fate   `json:"fate"`
	Reason string `json:"reason"`
	// RestartWith is set if the node is replaced only because the caller restarts it. It is the hash that the class must have by then.
	RestartWith string `json:"-"`
}

// A Fate is what a change means for a node.
type Fate string

// The fates.
const (
	Deleted Fate = "deleted"
	// Replaced is a node that the change makes drift.
	Replaced Fate = "replaced"
	// Released is a node that has drifted already, and that Karpenter can replace only after the change.
	Released Fate = "released"
	// MayBeReplaced is a node of which it cannot be known whether the change makes it drift.
	MayBeReplaced Fate = "may-be-replaced"
	// StillDrifted is a node that is due to be replaced with or without the change.
	StillDrifted Fate = "still-drifted"
	// Restored is a node that has drifted, and matches its pool and class again after the change.
	Restored Fate = "restored"
)

// A Hold is a workload whose pods may not be evicted, as things stand, from nodes that are to go.
type Hold struct {
	// Workload is empty if the nodes themselves are marked do-not-disrupt.
	Workload string `json:"workload,omitempty"`
	// By is "do-not-disrupt", or names the PodDisruptionBudgets.
	By    string   `json:"by"`
	Nodes []string `json:"nodes"`
	// KilledAfter is the nodes' terminationGracePeriod. If it is set, the pods do not keep their nodes, and are killed.
	KilledAfter string `json:"killedAfter,omitempty"`
}

// Stranded is the running pods of one workload that no pool could take after the change.
type Stranded struct {
	Workload string `json:"workload"`
	// Pool is the one that they run in.
	Pool  string   `json:"pool"`
	Pods  []string `json:"pods"`
	Cause Cause    `json:"cause"`
	// Reason is that of the pool which comes nearest to taking them, and Outcome says what becomes of them.
	Reason  string `json:"reason"`
	Outcome string `json:"outcome"`
}

// A Cause is what keeps a pool from taking a pod.
type Cause string

// The causes.
const (
	NoPool       Cause = "no-pool"
	Taint        Cause = "taint"
	Label        Cause = "label"
	Zone         Cause = "zone"
	Volume       Cause = "volume"
	InstanceType Cause = "instance-type"
	Limit        Cause = "limit"
)

// Count returns how many nodes have one of some fates.
func (r *Report) Count(fates ...Fate) (n int) {
	for _, pool := range r.Pools {
		n += pool.Count(fates...)
	}
	return n
}

// Count returns how many of the pool's nodes have one of some fates.
func (p Pool) Count(fates ...Fate) (n int) {
	if slices.Contains(fates, Deleted) {
		n = p.Surplus
	}
	for _, claim := range p.Claims {
		if slices.Contains(fates, claim.Fate) {
			n++
		}
	}
	return n
}

// StrandsPods reports whether some running pod surely has no pool after the change.
func (r *Report) StrandsPods() bool { return len(r.Stranded) > 0 }

// Empty reports whether the change is known to do nothing to any node or pod.
func (r *Report) Empty() bool {
	return len(r.Unknown)+len(r.Notes)+len(r.Stranded)+r.Count(Deleted, Replaced, Released, MayBeReplaced, Restored) == 0
}

func (r *Report) unknown(format string, args ...any) {
	r.Unknown = append(r.Unknown, fmt.Sprintf(format, args...))
}
