package impact

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A refusal is why a pool would launch no node for a pod. The zero refusal says that it would.
type refusal struct {
	cause  Cause
	reason string
	// unsure is set if that depends on what is not known.
	unsure bool
}

// A demand is all that decides which pools can take a running pod. Pods with the same one are judged once.
type demand struct {
	needs *placement.Needs
	size  placement.Size
	// home is the pod's present pool, whose reason for refusing it is the one to give.
	home *pool
}

// An outlook is what the pools answer to a demand, before and after the change.
type outlook struct{ before, after refusal }

// findStranded adds the running pods that no pool could take after the change. It leaves out those that no pool
// can take today either, unless their node is to go.
func (r *Report) findStranded(s *state.State, cluster *disruption.Cluster, pools []*pool) {
	reader, outlooks := placement.NewReader(s.Volumes.Value), map[demand]outlook{}
	spare := spareRoomOf(cluster, pools, len(s.Neighbors.Value.Autoscalers) > 0)
	stranded, doubts := map[string]Stranded{}, map[string][]string{}
	doubt := func(pod *corev1.Pod, why string) { doubts[why] = append(doubts[why], workloadOf(pod)) }
	for _, p := range pools {
		for _, n := range p.nodes {
			var stuckBefore, stuckAfter bool
			for _, pod := range n.Workload {
				needs, _ := reader.NeedsOf(pod) // a volume that it leaves out can only strand more
				d := demand{needs, placement.SizeOf(pod, n.Claim), p}
				o, known := outlooks[d]
				if !known {
					o = outlook{d.ask(pools, func(p *pool) *version { return p.before }), d.ask(pools, func(p *pool) *version { return p.after })}
					outlooks[d] = o
				}
				stuckBefore, stuckAfter = stuckBefore || o.before.cause != "", stuckAfter || o.after.cause != ""
				switch {
				case o.after.cause == "" && len(pod.Spec.Volumes) > 0 && s.Volumes.Err != nil && p.affectsPods():
					doubt(pod, fmt.Sprintf("the volumes were not read (%v)", s.Volumes.Err))
				case o.after.cause == "", o.before.cause != "" && !n.goes():
				case o.after.unsure:
					doubt(pod, o.after.reason)
				case spare.place(pod, needs, n.goes()):
					doubt(pod, "no pool could launch a node for it, but other nodes have room for now")
				default:
					next := Stranded{Workload: workloadOf(pod), Pool: p.name, Cause: o.after.cause, Reason: o.after.reason, Outcome: outcome(n, needs)}
					key := next.Workload + "\x00" + next.Pool + "\x00" + next.Reason + next.Outcome
					next.Pods = append(stranded[key].Pods, pod.Name)
					stranded[key] = next
				}
			}
			if n.fate == StillDrifted && stuckBefore && !stuckAfter && !n.Static() {
				n.fate, n.reason = Released, "the change gives the pods of drifted nodes a pool to go to"
			}
		}
	}
	r.Stranded, r.PodsKnown = sortedValues(stranded), r.PodsKnown && len(doubts) == 0
	for _, why := range kube.SortedKeys(doubts) {
		r.unknown("whether %s would get a node: %s", display.Series(lists.Set(doubts[why])), why)
	}
}

// outcome says what becomes of a stranded pod. Karpenter replaces a node of a dynamic pool only once its pods have somewhere
// to go, but it does not count a volume's need for that very node.
func outcome(n *node, needs *placement.Needs) string {
	switch {
	case !n.goes() && n.fate != StillDrifted:
		return "running until the node is lost, and then Pending"
	case n.fate == Deleted || n.Static() || needs.LocalVolume:
		return "evicted, and then Pending"
	}
	return "the drifted node cannot be replaced"
}

// ask returns the zero refusal if any pool, on one side of the change, could take the pod.
// If none could, it returns one that is unsure, or else that of the pod's own pool, or else the nearest.
func (d demand) ask(pools []*pool, side func(*pool) *version) refusal {
	switch {
	case d.needs.LocalVolume:
		return refusal{cause: Volume, reason: "its volume is on that one node"}
	case d.needs.NamesNode:
		return refusal{cause: Label, reason: "it asks for that one node by name"}
	}
	best, bestRank := refusal{cause: NoPool, reason: "NodePool " + d.home.name + " is removed, and there is no other"}, -1
	for _, p := range pools {
		if side(p) == nil && p.unreadable == nil {
			continue
		}
		found := p.refusal(side(p), d)
		if found.cause == "" {
			return found
		}
		rank := slices.Index([]Cause{NoPool, Label, Zone, Taint, Volume, InstanceType, Limit}, found.cause)
		if found.reason = "NodePool " + p.name + ": " + found.reason; found.unsure {
			rank += 20
		} else if p == d.home {
			rank += 10
		}
		if rank > bestRank {
			best, bestRank = found, rank
		}
	}
	if side(d.home) == nil && bestRank >= 0 && !best.unsure {
		best.cause, best.reason = NoPool, "NodePool "+d.home.name+" is removed, and the nearest is "+best.reason
	}
	return best
}

// refusal says why one version of the pool would launch no node for a pod.
func (p *pool) refusal(v *version, d demand) refusal {
	switch {
	case p.unreadable != nil && v == p.after:
		return refusal{NoPool, "its new spec cannot be read", true}
	case v.class == nil:
		return refusal{cause: NoPool, reason: "its EC2NodeClass does not exist"}
	case v.Spec.Replicas != nil && *v.Spec.Replicas == 0:
		return refusal{cause: Limit, reason: "it is static, with no replicas"}
	}
	if m := v.offer.Mismatch(d.needs); m != nil {
		return refusal{cause: causeOfMismatch(m), reason: m.String()}
	}
	tooSmall, sure := v.offer.TooSmall(d.needs, d.size)
	if tooSmall != "" && sure {
		return refusal{cause: InstanceType, reason: tooSmall}
	}
	// A static pool keeps the nodes that it has, and so has room for their pods whatever its limit.
	if passed := p.limitsReached(v, 1); passed != "" && v.Spec.Replicas == nil {
		return refusal{cause: Limit, reason: "its limit leaves no room for a new node, since it uses " + passed}
	}
	if tooSmall != "" {
		return refusal{InstanceType, tooSmall, true}
	}
	return refusal{}
}

func causeOfMismatch(m *placement.Mismatch) Cause {
	switch {
	case m.Volume != "":
		return Volume
	case m.Label == corev1.LabelTopologyZone:
		return Zone
	case m.Label == corev1.LabelInstanceTypeStable:
		return InstanceType
	case m.Label != "":
		return Label
	}
	return Taint
}
