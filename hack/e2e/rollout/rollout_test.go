//go:build e2e

// Package rollout_test has stock Karpenter replace nodes that run a workload, at the pace of the rollout commands.
package rollout_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const newImage = "ami-1e749f67"

// The budget would let both nodes go at once, so only a pause holds them.
const config = `apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  nodePools:
    workers: {nodePool: {disruption: {consolidateAfter: Never, budgets: [{nodes: "100%"}]}}}
`

// Each pod fills a node.
const workload = `apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: shop, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 1200m}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop, namespace: default}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}
`

type scene struct {
	*lab.Lab
	t            *testing.T
	kops         lab.KopsVersion
	spec         string
	controlPlane *lab.ControlPlane
	// broken keeps new nodes from joining.
	broken atomic.Bool
	// launched has each NodeClaim that a kubelet has been asked about.
	launched sync.Map
}

func TestARollout(t *testing.T) {
	for name, extend := range map[string]bool{"standalone by additional objects": false, "extend by the channel": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, extend)
			s.followTheGuide()
			s.upgradeKubernetesAndKops()
			s.restartWithNodesThatDoNotJoin()
		})
	}
}

func newScene(t *testing.T, extend bool) *scene {
	s := &scene{Lab: lab.New(t), t: t, kops: lab.Kops136}
	s.StartAWS()
	var channels []string
	if s.spec = s.StandaloneSpec(); extend {
		s.spec, channels = s.WithChannel(s.ExtendSpec()), []string{s.ChannelURL()}
	}
	s.CreateCluster(s.kops, s.spec)
	s.cli("update", "-f", s.WriteFile("addon.yaml", config), "--yes").MustRun()
	s.StartKubernetes()
	s.controlPlane = s.NewControlPlane(channels...)
	s.controlPlane.Run(s.cli("apply", "--yes"))
	s.StartControllers("replicaset", "garbagecollector", "disruption")
	s.StartScheduler()
	s.StartKubelets(lab.Kubelets{Joins: func(claim *karpv1.NodeClaim) bool {
		s.launched.Store(claim.Name, true)
		return !s.broken.Load()
	}})
	s.JudgeDrift() // It waits for the pools to be Ready.
	s.Apply(workload)
	s.waitForPods()
	return s
}

func (s *scene) cli(args ...string) *lab.Command { return s.patient(s.CLI(args...)) }

func (s *scene) patient(cmd *lab.Command) *lab.Command {
	cmd.Timeout *= 3
	return cmd.WithKops(s.kops)
}

func (s *scene) waitForPods() {
	s.t.Helper()
	lab.Eventually(s.t, "both pods to run", func() error {
		if phases := s.Kubectl("get", "pods", "-n", "default", "-o", "jsonpath={.items[*].status.phase}").MustRun().Stdout; phases != "Running Running" {
			return errors.New(phases)
		}
		return nil
	})
}

// nodes returns the image of each NodeClaim, by its name.
func (s *scene) nodes() map[string]string {
	images := map[string]string{}
	for _, claim := range s.NodeClaims() {
		images[claim.Name] = claim.Status.ImageID
	}
	return images
}

func (s *scene) launches() (n int) {
	for range s.launched.Range {
		n++
	}
	return n
}

// expectHeld watches Karpenter leave drifted nodes alone, over two of its passes.
func (s *scene) expectHeld(drifted int) {
	s.t.Helper()
	s.Equal("the drifted nodes", drifted, len(s.JudgeDrift()))
	before := s.nodes()
	lab.Consistently(s.t, 20*time.Second, "no node to be touched", func() error {
		if now := s.nodes(); !maps.Equal(now, before) {
			return fmt.Errorf("%v has become %v", before, now)
		}
		return nil
	})
}

// followTheGuide runs the four steps of docs/rollout.md as they are written.
func (s *scene) followTheGuide() {
	guide, err := os.ReadFile("../../../docs/rollout.md")
	s.NoError(err)
	scripts := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	s.Equal("the scripts in the guide", 4, len(scripts))
	editor := s.WriteFile("editor", "#!/bin/sh\nsed -i s/"+lab.Image+"/"+newImage+"/ \"$1\"\n")
	s.NoError(os.Chmod(editor, 0o700))
	step := func(n int) *lab.Command {
		cmd := s.patient(s.Command("/bin/sh", "-ec", scripts[n-1][1]))
		cmd.Env["PATH"], cmd.Env["EDITOR"] = filepath.Dir(s.CLI().Path)+":"+cmd.Env["PATH"], editor
		return cmd
	}
	images := func() []string { return slices.Sorted(maps.Values(s.nodes())) }
	first := s.nodes()

	applied := s.controlPlane.Run(step(1))
	s.Contains(applied, "2 will be replaced")
	s.Equal("whether kops could not be asked about a rolling update:\n"+applied, false, strings.Contains(applied, "could not say"))
	s.expectHeld(2)
	s.Equal("the nodes", first, s.nodes())
	s.Contains(s.cli("status", "--exit-code").MustRun().Stdout, "Paused", "workers, by ")
	s.Equal("the status of a paused rollout", 2, s.cli("rollout", "status").Run().ExitCode)
	doctor := s.cli("doctor", "--min-age=0").Run().Stdout
	s.Contains(doctor, "PAUSED: workers")
	s.Equal("whether doctor finds fault with the pause:\n"+doctor, false, strings.Contains(doctor, "budget") || strings.Contains(doctor, "[object-differs]"))

	s.Contains(step(2).MustRun().Stdout, "Replaced 1 node", "is new in the pool workers, with the image "+newImage)
	s.Equal("the images", []string{newImage, lab.Image}, images())
	s.expectHeld(1)

	s.Contains(s.controlPlane.Run(step(3)), "apply --pause --yes", "replaces nodes", "1 will be replaced", "1 had drifted and will now stay", "rollout resume")
	s.Contains(s.controlPlane.Run(step(4)), "No node is drifted", "No autoscaling group needs a rolling update")
	s.cli("status", "--exit-code").MustRun()
	s.cli("apply", "--exit-code").MustRun()
	s.Equal("the images", []string{lab.Image, lab.Image}, images())
	s.Equal("the launches: two at first, one to try, and one to go back", 4, s.launches())
	s.waitForPods()
}

func (s *scene) upgradeKubernetesAndKops() {
	nodes, before := s.Kube.CoreV1().Nodes(), s.launches()
	controlPlane := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "control-plane", Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"}},
	}
	_, err := nodes.Create(s.t.Context(), controlPlane, metav1.CreateOptions{})
	s.NoError(err)
	s.kops = lab.Kops137
	s.ReplaceSpec(s.kops, s.Edited(s.spec, "kubernetesVersion: 1.34.3", "kubernetesVersion: 1.35.0"))
	s.Contains(s.controlPlane.Run(s.cli("apply", "--yes")), "Roll the control plane")
	s.expectHeld(2)
	s.Contains(s.cli("rollout", "undo").Run().Stderr, "cannot be lowered")

	_, err = nodes.PatchStatus(s.t.Context(), controlPlane.Name, []byte(`{"status":{"nodeInfo":{"kubeletVersion":"v1.35.0"}}}`))
	s.NoError(err)
	s.controlPlane.Run(s.cli("apply", "--yes"))
	s.cli("rollout", "status").MustRun()
	s.Equal("the drifted nodes", 0, len(s.JudgeDrift()))
	s.Equal("the launches of the upgrade", 2, s.launches()-before)
	s.waitForPods()
}

func (s *scene) restartWithNodesThatDoNotJoin() {
	s.broken.Store(true)
	s.Contains(s.cli("rollout", "restart", "workers", "--yes").MustRun().Stdout, "a restart was asked for")
	failed := s.cli("rollout", "status", "--min-age=5s").Run()
	s.Equal("the exit status: "+failed.String(), 1, failed.ExitCode)
	s.Contains(failed.Stdout, "PROBLEM: NodeClaim", "regist")

	s.cli("rollout", "pause", "--yes").MustRun()
	s.Equal("the budgets", "100% 0", s.Field("nodepool/workers", "{.spec.disruption.budgets[*].nodes}"))
	s.cli("update", "--exit-code").MustRun()
}
