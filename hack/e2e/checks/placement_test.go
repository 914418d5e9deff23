//go:build e2e

package checks_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// expectControllerOn waits until the scheduler has put one pod of the controller on each node of these groups.
func expectControllerOn(t *testing.T, l *lab.Lab, groups ...string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint("the controller to run on ", groups), func() error {
		pods, err := l.Kube.CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=karpenter"})
		check(t, err)
		var got []string
		groupOf := map[string]string{}
		for _, pod := range pods.Items {
			node, err := l.Kube.CoreV1().Nodes().Get(t.Context(), pod.Spec.NodeName, metav1.GetOptions{})
			if err != nil || groupOf[node.Name] != "" {
				return fmt.Errorf("the pod %s has no node of its own: %v", pod.Name, pod.Status.Conditions)
			}
			groupOf[node.Name] = node.Labels["kops.k8s.io/instancegroup"]
			got = append(got, groupOf[node.Name])
		}
		if !slices.Equal(got, groups) {
			return fmt.Errorf("it runs on %v", got)
		}
		return nil
	})
}

func TestGuideToTheControllersPlace(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/placement.md")
	check(t, err)
	configs := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)

	l := lab.New(t)
	l.StartAWS()
	channel := l.ConfigBase() + "/addons/kops-karpenter/channel.yaml"
	spec := withWorkers(l, l.StandaloneSpec(), "system", "role: Node, machineType: m5.large, minSize: 2, maxSize: 2, nodeLabels: {example.com/role: system}")
	l.CreateCluster(lab.Kops137, strings.Replace(spec, "spec:\n", "spec:\n  addons: [{manifest: '"+channel+"'}]\n", 1))
	l.StartKubernetes()
	startWorkloads(l)
	registerGroup(t, l, "control-plane")
	registerGroup(t, l, "system")
	l.Kubectl("label", "nodes", "--selector", "kops.k8s.io/instancegroup=system", "example.com/role=system").MustRun()
	update := func(config string) *lab.Command {
		return l.CLI("update", "--name", l.ClusterName, "--yes", "-f", l.WriteFile("addon.yaml", config))
	}

	// The lab has no Prometheus Operator.
	update(strings.Replace(configs[0][1], "enabled: true", "enabled: false", 1)).MustRun()
	l.ApplyChannel(channel)
	expectControllerOn(t, l, "control-plane")

	update(configs[1][1]).MustRun()
	l.ApplyChannel(channel)
	expectControllerOn(t, l, "system", "system")

	expect(t, update(strings.Replace(configs[1][1], "role: system", "role: sytsem", 1)).Run().Stderr, "the controller can never be scheduled", true)
}
