//go:build e2e

// Package node_test follows instances that Karpenter launches through stock nodeup and kops-controller.
package node_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A scene is a lab with the test that it serves.
type scene struct {
	*lab.Lab
	t *testing.T
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	l := lab.New(t)
	l.StartAWS()
	return &scene{l, t}
}

// step runs a part of a story, which cannot go on if the part fails.
func (s *scene) step(name string, part func(s *scene)) {
	s.t.Helper()
	if !s.t.Run(name, func(t *testing.T) { part(&scene{s.With(t), t}) }) {
		s.t.FailNow()
	}
}

func (s *scene) cli(command string, flags ...string) *lab.Command {
	return s.CLI(slices.Concat([]string{command, "--name", s.ClusterName, "--state", lab.StateStore}, flags)...)
}

// config lists the pools, each with a budget of zero, so that a node stays for as long as the test looks at it.
func (s *scene) config(pools ...string) string {
	text := "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n  nodePools:\n"
	for _, pool := range pools {
		text += "    " + pool + `: {nodePool: {disruption: {budgets: [{nodes: "0"}]}}}` + "\n"
	}
	return s.WriteFile("addon.yaml", text)
}

// documents cuts the lab's spec into the Cluster with its control plane, and the group "workers".
func documents(spec string) (cluster, workers string) {
	i := strings.LastIndex(spec, "---\n")
	return spec[:i], spec[i:]
}

// kopsLabel is on a node only if kops-controller put it there, because it is a tag and no label of the pool.
const kopsLabel = "example.com/from-kops"

// withSwap gives a group the kubelet settings and the hook of a swap example, and limits that show in a node's capacity.
func (s *scene) withSwap(group, example string) string {
	s.t.Helper()
	data, err := os.ReadFile("../../../examples/swap/" + example + "/cluster.yaml")
	s.NoError(err)
	_, exampleGroup := documents(string(data))
	var from, to map[string]any
	s.NoError(errors.Join(yaml.Unmarshal([]byte(exampleGroup), &from), yaml.Unmarshal([]byte(group), &to)))
	fromSpec, toSpec := from["spec"].(map[string]any), to["spec"].(map[string]any)

	kubelet := fromSpec["kubelet"].(map[string]any)
	kubelet["kubeReserved"] = map[string]string{"cpu": "100m", "memory": "300Mi"}
	kubelet["systemReserved"] = map[string]string{"memory": "200Mi", "ephemeral-storage": "2Gi"}
	kubelet["evictionHard"] = "memory.available<400Mi,nodefs.available<15%"
	toSpec["kubelet"], toSpec["hooks"] = kubelet, fromSpec["hooks"]
	toSpec["cloudLabels"] = map[string]string{"k8s.io/cluster-autoscaler/node-template/label/" + kopsLabel: "yes"}
	data, err = yaml.Marshal(to)
	s.NoError(err)
	return "---\n" + string(data)
}

func (s *scene) expectSwap(node lab.Node) {
	s.t.Helper()
	s.Equal("the feature gate", true, node.Kubelet.FeatureGates["MemoryQoS"])
	s.Equal("failSwapOn", new(false), node.Kubelet.FailSwapOn)
	s.Equal("the swap behaviour", "LimitedSwap", node.Kubelet.MemorySwap.SwapBehavior)
	hook := node.File("/lib/systemd/system/make-swap.service")
	s.Contains(hook, "Before=kubelet.service")
	s.Contains(hook, "swapon /swapfile")
	s.Equal("the label from kops-controller", "yes", node.Labels[kopsLabel])
}

func (s *scene) launch(pool string) *karpv1.NodeClaim {
	s.t.Helper()
	return s.Launch(func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: pool} })
}

// join sets up a node of a pool, and checks what holds for every one.
func (s *scene) join(pool string) (lab.Node, *karpv1.NodeClaim) {
	s.t.Helper()
	claim := s.launch(pool)
	node := s.SetUpNode(claim)
	s.Equal("the node's name", lab.InstanceID(claim), node.Name)
	s.Equal("the kubelet's taints", []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}, node.Kubelet.RegisterWithTaints)
	s.Equal("the taints that are left", 0, len(node.Spec.Taints))
	s.Equal("the pool", pool, node.Labels[karpv1.NodePoolLabelKey])
	return node, claim
}

// wrongCapacity names the resources of which the kubelet would not offer what Karpenter planned with.
func wrongCapacity(node lab.Node, claim *karpv1.NodeClaim) (wrong []string) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods} {
		planned, actual := claim.Status.Allocatable[name], node.Status.Allocatable[name]
		gap := planned.MilliValue() - actual.MilliValue()
		// A share of the disk may be rounded either way.
		if planned.IsZero() || (gap != 0 && (name != corev1.ResourceEphemeralStorage || max(gap, -gap) > 1000)) {
			wrong = append(wrong, fmt.Sprintf("%s: planned %s, actual %s", name, &planned, &actual))
		}
	}
	return wrong
}

func (s *scene) expectTrueCapacity(node lab.Node, claim *karpv1.NodeClaim) {
	s.t.Helper()
	s.Equal("what Karpenter planned wrongly", []string(nil), wrongCapacity(node, claim))
}

// expectNoBoot launches an instance, on which nodeup must fail for the reason.
func (s *scene) expectNoBoot(pool, reason string) {
	s.t.Helper()
	_, err := s.RunNodeup(s.launch(pool))
	s.Contains(fmt.Sprint(err), reason)
}

// expectUserDataFindings compares what doctor says about user data, by class.
func (s *scene) expectUserDataFindings(want map[string]string) {
	s.t.Helper()
	result := s.cli("doctor", "-o", "json", "--timeout=2m").Run()
	var report struct {
		Findings []struct {
			Code   string
			Object struct{ Name string }
		}
		NotChecked []struct{ Reason string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		s.t.Fatalf("%v: %s", err, result)
	}
	got := map[string]string{}
	for _, finding := range report.Findings {
		if kind, isOne := strings.CutSuffix(finding.Code, "-user-data"); isOne {
			got[finding.Object.Name] = kind
		}
	}
	s.Equal(fmt.Sprint("doctor's findings, with the gaps ", report.NotChecked), want, got)
}
