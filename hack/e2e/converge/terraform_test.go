//go:build e2e

package converge_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// TestOneTerraformApplyCarriesAChange follows docs/terraform.md on a cluster that OpenTofu makes.
func TestOneTerraformApplyCarriesAChange(t *testing.T) {
	s := newScene(t, lab.Kops137)
	infra := filepath.Join(s.Dir, "infra")
	tofu := func() {
		s.Tofu(infra, "init").MustRun()
		s.Tofu(infra, "apply", "-auto-approve").MustRun()
	}
	s.Kops(s.kops, "create", "-f", s.WriteFile("cluster.yaml", s.StandaloneSpec())).MustRun()
	s.Kops(s.kops, "update", "cluster", "--target", "terraform", "--out", infra, "--create-kube-config=false").MustRun()
	tofu()

	s.Contains(s.expectStatus(1, "apply", "-f", "addon.yaml", "--yes").Stderr, "--target terraform")
	s.Contains(s.expectStatus(0, "apply", "-f", "addon.yaml", "--target", "terraform", "--out", "infra", "--yes").Stdout, "terraform -chdir=infra apply")
	s.Equal("whether there is a queue before Terraform has run", false, s.hasQueue())
	tofu()
	s.boot()
	s.expectStatus(0, "apply", "--exit-code")
	_, old := s.join()

	s.ReplaceSpec(s.kops, s.Edited(s.StandaloneSpec(), "MemoryQoS", "KubeletPSI"))
	s.Contains(s.expectStatus(0, "apply", "--yes").Stdout, "1 will be replaced")
	tofu()
	s.controlPlane.ApplyChannels()
	s.expectStatus(0, "apply", "--exit-code")
	s.WaitUntilDrifted(old)
	node, _ := s.join()
	s.Equal("the feature gate", true, node.Kubelet.FeatureGates["KubeletPSI"])

	s.expectStatus(0, "apply", "--interruption=false", "--yes")
	plan := s.Tofu(infra, "plan", "-target=module.karpenter").MustRun().Stdout
	s.Equal("whether the module changes while the controller reads the queue:\n"+plan, true, strings.Contains(plan, "No changes"))
	tofu()
	s.Equal("whether the queue has stayed", true, s.hasQueue())
	s.controlPlane.Run(s.cli("apply", "--yes"))
	tofu()
	s.Equal("whether the queue has stayed", false, s.hasQueue())
	s.expectStatus(0, "apply", "--exit-code")
}
