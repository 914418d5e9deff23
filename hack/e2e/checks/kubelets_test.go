//go:build e2e

package checks_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// bootTime is long enough that a pod which had to wait for a node is older than that node.
const bootTime = 4 * time.Second

// startWorkloads runs what gives Deployments their pods, and pods their nodes.
func startWorkloads(l *lab.Lab) {
	l.StartControllers("deployment", "replicaset", "garbagecollector")
	l.StartScheduler()
	l.StartKubelets(lab.Kubelets{BootTime: bootTime})
}

// registerGroup makes a Node for each instance of an ASG.
func registerGroup(t *testing.T, l *lab.Lab, group string) {
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("110")}
	for _, instance := range instances(t, l, group) {
		id, zone := *instance.InstanceId, *instance.Placement.AvailabilityZone
		node := lab.ReadyNode(id, "aws:///"+zone+"/"+id, room)
		node.Labels["kops.k8s.io/instancegroup"], node.Labels[corev1.LabelTopologyZone] = group, zone
		if role := "node-role.kubernetes.io/" + group; group == "control-plane" {
			node.Labels[role], node.Spec.Taints = "", []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}
		}
		_, err := l.Kube.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		check(t, err)
	}
}
