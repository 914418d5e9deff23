//go:build e2e

package controller_test

import (
	"path/filepath"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

const (
	imagePath       = "{.spec.template.spec.containers[0].image}"
	hashVersionPath = `{.metadata.annotations.karpenter\.k8s\.aws/ec2nodeclass-hash-version}`
)

func TestAPinnedReleaseAndItsUpgrade(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.WithChannel(s.StandaloneSpec()))
	s.StartKubernetes()
	const pinned = "interruption: {enabled: true}, controller: {version: 1.13.0}"
	s.cli(1, s.update(pinned), "helm template oci://public.ecr.aws/karpenter/karpenter-crd --version 1.13.0")
	chart := filepath.Join(cloudtest.Must(cloudtest.Must(modcache.ReleaseOf("1.13.0")).Dir(modcache.Provider)), "charts/karpenter-crd")
	s.cli(0, s.update(pinned, "-f", s.WriteFile("crds.yaml", s.Tool("helm", "template", chart).MustRun().Stdout)))
	s.ApplyChannel(s.ChannelURL())
	s.expect("deployment/karpenter", imagePath, ":1.13.0")

	old := s.StartKarpenter113()
	claim := s.launch()
	s.RegisterNode(claim)
	s.expect("nodeclaim/"+claim.Name, hashVersionPath, "v5")
	s.cli(0, []string{"update", "--exit-code"}, "No changes") // with the stored CRDs

	s.cli(0, s.update("interruption: {enabled: true}, controller: {version: 1.15.3}", "--fail-on", "replaces-nodes"), "this upgrade of Karpenter replaces no node")
	s.ApplyChannel(s.ChannelURL())
	s.expect("deployment/karpenter", imagePath, ":1.15.")
	old.Stop()
	s.StartKarpenter()
	s.expect("nodeclaim/"+claim.Name, hashVersionPath, "v6")
	s.expectKept(claim)
	s.launch()
}

func TestTheKarpenterThatKops136Ships(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops136, s.WithChannel(s.ExtendSpec()))
	s.StartKubernetes()
	s.ApplyBootstrap()
	s.cli(0, s.update("interruption: {enabled: true}"))
	s.ApplyChannel(s.ChannelURL())
	s.CronJob(names.Namespace, names.Patcher).MustRun()
	s.expect("deployment/karpenter", imagePath, ":1.13.")

	s.StartKarpenter113()
	claim := s.launch()
	s.expect("nodeclaim/"+claim.Name, hashVersionPath, "v5")
	s.PutEvent(lab.SpotWarning(lab.InstanceID(claim)))
	s.WaitUntilGone(claim)
}
