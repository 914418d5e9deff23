package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// Karpenter's resources, for Lab.Dynamic.
var (
	NodePools   = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
	NodeClaims  = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	NodeClasses = schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
)

// StartKarpenter runs the stock controller, release 1.15, with the environment and ServiceAccount of the live Deployment,
// and waits until it leads. To roll out a change to the Deployment, stop the process and start another.
func (l *Lab) StartKarpenter() *Process {
	l.t.Helper()
	return l.startKarpenter("karpenter")
}

// StartKarpenter113 is StartKarpenter with Karpenter 1.13, which kops 1.36 ships.
func (l *Lab) StartKarpenter113() *Process {
	l.t.Helper()
	return l.startKarpenter("karpenter-1.13")
}

func (l *Lab) startKarpenter(tool string) *Process {
	l.t.Helper()
	l.need(l.AWSEndpoint != "", "StartAWS")
	deployment, err := l.kube().AppsV1().Deployments(names.Namespace).Get(context.Background(), names.Controller, metav1.GetOptions{})
	l.check(err)
	pod := deployment.Spec.Template.Spec
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == names.ControllerContainer })
	if i < 0 {
		l.t.Fatalf("lab: Deployment %s has no container %q", names.Controller, names.ControllerContainer)
	}

	cmd := l.asContainer(l.Tool(tool), names.Namespace, pod, pod.Containers[i])
	delete(cmd.Env, "AWS_ROLE_ARN")
	delete(cmd.Env, "AWS_WEB_IDENTITY_TOKEN_FILE")
	ports := l.freePorts(2)
	cmd.Env["HEALTH_PROBE_PORT"], cmd.Env["METRICS_PORT"] = ports[0], ports[1]
	cmd.Env["LEADER_ELECTION_NAMESPACE"] = names.Namespace // A pod reads it from a mounted file.
	// moto has no pricing API.
	cmd.Env["ISOLATED_VPC"] = cmp.Or(l.Env["ISOLATED_VPC"], "true")

	// An earlier process may have left its lease, which this one would have to wait out.
	leases, lease := l.Kube.CoordinationV1().Leases(names.Namespace), cmp.Or(cmd.Env["LEADER_ELECTION_NAME"], "karpenter-leader-election")
	if err := leases.Delete(context.Background(), lease, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		l.check(err)
	}
	process := cmd.Start()
	process.waitFor(answers("http://" + loopback + ":" + ports[0] + "/readyz"))
	process.waitFor(func() error {
		_, err := leases.Get(context.Background(), lease, metav1.GetOptions{})
		return err
	})
	return process
}

// PendingPod creates a pod in the default namespace, marked as the scheduler marks one that fits nowhere.
func (l *Lab) PendingPod(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	l.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:      "main",
			Image:     "pause",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
		}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	pods := l.kube().CoreV1().Pods(pod.Namespace)
	pod, err := pods.Create(context.Background(), pod, metav1.CreateOptions{})
	l.check(err)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	pod, err = pods.UpdateStatus(context.Background(), pod, metav1.UpdateOptions{})
	l.check(err)
	return pod
}

// Launch has the running Karpenter launch one more instance, and returns its NodeClaim.
// The pod that asked for it is deleted, so that nothing is launched in its place later.
func (l *Lab) Launch(edits ...func(*corev1.Pod)) *karpv1.NodeClaim {
	l.t.Helper()
	known := map[string]bool{}
	for _, claim := range l.NodeClaims() {
		known[claim.Name] = true
	}
	l.Kubectl("label", "nodeclaims,nodes", "--all", "--overwrite", takenLabel+"=true").MustRun()
	pod := l.PendingPod("launch", slices.Insert(edits, 0, avoidTakenNodes)...)
	var launched *karpv1.NodeClaim
	Eventually(l.t, "Karpenter to launch an instance", func() error {
		for _, claim := range l.NodeClaims() {
			if !known[claim.Name] && claim.Status.ProviderID != "" {
				launched = &claim
				return nil
			}
		}
		return errors.New("no new NodeClaim has one")
	})
	l.check(l.Kube.CoreV1().Pods(pod.Namespace).Delete(context.Background(), pod.Name, metav1.DeleteOptions{}))
	return launched
}

// takenLabel marks the nodes, made or on their way, that have no room for Launch's pod.
const takenLabel = "lab.example.com/taken"

func avoidTakenNodes(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: takenLabel, Operator: corev1.NodeSelectorOpDoesNotExist}},
		}}},
	}}
}

// NodeClaims lists the NodeClaims.
func (l *Lab) NodeClaims() []karpv1.NodeClaim {
	l.t.Helper()
	l.need(l.Dynamic != nil, "StartKubernetes")
	claims, err := l.listClaims(context.Background())
	l.check(err)
	return claims
}

func (l *Lab) listClaims(ctx context.Context) ([]karpv1.NodeClaim, error) {
	list, err := l.Dynamic.Resource(NodeClaims).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var claims karpv1.NodeClaimList
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &claims)
	return claims.Items, err
}

// WaitUntilGone waits until a NodeClaim no longer exists.
func (l *Lab) WaitUntilGone(claim *karpv1.NodeClaim) {
	l.t.Helper()
	Eventually(l.t, "NodeClaim "+claim.Name+" to go", func() error {
		live, err := l.Dynamic.Resource(NodeClaims).Get(context.Background(), claim.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		l.check(err)
		return fmt.Errorf("it is there, with deletionTimestamp %v", live.GetDeletionTimestamp())
	})
}

// Drifted reports whether Karpenter has marked a claim as drifted.
func (l *Lab) Drifted(claim *karpv1.NodeClaim) bool {
	l.t.Helper()
	return slices.ContainsFunc(l.NodeClaims(), func(live karpv1.NodeClaim) bool {
		return live.Name == claim.Name && live.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)
	})
}

// WaitUntilDrifted waits until it has.
func (l *Lab) WaitUntilDrifted(claim *karpv1.NodeClaim) {
	l.t.Helper()
	Eventually(l.t, "NodeClaim "+claim.Name+" to drift", func() error {
		if !l.Drifted(claim) {
			return errors.New("it has not")
		}
		return nil
	})
}

// InstanceID is the EC2 instance of a launched NodeClaim.
func InstanceID(claim *karpv1.NodeClaim) string { return path.Base(claim.Status.ProviderID) }
