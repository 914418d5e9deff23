//go:build e2e

package controller_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// sync does what Argo CD or Flux would: it applies the kustomization on the server's side, until the CRDs are there for the pools.
func (s scene) sync() {
	s.t.Helper()
	s.cli(0, []string{"render", "--out", "packages"})
	apply := s.Kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=gitops", "--kustomize", "packages/"+s.ClusterName)
	if apply.Run().ExitCode != 0 {
		s.Kubectl("wait", "--for=condition=Established", "crd", "--all").MustRun()
		apply.MustRun()
	}
}

func TestDeliveryByOthers(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.StandaloneSpec())
	s.StartKubernetes()
	expectQueue := func(want bool) {
		t.Helper()
		queues := cloudtest.Must(sqs.NewFromConfig(s.AWS).ListQueues(t.Context(), &sqs.ListQueuesInput{}))
		if got := strings.Contains(strings.Join(queues.QueueUrls, " "), "lab-example-com-karpenter"); got != want {
			t.Fatalf("our queue exists: %t, want %t", got, want)
		}
	}

	s.cli(0, s.update("delivery: external, interruption: {enabled: true}"), "have your delivery tool apply")
	expectQueue(true)
	s.UpdateCluster(lab.Kops137)
	s.ApplyBootstrap("kops-controller.addons.k8s.io")
	if s.Kubectl("get", "--namespace", "kube-system", "deployment/karpenter").Run().ExitCode == 0 {
		t.Fatal("kops has delivered the package")
	}
	s.cli(2, []string{"status", "--exit-code", "--timeout=2m"})

	s.sync()
	controlPlane := s.NewControlPlane()
	controlPlane.RollOut()
	claim := s.launch()
	s.RegisterNode(claim)
	s.cli(0, []string{"doctor", "--timeout=2m"}, "No problems found", "!left-behind")
	s.cli(0, []string{"status", "--exit-code", "--timeout=2m"}, "others apply the manifests")

	s.cli(0, s.update("delivery: external, interruption: {enabled: false}"), "the cluster still uses the queue")
	expectQueue(true)
	s.sync()
	controlPlane.RollOut()
	s.cli(0, []string{"update", "--yes"})
	expectQueue(false)
	s.expectKept(claim)
}
