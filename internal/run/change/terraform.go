package change

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

// This file has what `apply` does differently on a cluster that Terraform manages. It changes nothing in AWS:
// it writes kops's output and our module to one folder, so that one `terraform apply` carries the change.

// defaultKopsOut is where kops writes its Terraform output.
const defaultKopsOut = "out/terraform"

// settleTarget takes the target and the folders that the user has left open from the last run.
func (a *application) settleTarget(ctx context.Context, c *state.Cluster) error {
	folder, err := c.Folder(ctx)
	if err != nil {
		return err
	}
	recorded, err := folder.Target(ctx)
	if a.Target != plan.Terraform && (a.Target == plan.Direct || recorded.KopsOut == "") {
		a.Target, a.KopsOut = plan.Direct, ""
		return err
	}
	a.Target, a.KopsOut = plan.Terraform, filepath.Clean(cmp.Or(a.KopsOut, recorded.KopsOut, defaultKopsOut))
	if a.Out = recorded.Out; a.Out == "" || recorded.KopsOut != "" && recorded.KopsOut != a.KopsOut {
		a.Out = filepath.Join(a.KopsOut, "karpenter")
	}
	return err
}

// writeTerraform writes kops's output and our module. It returns the last plan, or nil if nothing more can be done until Terraform has run.
func (a *application) writeTerraform(ctx context.Context) (last *plan.Plan, err error) {
	p := a.first
	settled := p.Kops.NothingToDo && !p.Refused() && !p.AwaitsTerraform() && len(p.Delivery.NotShipped) == 0
	if !p.PrecedesKops() && !p.Refused() {
		err = a.executor(p, a.systems).execute(ctx, plan.RecordTarget, plan.WriteModule)
	}
	if a.Reviewed = p.NextRevision; err == nil && settled {
		last, err = a.updateIfSame(ctx)
	}
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(a.Progress, "==> kops update cluster --target terraform")
	if err := a.kops.UpdateCluster(ctx, a.cluster.Cluster, a.KopsOut, io.Discard, a.Progress); err != nil {
		return nil, err
	}
	return last, a.callModule()
}

// updateIfSame updates if what kops has in AWS renders to the package that was previewed. If not, Terraform has a launch template to change first.
func (a *application) updateIfSame(ctx context.Context) (*plan.Plan, error) {
	p, systems, err := a.replan(ctx, a.cluster, a.render)
	if err != nil || p.NextRevision != a.Reviewed {
		return nil, err
	}
	if p.Refused() {
		return nil, p.Err()
	}
	return p, a.executor(p, systems).execute(ctx)
}

// callModule follows each write of kops's output or of the module.
func (a *application) callModule() error {
	module := kopscli.Module{Dir: filepath.Join(a.first.PackageDir(), addons.TerraformDir), KopsRole: a.first.Cluster.KopsRole()}
	_, err := os.Stat(filepath.Join(module.Dir, "main.tf"))
	module.Exists = err == nil
	return kopscli.CallModule(a.KopsOut, module)
}

func (a *application) adviseTerraform() plan.Advice {
	terraform := "terraform " + shell.Words("-chdir="+a.KopsOut)
	return plan.Advice{Text: "Apply kops's output and our module:", Command: terraform + " init && " + terraform + " apply"}
}

// awaitTerraform ends a run whose change Terraform has yet to make.
func (a *application) awaitTerraform() error {
	commands := a.first.Commands
	commands.ApplyKnowsTerraform = true
	again := plan.Advice{
		Text:    "Run this again. It waits until the cluster has the change, and does what is left:",
		Command: commands.Ours("apply", "--target", "terraform", "--out", a.KopsOut, "--yes"),
	}
	out := &page{}
	out.line("Wrote %s. The cluster does not have the change yet.", a.KopsOut)
	out.nextSteps([]plan.Advice{a.adviseTerraform(), again})
	return out.writeTo(a.text())
}
