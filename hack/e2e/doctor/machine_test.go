//go:build e2e

package doctor

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A machine has the names of a claim and of its Node, which is also that of its instance.
type machine struct{ claim, node string }

// launchBusy has the real controller launch a node. Its pod is there before it, so it is never consolidated.
func (c *clinic) launchBusy() machine {
	claim := c.Launch()
	m := machine{claim.Name, lab.InstanceID(claim)}
	c.addPod(m.node, "work-"+m.node, "1500m", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: m.node} })
	c.RegisterNode(claim)
	return m
}

func daemon(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1"}}
}

func marked(pod *corev1.Pod) {
	pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
}

func (c *clinic) addPod(node, name, cpu string, edits ...func(*corev1.Pod)) {
	c.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	pods := c.Kube.CoreV1().Pods("default")
	created := value(pods.Create(ctx, pod, metav1.CreateOptions{}))
	created.Status = pod.Status
	c.must(pods.UpdateStatus(ctx, created, metav1.UpdateOptions{}))
}

func (c *clinic) removePods(node string) {
	c.must(nil, c.Kube.CoreV1().Pods("default").DeleteCollection(ctx,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))
}

// guard adds a budget that needs the one pod of an app, with the status that its controller would give it.
func (c *clinic) guard(app string) {
	c.t.Helper()
	c.kubectl("create", "poddisruptionbudget", app, "--selector=app="+app, "--min-available=1")
	c.kubectl("patch", "poddisruptionbudget", app, "--subresource=status", "--type=merge", "-p",
		`{"status":{"observedGeneration":1,"expectedPods":1,"currentHealthy":1,"desiredHealthy":1,"disruptionsAllowed":0}}`)
	c.t.Cleanup(func() { c.kubectl("delete", "poddisruptionbudget", app) })
}

// remove deletes an object, if it is there, past its finalizers.
func (c *clinic) remove(kind, name string) {
	c.t.Helper()
	c.Kubectl("patch", kind, name, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`).Run()
	c.kubectl("delete", kind, name, "--ignore-not-found")
}

// runInstance starts an instance with the tags of another, for the length of the test.
func (c *clinic) runInstance(like machine) string {
	tags := slices.DeleteFunc(c.Instance(like.node).Tags, func(tag ec2types.Tag) bool { return (*tag.Key)[:4] == "aws:" })
	id := *value(c.aws.EC2.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: new(lab.Image), MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeInstance, Tags: tags}},
	})).Instances[0].InstanceId
	c.t.Cleanup(func() { c.terminate(id) })
	return id
}

func (c *clinic) terminate(id string) {
	c.must(c.aws.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}}))
}

// clone copies what the real controller made, for the length of the test. The copy has only pods that do not count.
func (c *clinic) clone(like machine, edits ...func(*karpv1.NodeClaim, *corev1.Node)) machine {
	c.t.Helper()
	id := c.runInstance(like)
	m := machine{"copy-" + id, id}
	claims := c.NodeClaims()
	claim := &claims[slices.IndexFunc(claims, func(claim karpv1.NodeClaim) bool { return claim.Name == like.claim })]
	node := value(c.Kube.CoreV1().Nodes().Get(ctx, like.node, metav1.GetOptions{}))
	claim.ObjectMeta = metav1.ObjectMeta{Name: m.claim, Labels: claim.Labels, Finalizers: claim.Finalizers}
	node.ObjectMeta = metav1.ObjectMeta{Name: id, Labels: node.Labels, Finalizers: node.Finalizers}
	node.Spec.ProviderID = fmt.Sprintf("aws:///%sa/%s", lab.Region, id)
	claim.Status.ProviderID, claim.Status.NodeName = node.Spec.ProviderID, id
	for _, edit := range edits {
		edit(claim, node)
	}

	var fields map[string]any
	c.must(nil, json.Unmarshal(value(json.Marshal(claim)), &fields))
	created := value(c.Dynamic.Resource(lab.NodeClaims).Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{}))
	created.Object["status"] = fields["status"]
	c.must(c.Dynamic.Resource(lab.NodeClaims).UpdateStatus(ctx, created, metav1.UpdateOptions{}))
	c.must(c.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))
	c.addPod(id, "agent-"+id, "0", daemon)
	c.addPod(id, "done-"+id, "1", marked, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	c.t.Cleanup(func() {
		c.removePods(id)
		c.remove("node", id)
		c.remove("nodeclaim", m.claim)
	})
	return m
}

func condition(name string, state metav1.ConditionStatus, reason string) func(*karpv1.NodeClaim, *corev1.Node) {
	return func(claim *karpv1.NodeClaim, _ *corev1.Node) {
		others := slices.DeleteFunc(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == name })
		claim.Status.Conditions = append(others, status.Condition{Type: name, Status: state, Reason: reason, Message: reason, LastTransitionTime: metav1.Now()})
	}
}
