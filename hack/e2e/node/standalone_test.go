//go:build e2e

package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const otherUserData = `  compressUserData: true
  additionalUserData:
  - {name: mine.sh, type: text/x-shellscript, content: "#!/bin/sh\necho héllo\n"}
`

// A standalone is a cluster with our own Karpenter, delivered through spec.addons.
type standalone struct {
	cluster string
	kops    lab.KopsVersion
	pools   []string
}

func (c *standalone) create(s *scene, groups string) {
	s.t.Helper()
	c.cluster, _ = documents(s.StandaloneSpec())
	c.cluster = s.Edited(c.cluster, "  cloudProvider: aws\n", "  cloudProvider: aws\n  addons:\n  - manifest: "+s.ChannelURL()+"\n")
	s.CreateCluster(c.kops, c.cluster+groups)
	s.StartKubernetes()
}

// edit changes the Cluster and has kops apply that, which leaves our copies of the user data stale.
func (c *standalone) edit(s *scene, old, replacement string) {
	s.t.Helper()
	c.cluster = s.Edited(c.cluster, old, replacement)
	s.ReplaceSpec(c.kops, c.cluster)
	s.UpdateCluster(c.kops)
}

// update publishes fresh copies, and delivers them.
func (c *standalone) update(s *scene, flags ...string) {
	s.t.Helper()
	s.cli("update", append(flags, "--yes", "-f", s.config(c.pools...))...).MustRun()
	s.ApplyChannel(s.ChannelURL())
	for _, pool := range c.pools {
		s.WaitForClass(pool)
	}
}

func (c *standalone) findings(kind string) map[string]string {
	findings := map[string]string{}
	for _, pool := range c.pools {
		findings[pool] = kind
	}
	return findings
}

// TestOurPools takes the kinds of group through each change that leaves a copy of their user data stale.
func TestOurPools(t *testing.T) {
	s := newScene(t)
	_, sizeZero := documents(s.StandaloneSpec())
	_, managed := documents(s.ExtendSpec())
	c := &standalone{kops: lab.Kops136, pools: []string{"workers", "packed", "managed"}}
	c.create(s, s.withSwap(sizeZero, "standalone")+
		s.Edited(sizeZero, "name: workers", "name: packed")+otherUserData+
		s.Edited(managed, "name: workers", "name: managed")+otherUserData)
	s.cli("update", "--yes", "-f", s.config(c.pools...)).MustRun()
	s.ApplyChannel(s.ChannelURL())
	s.StartKarpenter()

	var first []*karpv1.NodeClaim
	s.step("each kind of group gives a node with the capacity that Karpenter planned", func(s *scene) {
		for _, pool := range c.pools {
			node, claim := s.join(pool)
			s.Equal("the release of nodeup", lab.Kops136, node.Nodeup)
			s.expectTrueCapacity(node, claim)
			if first = append(first, claim); pool == "workers" {
				s.expectSwap(node)
			}
		}
		s.expectUserDataFindings(map[string]string{})
	})
	s.step("after a kubelet edit", func(s *scene) {
		c.edit(s, "    anonymousAuth: false\n", "    anonymousAuth: false\n    maxPods: 60\n")
		s.expectUserDataFindings(c.findings("outdated"))
		for i, pool := range c.pools {
			node, _ := s.join(pool)
			s.Equal("maxPods from a stale copy", int64(60), node.Kubelet.MaxPods)
			s.Equal("whether the first node has drifted", false, s.Drifted(first[i]))
		}
		c.update(s)
		for _, claim := range first {
			s.WaitUntilDrifted(claim)
		}
		s.expectTrueCapacity(s.join("workers"))
	})
	s.step("after a patch release of Kubernetes", func(s *scene) {
		c.edit(s, "kubernetesVersion: 1.34.3", "kubernetesVersion: 1.34.4")
		node, _ := s.join("workers")
		s.Equal("the kubelet from a stale copy", "v1.34.4", node.KubernetesVersion)
	})
	s.step("after an upgrade of kops", func(s *scene) {
		s.Kops(c.kops, "delete", "ig", "managed", "--yes").MustRun() // kops 1.37 rejects it.
		c.kops, c.pools = lab.Kops137, c.pools[:2]
		s.UpdateCluster(c.kops)
		joinWith := func(nodeup lab.KopsVersion) {
			// The control plane has the earlier kops-controller until it is rolled.
			for _, s.KopsControllerVersion = range []lab.KopsVersion{lab.Kops136, lab.Kops137} {
				node, _ := s.join("workers")
				s.Equal("the release of nodeup", nodeup, node.Nodeup)
				s.expectSwap(node)
			}
		}
		joinWith(lab.Kops136)
		c.update(s, "--allow-pool-deletion")
		joinWith(lab.Kops137)
	})
}

// TestAFreshCopy has the changes after which a stale copy cannot boot, beginning with a pool that an earlier release published.
func TestAFreshCopy(t *testing.T) {
	s := newScene(t)
	_, workers := documents(s.StandaloneSpec())
	c := &standalone{kops: lab.Kops137, pools: []string{"workers"}}
	c.create(s, workers)
	publishFirstForm(s)
	s.ApplyChannel(s.ChannelURL())
	s.StartKarpenter()

	s.step("a published class keeps its user data and tags", func(s *scene) {
		_, claim := s.join("workers")
		s.Contains(c.previewAfterLaunch(s), karpenterTemplate)
		s.cli("update", "--exit-code").MustRun()

		c.edit(s, "    anonymousAuth: false\n", "    anonymousAuth: false\n    maxPods: 60\n")
		s.expectNoBoot("workers", "nodeup config hash mismatch")
		s.expectUserDataFindings(c.findings("stale"))
		s.Equal("whether the node has drifted", false, s.Drifted(claim))
		c.update(s)
		s.WaitUntilDrifted(claim)
	})
	s.step("once renewed, it leaves kops nothing to do after a launch", func(s *scene) {
		s.UpdateCluster(c.kops) // This deletes the launch templates of the earlier class.
		_, claim := s.join("workers")
		s.Contains(s.UserData(lab.InstanceID(claim)), "\n# NodeupConfigHash: ")
		s.Contains(c.previewAfterLaunch(s), "No changes need to be applied")
	})
	s.step("new addresses", func(s *scene) {
		joinAt := func(address string) {
			c.update(s)
			node, _ := s.join("workers")
			s.Contains(node.File("/etc/hosts"), address)
		}
		s.SetLoadBalancerAddress("10.40.0.200")
		s.UpdateCluster(c.kops)
		joinAt("10.40.0.200")

		s.SetLoadBalancerAddress("10.40.0.201")
		s.UpdateCluster(c.kops)
		s.expectUserDataFindings(c.findings("stale"))
		s.expectNoBoot("workers", "network is unreachable")
		joinAt("10.40.0.201")
	})
	s.step("a new CA", func(s *scene) {
		before := s.launch("workers")
		s.Kops(c.kops, "create", "keypair", "kubernetes-ca").MustRun()
		s.UpdateCluster(c.kops)
		s.expectUserDataFindings(c.findings("stale"))
		c.update(s)

		s.Kops(c.kops, "promote", "keypair", "kubernetes-ca").MustRun()
		s.UpdateCluster(c.kops)
		if _, err := s.RunNodeup(before); err == nil || !strings.Contains(err.Error(), "unknown authority") {
			s.t.Fatalf("a copy with only the earlier CA: got %v", err)
		}
		// The lab's API server keeps the earlier CA, so this node cannot register.
		_, err := s.RunNodeup(s.launch("workers"))
		s.NoError(err)
	})
}

// publishFirstForm publishes the class in the form that the first release gave it.
func publishFirstForm(s *scene) {
	s.cli("update", "--yes", "-f", s.config("workers")).MustRun()
	s.cli("render", "--out", "out").MustRun()
	facts, err := os.ReadFile(filepath.Join(s.Dir, "out", s.ClusterName, "facts.yaml"))
	s.NoError(err)
	earlier := s.Edited(string(facts), "nodeClasses:\n      workers: {}", "nodeClasses: {workers: {keeps: [checked-config-hash, launch-template-name]}}")
	s.cli("render", "--out", "out", "-f", s.WriteFile("facts.yaml", earlier)).MustRun()
	s.Contains(s.CLI("publish", filepath.Join("out", s.ClusterName), "--yes").MustRun().Stdout, "+     NodeupConfigHash: ")
}

// karpenterTemplate begins the name of each launch template that Karpenter makes.
const karpenterTemplate = "karpenter.k8s.aws/"

// previewAfterLaunch returns what kops would change while a launch template of Karpenter's exists.
// Karpenter deletes those that it has not used for a minute, which a busy machine may take.
func (c *standalone) previewAfterLaunch(s *scene) (preview string) {
	s.t.Helper()
	lab.Eventually(s.t, "a preview by kops beside a launch template of Karpenter's", func() error {
		s.launch("workers")
		preview = s.Kops(c.kops, "update", "cluster").MustRun().Stdout
		out, err := ec2.NewFromConfig(s.AWS).DescribeLaunchTemplates(s.t.Context(), &ec2.DescribeLaunchTemplatesInput{})
		s.NoError(err)
		for _, template := range out.LaunchTemplates {
			if strings.HasPrefix(*template.LaunchTemplateName, karpenterTemplate) {
				return nil
			}
		}
		return errors.New("none was left")
	})
	return preview
}
