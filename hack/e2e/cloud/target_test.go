//go:build e2e

package cloud_test

import (
	"path/filepath"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// This follows docs/terraform.md on a cluster that OpenTofu has made from the output of stock kops.
func TestAClusterThatTerraformManagesIsLeftToIt(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	l.StartAWS()
	infra, kops := filepath.Join(l.Dir, "infra"), l.Kops(lab.Kops137)
	cli := func(args ...string) *lab.Command {
		cmd := l.CLI(args...)
		cmd.Env = kops.Env
		return cmd
	}
	tofu := func(args ...string) { l.Tofu(infra, args...).MustRun() }
	l.Kops(lab.Kops137, "create", "-f", l.WriteFile("cluster.yaml", l.StandaloneSpec())).MustRun()
	l.Kops(lab.Kops137, "update", "cluster", "--target", "terraform", "--out", infra, "--create-kube-config=false").MustRun()
	tofu("init")
	tofu("apply", "-auto-approve")

	refused := cli("apply", "--kops", kops.Path, "--yes").Run()
	l.Equal("the exit status of apply", 1, refused.ExitCode)
	l.Contains(refused.String(), "Terraform manages "+l.ClusterName)

	cli("update", "--target", "terraform", "--out", "infra/karpenter", "--yes").MustRun()
	l.WriteFile("infra/karpenter.tf", `module "karpenter" { source = "./karpenter/`+l.ClusterName+`/terraform" }`)
	tofu("init")
	tofu("apply", "-auto-approve", "-target=module.karpenter")
	l.Contains(cli("update", "--yes").MustRun().String(), "Published revision", "--target terraform")

	// A change that names no target, as doctor advises one, still goes through the module.
	l.Contains(cli("update", "--interruption", "--yes").MustRun().String(), "Wrote the package, with its Terraform module, to infra/karpenter/")
	l.Contains(l.Tofu(infra, "plan", "-target=module.karpenter").MustRun().Stdout, "aws_sqs_queue", "0 to destroy")
	refused = cli("update", "--interruption", "--target", "direct", "--yes").Run()
	l.Equal("the exit status of a direct update", 1, refused.ExitCode)
	l.Contains(refused.String(), "--switch-target")
}
