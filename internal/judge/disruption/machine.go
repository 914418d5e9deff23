package disruption

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Machine is a NodeClaim and its Node. Either may be nil.
type Machine struct {
	Claim *karpv1.NodeClaim
	Node  *corev1.Node
	// Pool is nil if the cluster lacks the machine's NodePool, or if it never had one.
	Pool *karpv1.NodePool
	Pods []*corev1.Pod
	// Workload has the pods that Karpenter would have to find another node for.
	Workload []*corev1.Pod
}

// PoolName is empty for a node that Karpenter did not launch.
func (m *Machine) PoolName() string {
	if m.Claim != nil {
		return m.Claim.Labels[karpv1.NodePoolLabelKey]
	}
	return m.Node.Labels[karpv1.NodePoolLabelKey]
}

// Managed reports whether Karpenter launched the machine.
func (m *Machine) Managed() bool { return m.Claim != nil || m.PoolName() != "" }

// Static reports whether the machine's pool keeps a fixed number of nodes, and so never consolidates.
func (m *Machine) Static() bool { return m.Pool != nil && m.Pool.Spec.Replicas != nil }

// InstanceID is empty until the instance is launched.
func (m *Machine) InstanceID() string {
	if m.Claim != nil {
		return state.LastSegment(m.Claim.Status.ProviderID)
	}
	return state.LastSegment(m.Node.Spec.ProviderID)
}

// Condition returns one of the NodeClaim's, or else a zero one. Karpenter's own accessor would write to the claim.
func (m *Machine) Condition(name string) metav1.Condition {
	if m.Claim == nil {
		return metav1.Condition{}
	}
	return metav1.Condition(lists.First(m.Claim.Status.Conditions, func(c status.Condition) bool { return c.Type == name }))
}

// Is reports whether a condition of the NodeClaim is true.
func (m *Machine) Is(name string) bool { return m.Condition(name).Status == metav1.ConditionTrue }

// Became returns when a condition turned true, or the zero time if it is not true.
func (m *Machine) Became(name string) time.Time {
	if !m.Is(name) {
		return time.Time{}
	}
	return m.Condition(name).LastTransitionTime.Time
}

// Initialized reports whether Karpenter has seen the Node finish starting.
func (m *Machine) Initialized() bool {
	return m.Node != nil && m.Node.Labels[karpv1.NodeInitializedLabelKey] == "true"
}

// Ready reports whether the Node is Ready, and since when it has or has not been.
func (m *Machine) Ready() (bool, time.Time) {
	if m.Node == nil {
		return false, time.Time{}
	}
	ready := lists.First(m.Node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	return ready.Status == corev1.ConditionTrue, ready.LastTransitionTime.Time
}

// DoNotDisrupt reports whether the Node itself has the annotation, which no terminationGracePeriod overrides.
func (m *Machine) DoNotDisrupt() bool {
	return m.Node != nil && m.Node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true"
}

// Deleted returns when the deletion of the NodeClaim or the Node was asked for, or the zero time.
func (m *Machine) Deleted() time.Time {
	if m.Claim != nil && m.Claim.DeletionTimestamp != nil {
		return m.Claim.DeletionTimestamp.Time
	}
	if m.Node != nil && m.Node.DeletionTimestamp != nil {
		return m.Node.DeletionTimestamp.Time
	}
	return time.Time{}
}

// Disrupted returns when Karpenter chose the machine for removal or a reboot, or the zero time.
func (m *Machine) Disrupted() time.Time {
	if m.Claim == nil {
		return time.Time{}
	}
	return Latest(m.Deleted(), m.Became(karpv1.ConditionTypeDisruptionReason), m.Became(karpv1.ConditionTypeRebooting))
}

// GracePeriod returns the terminationGracePeriod that the machine was launched with, whatever its pool says now.
// With one, drift does not wait for the machine's pods, and those that are not evicted in that time are killed.
func (m *Machine) GracePeriod() (_ time.Duration, has bool) {
	if m.Claim == nil || m.Claim.Spec.TerminationGracePeriod == nil {
		return 0, false
	}
	return m.Claim.Spec.TerminationGracePeriod.Duration, true
}

// Deadline returns when Karpenter stops waiting for the drain. It is zero if no drain has begun, or if it has no end.
func (m *Machine) Deadline() time.Time {
	if m.Claim == nil || m.Deleted().IsZero() {
		return time.Time{}
	}
	if deadline, err := time.Parse(time.RFC3339, m.Claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]); err == nil {
		return deadline
	}
	if grace, has := m.GracePeriod(); has {
		return m.Deleted().Add(grace)
	}
	return time.Time{}
}

// QuietSince returns when a pod other than a DaemonSet's last came or went. The machine must have a NodeClaim.
func (m *Machine) QuietSince() time.Time {
	if last := m.Claim.Status.LastPodEventTime; !last.IsZero() {
		return last.Time
	}
	if m.Is(karpv1.ConditionTypeInitialized) {
		return m.Became(karpv1.ConditionTypeInitialized)
	}
	return m.Claim.CreationTimestamp.Time
}
