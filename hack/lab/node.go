package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// A Node is a machine that has joined the cluster, with its Node as Karpenter initialised it.
type Node struct {
	*corev1.Node
	*Machine
}

// SetUpNode takes the instance of a launched claim as far as the lab can. Stock nodeup sets it up against stock
// kops-controller, its Node is registered from what nodeup wrote, kops-controller labels it, and Karpenter initialises it.
//
// It can be called any number of times in a lab, one call at a time, and leaves nothing running.
// The node is empty, so Karpenter will soon consolidate it unless something holds it.
func (l *Lab) SetUpNode(claim *karpv1.NodeClaim) Node {
	l.t.Helper()
	var node Node
	l.withKopsController(claim, func(services *instanceServices, controller string) {
		machine, err := l.runNodeup(claim, services, controller)
		l.check(err)
		kubelet, name := machine.kubeletClient()
		ctx, nodes := context.Background(), kubelet.CoreV1().Nodes()
		_, err = nodes.Create(ctx, machine.node(name, claim.Status.Capacity), metav1.CreateOptions{})
		l.check(err)
		l.waitForKopsLabels(name, InstanceID(claim))

		ready, err := json.Marshal(map[string]any{"status": map[string]any{"conditions": readyConditions()}})
		l.check(err)
		_, err = nodes.PatchStatus(ctx, name, ready)
		l.check(err)
		node = Node{l.waitUntilInitialised(name), machine}
	})
	return node
}

// RegisterNode is a short cut for a test to which booting is of no interest. It makes up a Ready Node
// from a claim, and waits until Karpenter has initialised it.
// The node is empty, so Karpenter will soon consolidate it unless something holds it.
func (l *Lab) RegisterNode(claim *karpv1.NodeClaim) *corev1.Node {
	l.t.Helper()
	name := InstanceID(claim)
	node := ReadyNode(name, claim.Status.ProviderID, claim.Status.Allocatable)
	node.Status.Capacity, node.Spec.Taints = claim.Status.Capacity, []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}
	_, err := l.kube().CoreV1().Nodes().Create(context.Background(), node, metav1.CreateOptions{})
	l.check(err)
	return l.waitUntilInitialised(name)
}

func readyConditions() []corev1.NodeCondition {
	now := metav1.Now()
	return []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
	}}
}

// waitForKopsLabels waits for the labels that kops-controller makes of the instance's tags.
func (l *Lab) waitForKopsLabels(name, instanceID string) {
	l.t.Helper()
	tags := l.Instance(instanceID).Tags
	l.waitForNode(name, Patience, "kops-controller to label", func(node *corev1.Node) error {
		for _, tag := range tags {
			key, isLabel := strings.CutPrefix(*tag.Key, "k8s.io/cluster-autoscaler/node-template/label/")
			if _, labelled := node.Labels[key]; isLabel && !labelled {
				return fmt.Errorf("it lacks the label %s", key)
			}
		}
		return nil
	})
}

func (l *Lab) waitUntilInitialised(name string) *corev1.Node {
	l.t.Helper()
	return l.waitForNode(name, Patience, "Karpenter to initialise", initialised)
}

func initialised(node *corev1.Node) error {
	if node.Labels[karpv1.NodeInitializedLabelKey] != "true" {
		return errors.New("it lacks the label " + karpv1.NodeInitializedLabelKey)
	}
	return nil
}

func (l *Lab) waitForNode(name string, limit time.Duration, what string, check func(*corev1.Node) error) (node *corev1.Node) {
	l.t.Helper()
	Within(l.t, limit, what+" node "+name, func() (err error) {
		if node, err = l.Kube.CoreV1().Nodes().Get(context.Background(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		return check(node)
	})
	return node
}
