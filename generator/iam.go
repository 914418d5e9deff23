package generator

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/policy"
)

// The inline room kept for the policies that come and go with the flag, or grow with the pools.
const (
	interruptionReserve = 700
	supportReserve      = 2200
)

// renderIAM renders the controller's policies and, in standalone mode, its role.
func (d *draft) renderIAM() error {
	grants := d.grants()
	var batch kube.Batch
	if d.plan.Standalone() {
		if err := d.addJSON(addons.TrustFile, "iam/trust", grants); err != nil {
			return err
		}
		role := d.plan.IAM
		batch.Add(map[string]any{"Name": role.Role, "Path": role.Path, "Boundary": role.Boundary, "Tags": d.plan.Tags}, "cloudup/role")
	}

	builtins, err := d.builtinPolicies(grants)
	if err != nil {
		return err
	}
	cluster := d.plan.Cluster
	split, misfits := policy.Fit(policy.Request{
		Builtins:   builtins,
		Extras:     cluster.Config.IAM.Statements,
		InlineRoom: d.plan.IAM.InlineRoom,
		Earlier:    cluster.Facts.History.Statements,
	})
	for _, misfit := range misfits {
		at := cluster.ConfigAt.Path("iam.statements").Index(misfit.Extra)
		if misfit.Extra < 0 {
			at = cluster.At.Path("metadata.name")
		}
		d.report.Errorf(at, "%s", misfit.Message)
	}
	d.plan.Facts.Known.History.Statements = split.Slots

	for _, p := range split.Policies {
		task := d.policyTask(p)
		d.files[task.DocumentFile] = policy.JSON(p.Document())
		batch.Add(task, "cloudup/policy")
	}
	d.tasks = append(d.tasks, batch.Objects...)
	return batch.Err
}

func (d *draft) builtinPolicies(grants grants) ([]policy.Builtin, error) {
	var builtins []policy.Builtin
	for _, b := range []struct {
		slot    string
		wanted  bool
		reserve int
	}{
		{"interruption", d.plan.Interruption.Connects, interruptionReserve},
		{"launch", d.plan.Standalone(), 0},
		{"support", true, supportReserve},
	} {
		builtin := policy.Builtin{Policy: policy.Policy{Slot: b.slot}, Reserve: b.reserve}
		if b.wanted {
			document, err := kube.Render("iam/"+b.slot, grants)
			if err != nil {
				return nil, err
			}
			statements, _ := document.Object["Statement"].([]any) // nil if the template has none to make
			for _, statement := range statements {
				builtin.Statements = append(builtin.Statements, statement.(policy.Statement))
			}
		}
		builtins = append(builtins, builtin)
	}
	return builtins, nil
}

func (d *draft) policyTask(p policy.Policy) contents.Policy {
	task := contents.Policy{Name: names.InlinePolicyPrefix + p.Slot, Type: contents.Inline, Role: d.plan.IAM.Role}
	if p.Managed {
		task.Name, task.Type = d.plan.Name.ManagedPolicyPrefix()+p.Slot, contents.Managed
		task.Path, task.Tags = d.plan.IAM.Path, d.plan.Tags
	}
	task.DocumentFile = "iam/" + string(task.Type) + "-" + p.Slot + ".json"
	return task
}
