package lab

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// RegisterNode creates the Ready Node that a claim's kubelet would, and waits until Karpenter has initialised it.
// The node is empty, so Karpenter will soon consolidate it unless something holds it.
func (l *Lab) RegisterNode(claim *karpv1.NodeClaim) *corev1.Node {
	l.t.Helper()
	ctx, nodes, name := context.Background(), l.kube().CoreV1().Nodes(), InstanceID(claim)
	now := metav1.Now()
	node, err := nodes.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Spec:       corev1.NodeSpec{ProviderID: claim.Status.ProviderID, Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}},
		Status: corev1.NodeStatus{
			Capacity:    claim.Status.Capacity,
			Allocatable: claim.Status.Allocatable,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
			}},
		},
	}, metav1.CreateOptions{})
	l.check(err)

	Eventually(l.t, "Karpenter to initialise node "+name, func() error {
		node, err = nodes.Get(ctx, name, metav1.GetOptions{})
		l.check(err)
		if node.Labels[karpv1.NodeInitializedLabelKey] != "true" {
			return errors.New("it lacks the label " + karpv1.NodeInitializedLabelKey)
		}
		return nil
	})
	return node
}
