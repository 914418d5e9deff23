//go:build e2e

package update_test

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// These cases of TestMissingEvidence compare a package with what the cluster really has.

func (s *scene) expectNoAllClear(result lab.Result) {
	s.t.Helper()
	if claim := regexp.MustCompile(`No changes|the pool is new`).FindString(result.Stdout); claim != "" {
		s.t.Fatalf("the output says %q", claim)
	}
}

func clusterNotSeen(s *scene) {
	result := s.logged(s.withoutKubeconfig(s.cli("update", "-f", s.config(limitedPool))))
	s.expectNoAllClear(result)
	s.expectResult(result, 0, "Not seen", "kops export kubeconfig", "replaces nodes (may)")
}

const karpenterOfHelm = `---
{apiVersion: v1, kind: Namespace, metadata: {name: karpenter}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: karpenter, labels: {app.kubernetes.io/name: karpenter}}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: karpenter}}
  template:
    metadata: {labels: {app.kubernetes.io/name: karpenter}}
    spec:
      containers:
      - {name: controller, image: karpenter/controller:1.8.1, env: [{name: CLUSTER_NAME, value: lab.example.com}]}
`

func secondKarpenter(s *scene) {
	s.Apply(karpenterOfHelm)
	s.t.Cleanup(func() { s.Kubectl("delete", "--namespace", "karpenter", "deployment/karpenter").MustRun() })

	result := s.logged(s.cli("update", "-f", s.config(limitedPool), "--yes"))
	if _, found := s.ReadS3(channelURL); found {
		s.t.Fatal("a second Karpenter was published")
	}
	s.expectResult(result, 1, "karpenter/karpenter", "scale")

	s.Kubectl("scale", "--namespace", "karpenter", "deployment/karpenter", "--replicas", "0").MustRun()
	s.expect(s.cli("update", "-f", s.config(limitedPool)), 0)
}

const poolByHand = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: workers}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: workers}
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: workers}
spec:
  amiFamily: Custom
  amiSelectorTerms: [{id: ` + lab.Image + `}]
  instanceProfile: nodes.lab.example.com
  securityGroupSelectorTerms: [{tags: {Name: nodes.lab.example.com}}]
  subnetSelectorTerms: [{tags: {KubernetesCluster: lab.example.com}}]
  userData: "#!/bin/bash\n"
`

// applyCRDs gives a cluster Karpenter's CRDs, as the package of this scene has them.
func (s *scene) applyCRDs(cluster *lab.Lab) {
	s.t.Helper()
	s.cli("render", "-f", s.config(limitedPool), "--out", "out").MustRun()
	cluster.Kubectl("apply", "--server-side", "-f", filepath.Join(s.Dir, "out", s.ClusterName, contents.ManifestFile(names.CRDs))).MustRun()
	cluster.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all").MustRun()
}

func handAppliedPool(s *scene) {
	s.applyCRDs(s.Lab)
	s.Apply(poolByHand)
	s.t.Cleanup(func() { s.Kubectl("delete", "nodepool/workers", "ec2nodeclass/workers").MustRun() })
	config := s.config(limitedPool)

	result := s.logged(s.cli("update", "-f", config, "--yes"))
	s.expectNoAllClear(result)
	s.expectUnchanged(map[string]string{})
	s.expectResult(result, 1, "replaces nodes", "spec.template.metadata.labels", "spec.userData", "--adopt")

	s.expect(s.cli("update", "-f", config, "--adopt", "--yes"), 0, "no node to replace", "Published revision")
}

func handRaisedLimit(s *scene) {
	s.Kubectl("patch", "nodepool", "workers", "--type=merge", "-p", `{"spec":{"limits":{"cpu":"200"}}}`).MustRun()
	result := s.expect(s.cli("update", "-f", s.config(s.Edited(limitedPoolAndQueue, "7m", "9m")), "--yes"), 0)
	s.ApplyChannel(channelURL)
	s.Equal("the limit", "100", s.Field("nodepool/workers", "{.spec.limits.cpu}"))
	if !regexp.MustCompile(`workers.*spec\.limits\.cpu.*200.*100`).MatchString(result.Stdout) {
		s.t.Fatal("the limit went from 200 back to 100, and the output does not say so")
	}
	s.install(limitedPoolAndQueue)
}

// failOn hides the cluster, which has no node that could be replaced.
func failOn(s *scene) {
	before := s.publishedFiles()
	drifting := s.config(limitedPoolAndQueue + "        template: {metadata: {labels: {team: a}}}\n")
	s.expect(s.withoutKubeconfig(s.cli("update", "-f", drifting, "--fail-on", "replaces-nodes", "--yes")), 2, "replaces nodes")
	s.expectUnchanged(before)

	harmless := s.config(strings.Replace(limitedPoolAndQueue, "100", "150", 1))
	s.expect(s.withoutKubeconfig(s.cli("update", "-f", harmless, "--fail-on", "replaces-nodes", "--yes")), 0, "Published revision")
}
