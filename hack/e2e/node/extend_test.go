//go:build e2e

package node_test

import (
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const correctedNow = `apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  nodePools:
    workers: {corrections: true, nodePool: {disruption: {budgets: [{nodes: "0"}]}}}
`

// TestPoolOfKops has the pool that kops 1.37 makes, with our patches.
func TestPoolOfKops(t *testing.T) {
	s := newScene(t)
	cluster, workers := documents(s.ExtendSpec())
	workers = s.withSwap(workers, "extend")
	s.CreateCluster(lab.Kops137, cluster+workers)
	s.StartKubernetes()
	s.ApplyBootstrap()
	s.StartKarpenter()
	deliver := func(s *scene) {
		s.ApplyBootstrap()
		s.CronJob("kube-system", "kops-karpenter-patcher").MustRun()
		s.WaitForClass("workers")
	}

	s.step("kops alone tells Karpenter a wrong capacity", func(s *scene) {
		s.Contains(strings.Join(wrongCapacity(s.join("workers")), "\n"), "pods: planned 35, actual 110")
	})
	s.step("with our patches it is the one that nodeup configures", func(s *scene) {
		// The pool has a node, so by default the patches would wait until that is replaced anyway.
		s.cli("update", "-f", s.WriteFile("addon.yaml", correctedNow), "--yes").MustRun()
		s.UpdateCluster(lab.Kops137)
		deliver(s)
		node, claim := s.join("workers")
		s.Equal("the release of nodeup", lab.Kops137, node.Nodeup)
		s.expectSwap(node)
		s.expectTrueCapacity(node, claim)
	})
	s.step("its hash is checked until the new class arrives", func(s *scene) {
		s.ReplaceSpec(lab.Kops137, s.Edited(workers, "MemoryQoS", "KubeletPSI"))
		s.UpdateCluster(lab.Kops137)
		s.expectNoBoot("workers", "nodeup config hash mismatch")
		s.expectUserDataFindings(map[string]string{"workers": "stale"})
		deliver(s)
		node, _ := s.join("workers")
		s.Equal("the new feature gate", true, node.Kubelet.FeatureGates["KubeletPSI"])
	})
	s.step("a warm pool of size 0 on the cluster stops nodeup", func(s *scene) {
		s.ReplaceSpec(lab.Kops137, s.Edited(cluster, "  cloudProvider: aws\n", "  cloudProvider: aws\n  warmPool: {maxSize: 0}\n"))
		s.Contains(s.cli("update").MustRun().Stderr, "spec.warmPool")
		s.UpdateCluster(lab.Kops137)
		deliver(s)
		s.expectNoBoot("workers", "target-lifecycle-state")
	})
}
