package doctor

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A nodeIndex is the State's nodes, joined and indexed once, so that no check searches a list for each node.
type nodeIndex struct {
	machines []*machine
	// machineByName has each under the name of its claim, and of its Node.
	machineByName map[string]*machine
	poolByName    map[string]*karpv1.NodePool
	usage         map[string]*usage // by pool
	pdbs          pdbIndex
	// unlaunched names the claims that have no instance yet, for which Karpenter suspends all disruption.
	unlaunched []string
	// lastDisruption is when Karpenter last began to remove a node that is still there.
	lastDisruption time.Time
}

// A machine is a NodeClaim and its Node. Either may be nil.
type machine struct {
	claim *karpv1.NodeClaim
	node  *corev1.Node
	pods  []*corev1.Pod
	// workload has the pods that Karpenter would have to find another node for.
	workload []*corev1.Pod
}

func newNodeIndex(s *state.State) *nodeIndex {
	f := &nodeIndex{machineByName: map[string]*machine{}, poolByName: map[string]*karpv1.NodePool{}, usage: map[string]*usage{}, pdbs: indexPDBs(s.PDBs.Value)}
	for _, pool := range s.Pools.Value {
		f.poolByName[pool.Name] = pool.NodePool
	}
	byProviderID := map[string]*machine{}
	for _, claim := range s.Claims.Value {
		m := &machine{claim: claim}
		f.machines, f.machineByName[claim.Name] = append(f.machines, m), m
		if claim.Status.ProviderID == "" {
			f.unlaunched = append(f.unlaunched, claim.Name)
		} else {
			byProviderID[claim.Status.ProviderID] = m
		}
	}
	for _, node := range s.Nodes.Value {
		m := byProviderID[node.Spec.ProviderID]
		if m == nil || m.node != nil {
			m = &machine{}
			f.machines = append(f.machines, m)
		}
		f.machineByName[node.Name] = m
		m.node, m.pods = node, s.Pods.Value.ByNode[node.Name]
		m.workload = filter(m.pods, podutil.IsReschedulable)
	}
	for _, m := range f.machines {
		f.countUsage(m)
		f.lastDisruption = latest(f.lastDisruption, m.disrupted())
	}
	return f
}

func (m *machine) object() Object {
	if m.node != nil {
		return objectOf("Node", m.node)
	}
	return objectOf("NodeClaim", m.claim)
}

func (m *machine) poolName() string {
	if m.claim != nil {
		return m.claim.Labels[karpv1.NodePoolLabelKey]
	}
	return m.node.Labels[karpv1.NodePoolLabelKey]
}

func (m *machine) instanceID() string {
	if m.claim != nil {
		return state.LastSegment(m.claim.Status.ProviderID)
	}
	return state.LastSegment(m.node.Spec.ProviderID)
}

// condition returns one of the claim's, or else a zero one. Karpenter's own accessor would write to the claim.
func (m *machine) condition(name string) metav1.Condition {
	if m.claim != nil {
		for _, condition := range m.claim.Status.Conditions {
			if condition.Type == name {
				return metav1.Condition(condition)
			}
		}
	}
	return metav1.Condition{}
}

func (m *machine) is(name string) bool { return m.condition(name).Status == metav1.ConditionTrue }

// became returns when a condition turned true, or the zero time if it is not.
func (m *machine) became(name string) time.Time {
	if !m.is(name) {
		return time.Time{}
	}
	return m.condition(name).LastTransitionTime.Time
}

func (m *machine) initialized() bool {
	return m.node != nil && m.node.Labels[karpv1.NodeInitializedLabelKey] == "true"
}

// ready reports whether the Node is Ready, and since when it has or has not been.
func (m *machine) ready() (bool, time.Time) {
	if m.node != nil {
		for _, condition := range m.node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				return condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
			}
		}
	}
	return false, time.Time{}
}

// deleted returns when the deletion of the claim or the Node was asked for, or the zero time.
func (m *machine) deleted() time.Time {
	if m.claim != nil && m.claim.DeletionTimestamp != nil {
		return m.claim.DeletionTimestamp.Time
	}
	if m.node != nil && m.node.DeletionTimestamp != nil {
		return m.node.DeletionTimestamp.Time
	}
	return time.Time{}
}

// disrupted returns when Karpenter chose the machine for removal or a reboot, or the zero time.
func (m *machine) disrupted() time.Time {
	if m.claim == nil {
		return time.Time{}
	}
	return latest(m.deleted(), m.became(karpv1.ConditionTypeDisruptionReason), m.became(karpv1.ConditionTypeRebooting))
}

// quietSince is when a pod other than a DaemonSet's last came or went.
func (m *machine) quietSince() time.Time {
	if last := m.claim.Status.LastPodEventTime; !last.IsZero() {
		return last.Time
	}
	if m.is(karpv1.ConditionTypeInitialized) {
		return m.became(karpv1.ConditionTypeInitialized)
	}
	return m.claim.CreationTimestamp.Time
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
