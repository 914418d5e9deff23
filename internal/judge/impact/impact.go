// Package impact holds a change of NodePools and EC2NodeClasses against the live cluster. It says which nodes
// Karpenter will replace or delete, how fast, what stands in the way, and which running pods no pool could take afterwards.
// It is pure: it reads a State, at a time that the caller gives.
package impact

import (
	"cmp"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// A Change is what the cluster is about to get.
type Change struct {
	// Objects has every NodePool and EC2NodeClass of ours and of kops's as the cluster will have it, and may have
	// the controller's Deployment. One of ours or kops's that is live and not here is deleted. Those of others stay.
	Objects []*kube.Object
	// Before and After are the releases of Karpenter. Either is zero if it is not known.
	Before, After release.Karpenter
	// Selected has, by the name of a class, what those of its selector terms that change find in AWS.
	Selected map[string]cloud.Selection
	// GroupZones has the zones that each InstanceGroup will list.
	GroupZones map[string][]string
	// Doubts has, by the name of a pool, why its nodes may be replaced through something that Objects does not show.
	Doubts map[string]string
	// Untags says that a subnet loses the tag of a group that drops it. Terraform sees to that, and kops by itself does not.
	Untags bool
	// Restarts says that the caller restarts the nodes that a new hash version would let stay.
	Restarts bool

	// ongoing counts the nodes that have drifted already as replaced.
	ongoing bool
}

// Of says what a change does to the nodes and pods of a State.
func Of(s *state.State, change Change, now time.Time) *Report {
	r := &Report{}
	if err := cmp.Or(s.Pools.Err, s.Classes.Err, s.Claims.Err, s.Nodes.Err); err != nil {
		r.unknown("what happens to nodes and pods: %v", err)
		return r
	}
	r.NodesKnown, r.PodsKnown = true, true
	cluster := disruption.NewCluster(s, now)
	pools := poolsOf(s, change, cluster)
	for _, p := range pools {
		p.judgeNodes(s, cluster, change)
		r.PodsKnown = r.PodsKnown && (change.Doubts[p.name] == "" || len(p.nodes) == 0)
		if r.Notes = append(r.Notes, p.leftoverZones(change.GroupZones, s.Commands)...); p.unreadable != nil {
			r.PodsKnown = false
			r.unknown("what NodePool %s does after the change: %v", p.name, p.unreadable)
		}
	}
	if len(s.Claims.Value) > 0 && slices.ContainsFunc(pools, (*pool).affectsPods) {
		if s.Pods.Err != nil {
			r.PodsKnown = false
			r.unknown("which pods are stranded, hold a node or are killed: %v", s.Pods.Err)
		} else {
			r.findStranded(s, cluster, pools)
		}
	}
	r.Pools = lists.Map(pools, func(p *pool) Pool { return p.report(cluster) })
	r.addNodesWithoutPool(cluster)
	if s.PDBs.Err != nil && r.Count(Replaced, Released, Deleted) > 0 {
		r.unknown("which PodDisruptionBudgets hold a node: %v", s.PDBs.Err)
	}
	return r
}

// addNodesWithoutPool accounts for the NodeClaims that no pool judges. The garbage collector deletes those of a deleted pool,
// unless they were orphaned. Karpenter takes those up again if a pool of that name comes.
func (r *Report) addNodesWithoutPool(cluster *disruption.Cluster) {
	for _, m := range cluster.Machines {
		switch i := slices.IndexFunc(r.Pools, func(p Pool) bool { return p.Name == m.PoolName() }); {
		case m.Claim == nil:
		case !m.Deleted().IsZero(), m.Pool == nil && len(m.Claim.OwnerReferences) > 0:
			r.Going++
		case m.Pool == nil && i >= 0:
			orphan := Claim{Name: m.Claim.Name, Node: m.Claim.Status.NodeName, Fate: MayBeReplaced, Reason: "an earlier pool of this name has left it"}
			r.Pools[i].Nodes, r.Pools[i].Claims = r.Pools[i].Nodes+1, append(r.Pools[i].Claims, orphan)
		}
	}
}

// sortedValues returns a map's values in the order of their keys.
func sortedValues[V any](m map[string]V) []V {
	return lists.Map(kube.SortedKeys(m), func(key string) V { return m[key] })
}

// Ongoing says what happens to the nodes and pods with the pools and classes as they are. It counts a node
// from the moment that it no longer matches, which can be minutes before Karpenter marks it as drifted.
func Ongoing(s *state.State, now time.Time) *Report {
	live, _ := s.LiveObjects() // Of says what was not seen
	return Of(s, Change{Objects: lists.Filter(live, kube.IsPoolOrClass), ongoing: true}, now)
}
