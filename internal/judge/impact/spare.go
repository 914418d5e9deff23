package impact

import (
	corev1 "k8s.io/api/core/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
)

// spareRoom is the nodes that outlast the change, to which the scheduler can move a pod with no help from Karpenter.
type spareRoom struct {
	nodes []*spareNode
	// allowed has those of them that each kind of pod may run on.
	allowed map[*placement.Needs][]*spareNode
}

type spareNode struct {
	*disruption.Machine
	free corev1.ResourceList
	// multiplies is set if cluster-autoscaler can add more like it, so that its room never runs out.
	multiplies bool
}

// spareRoomOf finds those nodes. With cluster-autoscaler, a node of an autoscaling group stands for an empty one like it.
func spareRoomOf(cluster *disruption.Cluster, pools []*pool, autoscaled bool) *spareRoom {
	leaving := map[*disruption.Machine]bool{}
	for _, p := range pools {
		for _, n := range p.nodes {
			leaving[n.Machine] = n.goes() || n.fate == StillDrifted
		}
	}
	room := &spareRoom{allowed: map[*placement.Needs][]*spareNode{}}
	for _, m := range cluster.Machines {
		if ready, _ := m.Ready(); !ready || leaving[m] || !m.Deleted().IsZero() || m.Node.Spec.Unschedulable {
			continue
		}
		n := &spareNode{m, m.Node.Status.Allocatable, autoscaled && !m.Managed()}
		for _, pod := range m.Pods {
			n.take(pod)
		}
		room.nodes = append(room.nodes, n)
	}
	return room
}

func (n *spareNode) take(pod *corev1.Pod) {
	if !n.multiplies && !podutil.IsTerminal(pod) {
		n.free = resources.Subtract(n.free, placement.Requests(pod))
	}
}

// place gives a pod room on such a node, and reports whether there is any. While the pod's own node stays,
// the question is who could replace that node, so the other nodes of Karpenter's do not count.
func (s *spareRoom) place(pod *corev1.Pod, needs *placement.Needs, ownNodeGoes bool) bool {
	if _, known := s.allowed[needs]; !known {
		s.allowed[needs] = lists.Filter(s.nodes, func(n *spareNode) bool { return needs.Allows(n.Node) })
	}
	n, found := lists.Find(s.allowed[needs], func(n *spareNode) bool {
		return (ownNodeGoes || !n.Managed()) && resources.Fits(placement.Requests(pod), n.free)
	})
	if found {
		n.take(pod)
	}
	return found
}
