//go:build e2e && vm

// Package vm_test boots instances that Karpenter launches in virtual machines, with a real kubelet. Run it with make e2e-vm.
package vm_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A scene is a lab with the test that it serves.
type scene struct {
	*lab.Lab
	t *testing.T
}

// reservations are added to the example's kubelet. With the one that it has, none is zero or a default.
const reservations = `  kubelet:
    maxPods: 42
    kubeReserved: {cpu: 100m, memory: 300Mi, ephemeral-storage: 1Gi}
    evictionHard: memory.available<400Mi,nodefs.available<15%
`

// newScene makes the lab's cluster with the group and the config of a swap example, and delivers our package.
// It returns the config, which is in karpenter.yaml.
func newScene(t *testing.T, mode string, spec func(*lab.Lab) string) (s *scene, config string) {
	t.Parallel()
	s = &scene{lab.New(t), t}
	s.ClusterName = "swap-" + mode + ".example.com"
	s.StartAWS()

	example := func(file string) string {
		data, err := os.ReadFile("../../../examples/swap/" + mode + "/" + file)
		s.NoError(err)
		return string(data)
	}
	cluster, _ := cutLastDocument(spec(s.Lab))
	_, group := cutLastDocument(example("cluster.yaml"))
	group = strings.ReplaceAll(group, "eu-west-1", lab.Region)
	group = s.Edited(group, "  image: ", "  image: "+lab.Image+" # in place of ")
	group = s.Edited(group, "  kubelet:\n", reservations)
	s.CreateCluster(lab.Kops137, s.ForVM(cluster)+group)
	s.SetLoadBalancerAddress(lab.VMGateway)
	s.UpdateCluster(lab.Kops137)
	s.StartKubernetesForVM()

	config = example("karpenter.yaml")
	s.deliver(config)
	return s, config
}

func cutLastDocument(text string) (rest, last string) {
	i := strings.LastIndex(text, "---\n")
	return text[:i], text[i:]
}

// deliver does what apply and the control plane would, but leaves all patching to the patcher.
func (s *scene) deliver(config string) {
	s.t.Helper()
	s.CLI("update", "--name", s.ClusterName, "--state", lab.StateStore, "-f", s.WriteFile("karpenter.yaml", config), "--yes").MustRun()
	s.UpdateCluster(lab.Kops137)
	s.ApplyBootstrap()
}

// startPod creates a pod that runs a command of busybox. Karpenter keeps its node for as long as it runs.
func (s *scene) startPod(name string, restart corev1.RestartPolicy, resources corev1.ResourceRequirements, command ...string) {
	s.t.Helper()
	_, err := s.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}},
		Spec: corev1.PodSpec{
			RestartPolicy: restart,
			Containers:    []corev1.Container{{Name: "main", Image: lab.BusyboxImage, Args: command, Resources: resources}},
		},
	}, metav1.CreateOptions{})
	s.NoError(err)
}

// launchFor creates a pod that fits on no node, and returns the claim that Karpenter launches for it.
func (s *scene) launchFor(name, cpu string) (launched *karpv1.NodeClaim) {
	s.t.Helper()
	known := s.NodeClaims()
	s.startPod(name, corev1.RestartPolicyAlways, corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}, "sleep", "inf")
	lab.Within(s.t, lab.VMPatience, "Karpenter to launch an instance for the pod "+name, func() error {
		for _, claim := range s.NodeClaims() {
			if claim.Status.ProviderID != "" && !slices.ContainsFunc(known, func(old karpv1.NodeClaim) bool { return old.Name == claim.Name }) {
				launched = &claim
				return nil
			}
		}
		return errors.New("no new NodeClaim has one")
	})
	return launched
}

// waitFor waits until a JSONPath of an object has a value.
func (s *scene) waitFor(namespace, object, jsonPath, want string) {
	s.t.Helper()
	s.waitUntil(namespace, object, jsonPath, func(got string) bool { return got == want })
}

func (s *scene) waitUntil(namespace, object, jsonPath string, done func(string) bool) (got string) {
	s.t.Helper()
	lab.Within(s.t, lab.VMPatience, jsonPath+" of "+object, func() error {
		if got = s.Kubectl("get", "--namespace", namespace, object, "-o", "jsonpath="+jsonPath).MustRun().Stdout; !done(got) {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
	return got
}
