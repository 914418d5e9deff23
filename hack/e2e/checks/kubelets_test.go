//go:build e2e

package checks_test

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// bootTime is long enough that a pod which had to wait for a node is older than that node.
const bootTime = 4 * time.Second

// startKubelets does in the background what kubelets would: it registers Karpenter's nodes, and starts and ends pods.
// What fails is tried again in the next round.
func startKubelets(t *testing.T, l *lab.Lab) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			registerClaims(ctx, l)
			runPods(ctx, l)
		}, 500*time.Millisecond)
	})
}

func registerClaims(ctx context.Context, l *lab.Lab) {
	var claims karpv1.NodeClaimList
	list, err := l.Dynamic.Resource(lab.NodeClaims).List(ctx, metav1.ListOptions{})
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &claims) != nil {
		return
	}
	for _, claim := range claims.Items {
		if claim.Status.ProviderID != "" && claim.Status.NodeName == "" && claim.DeletionTimestamp == nil && time.Since(claim.CreationTimestamp.Time) > bootTime {
			node := readyNode(lab.InstanceID(&claim), claim.Status.ProviderID, claim.Status.Allocatable)
			node.Spec.Taints = []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}
			_, _ = l.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		}
	}
}

func runPods(ctx context.Context, l *lab.Lab) {
	pods, err := l.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		if client := l.Kube.CoreV1().Pods(pod.Namespace); pod.DeletionTimestamp != nil {
			_ = client.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		} else if pod.Status.Phase == corev1.PodPending {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
			_, _ = client.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
		}
	}
}

func readyNode(name, providerID string, room corev1.ResourceList) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"}, Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()},
		}},
	}
}

// registerGroup makes a Node for each instance of an ASG.
func registerGroup(t *testing.T, l *lab.Lab, group string) {
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("110")}
	for _, instance := range instances(t, l, group) {
		id, zone := *instance.InstanceId, *instance.Placement.AvailabilityZone
		node := readyNode(id, "aws:///"+zone+"/"+id, room)
		node.Labels["kops.k8s.io/instancegroup"], node.Labels[corev1.LabelTopologyZone] = group, zone
		if role := "node-role.kubernetes.io/" + group; group == "control-plane" {
			node.Labels[role], node.Spec.Taints = "", []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}
		}
		_, err := l.Kube.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		check(t, err)
	}
}
