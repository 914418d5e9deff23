//go:build e2e

package preview_test

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A workload is one pod that fills a node of two CPUs, or of four, so that each node goes by the name of its workload.
type workload struct {
	name string
	// selector is its nodeSelector, and fields are more of the pod's spec.
	selector, fields string
	big              bool
}

const replicaSet = `---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s, namespace: default}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: %s}}}], nodeSelector: {%s}, %s}
`

// deploy returns once the workloads run.
func (s *scene) deploy(workloads ...workload) {
	s.t.Helper()
	var manifest string
	for _, w := range workloads {
		manifest += fmt.Sprintf(replicaSet, w.name, map[bool]string{false: "1200m", true: "3"}[w.big], w.selector, w.fields)
		s.workloads = append(s.workloads, w.name)
	}
	s.JudgeDrift() // It waits for the pools to be Ready.
	s.Apply(manifest)
	s.waitForNodes()
}

func (s *scene) pods() []corev1.Pod {
	s.t.Helper()
	pods, err := s.Kube.CoreV1().Pods("default").List(s.t.Context(), metav1.ListOptions{})
	s.NoError(err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// waitForNodes waits until every workload runs on a node that is not being deleted, and returns the workloads by NodeClaim.
func (s *scene) waitForNodes() map[string]string {
	s.t.Helper()
	workloadOn := map[string]string{}
	lab.Eventually(s.t, "the workloads to run", func() error {
		clear(workloadOn)
		claims, pods := s.NodeClaims(), s.pods()
		for _, claim := range claims {
			for _, pod := range pods {
				if claim.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && pod.Spec.NodeName == claim.Status.NodeName {
					workloadOn[claim.Name] = pod.Labels["app"]
				}
			}
		}
		if len(workloadOn) != len(s.workloads) {
			return fmt.Errorf("of %v, these run: %v", s.workloads, workloadOn)
		}
		return nil
	})
	return workloadOn
}

// remove deletes NodeClaims, as Karpenter does with drifted ones, or as happens when their instances are lost.
func (s *scene) remove(claims []string) {
	s.t.Helper()
	for _, name := range claims {
		s.NoError(s.Dynamic.Resource(lab.NodeClaims).Delete(s.t.Context(), name, metav1.DeleteOptions{}))
	}
}
