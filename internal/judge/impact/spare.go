package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
)

// spareRoom is the nodes that outlast the change, to which the scheduler can move a pod with no help from Karpenter.
type spareRoom struct {
	nodes []spareNode
	// allowed has those of them that each kind of pod may run on.
	allowed map[*placement.Needs][]spareNode
}

type spareNode struct {
	*disruption.Machine
	free corev1.ResourceList
}

// spareRoomOf finds those nodes. With cluster-autoscaler, a node of an autoscaling group stands for an empty one like it.
func spareRoomOf(cluster *disruption.Cluster, pools []*pool, autoscaled bool) *spareRoom {
	leaving := map[*disruption.Machine]bool{}
	for _, p := range pools {
		for _, n := range p.nodes {
			leaving[n.Machine] = n.goes() || n.fate == StillDrifted
		}
	}
	room := &spareRoom{allowed: map[*placement.Needs][]spareNode{}}
	for _, m := range cluster.Machines {
		if ready, _ := m.Ready(); !ready || leaving[m] || !m.Deleted().IsZero() || m.Node.Spec.Unschedulable {
			continue
		}
		free := m.Node.Status.Allocatable.DeepCopy()
		for _, pod := range m.Pods {
			for name, amount := range placement.Requests(pod) {
				if left, has := free[name]; has && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && (m.Managed() || !autoscaled) {
					left.Sub(amount)
					free[name] = left
				}
			}
		}
		room.nodes = append(room.nodes, spareNode{m, free})
	}
	return room
}

// fits reports whether such a node has room for a pod. While the pod's own node stays, the question is who could
// replace that node, so the other nodes of Karpenter's do not count.
func (s *spareRoom) fits(pod *corev1.Pod, needs *placement.Needs, ownNodeGoes bool) bool {
	allowed, known := s.allowed[needs]
	if !known {
		for _, n := range s.nodes {
			if needs.Allows(n.Node) {
				allowed = append(allowed, n)
			}
		}
		s.allowed[needs] = allowed
	}
	return slices.ContainsFunc(allowed, func(n spareNode) bool {
		if n.Managed() && !ownNodeGoes {
			return false
		}
		for name, amount := range placement.Requests(pod) {
			if amount.Cmp(n.free[name]) > 0 {
				return false
			}
		}
		return true
	})
}
