package pods

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/placement"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A candidate is a pool that the cluster has or should have.
type candidate struct {
	state.Pool
	// missing is set if the cluster lacks it. Its offer is then nil if nothing says what it would be.
	missing bool
	offer   *placement.Offer
	// starting has its claims that are not yet working nodes, the newest first.
	starting []startingClaim
}

func findCandidates(s *state.State, cluster *disruption.Cluster) []*candidate {
	var found []*candidate
	for _, pool := range s.Pools.Value {
		class, _ := s.Class(pool.Class()) // without one, its zones are not known
		found = append(found, &candidate{Pool: pool, offer: placement.OfferOf(pool.NodePool, placement.Zones(class.Subnets)), starting: startingIn(cluster, pool.Name)})
	}
	for _, object := range s.MissingPools() {
		pool := &candidate{Pool: state.Pool{NodePool: &karpv1.NodePool{}, Raw: object}, missing: true}
		if kube.Convert(object.Object, pool.NodePool) == nil && object.Object["spec"] != nil {
			pool.offer = placement.OfferOf(pool.NodePool, nil)
		}
		pool.Name = object.GetName()
		found = append(found, pool)
	}
	return found
}

// A match is how the pools answer the pods that have the same needs.
type match struct {
	*placement.Needs
	matching   []*candidate
	mismatches []obstacle
	// otherReason is set if such a pod is not meant for Karpenter's nodes.
	otherReason string
}

const forOtherNodes = "it selects nodes that Karpenter does not manage"

// matchOf returns nil for a pod that Karpenter is not to place, with the reason, and for one whose volumes could not be read.
func (w *waitingRoom) matchOf(pod *corev1.Pod) (_ *match, otherReason string) {
	needs, unmountable := w.reader.NeedsOf(pod)
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return nil, "a scheduling gate holds it"
	case podutil.IsOwnedByDaemonSet(pod), podutil.IsOwnedByNode(pod):
		return nil, "it is a DaemonSet's or a static pod, and belongs on one node"
	case podutil.IsPreempting(pod):
		return nil, "the scheduler is making room for it on a node"
	case !podutil.IsProvisionable(pod):
		return nil, "the scheduler has not found it unschedulable"
	case len(pod.Spec.Volumes) > 0 && w.state.Volumes.Err != nil:
		return nil, ""
	case unmountable != nil:
		return nil, unmountable.Error()
	case needs.NamesNode:
		return nil, "it asks for a node by name"
	case needs.LocalVolume:
		return nil, "its volume is on one node"
	case needs.ShunsKarpenter():
		return nil, forOtherNodes
	}
	if w.matches[needs] == nil {
		w.matches[needs] = w.newMatch(needs)
	}
	if m := w.matches[needs]; m.otherReason == "" {
		return m, ""
	}
	return nil, forOtherNodes
}

// newMatch parts the pools into those that could take a pod, and the rest with their reasons.
func (w *waitingRoom) newMatch(needs *placement.Needs) *match {
	m, selectsAPool := &match{Needs: needs}, false
	for _, pool := range w.candidates {
		if pool.offer == nil {
			m.mismatches = append(m.mismatches, missingPool(w.pass, w.state, pool, "It may be the one for such a pod."))
		} else if mismatch := pool.offer.Mismatch(needs); mismatch != nil {
			m.mismatches, selectsAPool = append(m.mismatches, obstacleOf(pool.Name, mismatch)), selectsAPool || mismatch.Selector == ""
		} else {
			m.matching = append(m.matching, pool)
		}
	}
	// A pool that only a taint keeps the pod from comes before those that the pod does not select.
	slices.SortStableFunc(m.mismatches, func(a, b obstacle) int { return cmp.Or(nearest(a, b), len(b.fixes)-len(a.fixes)) })
	if len(m.matching) > 0 {
		return m
	}
	// The cluster may have autoscaling groups beside Karpenter's pools.
	switch i := slices.IndexFunc(w.cluster.Machines, func(other *disruption.Machine) bool { return !other.Managed() && needs.Selects(other.Node) }); {
	case i < 0:
	case !selectsAPool && lists.All(needs.Selector, asksForOwnLabel):
		m.otherReason = forOtherNodes
	case len(m.mismatches) > 0:
		m.mismatches[0].lasting = m.mismatches[0].code == noPool
		m.mismatches[0].evidence = []string{"Such a pod may also go to nodes that Karpenter does not manage, like " + w.cluster.Machines[i].Node.Name + ", if one gets room."}
	}
	return m
}

// asksForOwnLabel reports whether a selector needs a label that not every node has, such as a group's name or role.
func asksForOwnLabel(selector scheduling.Requirements) bool {
	for key, requirement := range selector {
		if !karpv1.WellKnownLabels.Has(key) && !kube.AllowsAbsence(requirement) {
			return true
		}
	}
	return false
}

// obstacleOf gives a pool's mismatch its code and its fixes.
func obstacleOf(pool string, m *placement.Mismatch) obstacle {
	o := obstacle{code: noPoolMatches, cause: "no pool matches", why: fmt.Sprintf("NodePool %s: %s.", pool, m), lasting: true}
	if m.Volume != "" {
		o.code, o.pool, o.cause = volumeZone, pool, "no pool launches where the volume is"
		o.fixes = []check.Fix{
			{Text: "Let a pool launch there: add a subnet in that zone to its InstanceGroup, and allow the zone in the pool's requirements and the pod's selector."},
			{Text: "Or move the data, by restoring a snapshot in a zone that the pool has. An EBS volume cannot leave its zone."},
		}
		return o
	}
	if m.Selector == "" {
		tolerations := lists.Map(m.Taints, func(taint corev1.Taint) corev1.Toleration {
			return corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
		})
		o.fixes = []check.Fix{{Text: fmt.Sprintf("If the pod is meant for NodePool %s, add to its tolerations: %s", pool, jsondoc.Line(tolerations))}}
	}
	o.fixes = append(o.fixes, check.Fix{Text: "Have the pod select another pool, or make one that suits it. " +
		"Karpenter knows only the labels in a pool's template and requirements, not those that a node gets later."})
	return o
}
