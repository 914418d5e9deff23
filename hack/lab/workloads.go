package lab

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// StartScheduler runs the stock kube-scheduler.
func (l *Lab) StartScheduler() *Process {
	l.t.Helper()
	l.need(l.Kube != nil, "StartKubernetes")
	return l.Tool("kube-scheduler", "--kubeconfig="+l.Env["KUBECONFIG"], "--leader-elect=false", "--secure-port=0").Start()
}

// Kubelets says how StartKubelets imitates them.
type Kubelets struct {
	// BootTime is the age at which a NodeClaim gets its Node.
	BootTime time.Duration
	// Joins, if set, says whether a NodeClaim gets its Node at all.
	Joins func(*karpv1.NodeClaim) bool
	// Annotations are given to each Node.
	Annotations map[string]string
}

// StartKubelets does in the background what kubelets would: it registers Karpenter's nodes, and starts and ends pods.
// What fails is tried again in the next round.
func (l *Lab) StartKubelets(kubelets Kubelets) {
	l.t.Helper()
	l.need(l.Kube != nil, "StartKubernetes")
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l.t.Cleanup(func() {
		stop()
		running.Wait()
	})
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			l.registerClaims(ctx, kubelets)
			l.runPods(ctx)
		}, 500*time.Millisecond)
	})
}

func (l *Lab) registerClaims(ctx context.Context, kubelets Kubelets) {
	claims, _ := l.listClaims(ctx)
	for _, claim := range claims {
		if claim.Status.ProviderID != "" && claim.Status.NodeName == "" && claim.DeletionTimestamp == nil && time.Since(claim.CreationTimestamp.Time) > kubelets.BootTime &&
			(kubelets.Joins == nil || kubelets.Joins(&claim)) {
			node := ReadyNode(InstanceID(&claim), claim.Status.ProviderID, claim.Status.Allocatable)
			node.Annotations, node.Spec.Taints = kubelets.Annotations, []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}
			_, _ = l.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		}
	}
}

func (l *Lab) runPods(ctx context.Context) {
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

// ReadyNode returns a Node as a healthy kubelet reports it.
func ReadyNode(name, providerID string, room corev1.ResourceList) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"}, Conditions: readyConditions()},
	}
}
