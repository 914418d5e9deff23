package generator

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// The characters of IAM's inline quota that are kept for two policies of ours, so that neither --interruption nor a new pool
// pushes the user's statements into another policy.
const (
	interruptionReserve = 700
	supportReserve      = 2200
)

// renderIAM renders the controller's policies and, in standalone mode, its role.
func (d *draft) renderIAM() error {
	grants := d.grants()
	var batch kube.Batch
	if d.decided.IAM.OurRole {
		if err := d.addJSON(addons.TrustFile, "iam/trust", grants); err != nil {
			return err
		}
		role := d.decided.IAM
		batch.Add(map[string]any{"Name": role.Role, "Path": role.Path, "Boundary": role.Boundary, "Tags": d.decided.Tags}, "cloudup/role")
	}

	builtins, err := d.builtinPolicies(grants)
	if err != nil {
		return err
	}
	cluster := d.decided.Cluster
	slots, placement, tooLarge := iam.Split(iam.SplitRequest{
		Builtins:   builtins,
		Extras:     iam.Statements(cluster.Config.IAM.Statements),
		InlineRoom: d.decided.IAM.InlineRoom,
		Earlier:    cluster.Facts.History.Statements,
	})
	for _, failure := range tooLarge {
		at := cluster.ConfigAt.Path("iam.statements").Index(failure.Extra)
		if failure.Extra < 0 {
			at = cluster.At.Path("metadata.name")
		}
		d.report.Errorf(at, "%s", failure.Message)
	}
	d.decided.Facts.Known.History.Statements = placement

	for _, slot := range slots {
		task := d.policyTask(slot)
		d.files[task.DocumentFile] = iam.NewPolicy(slot.Statements...).JSON()
		batch.Add(task, "cloudup/policy")
	}
	d.tasks = append(d.tasks, batch.Objects...)
	return batch.Err
}

func (d *draft) builtinPolicies(grants grants) ([]iam.Builtin, error) {
	var builtins []iam.Builtin
	for _, b := range []struct {
		slot    string
		wanted  bool
		reserve int
	}{
		{"interruption", d.decided.Interruption.ConnectsController, interruptionReserve},
		{"launch", d.decided.IAM.OurRole, 0},
		{"support", true, supportReserve},
	} {
		builtin := iam.Builtin{Slot: iam.Slot{Name: b.slot}, Reserve: b.reserve}
		if b.wanted {
			document, err := kube.Render("iam/"+b.slot, grants)
			if err != nil {
				return nil, err
			}
			statements, _ := document.Object["Statement"].([]any) // nil if the template has none to make
			for _, statement := range statements {
				builtin.Statements = append(builtin.Statements, iam.NewStatement(statement.(map[string]any)))
			}
		}
		builtins = append(builtins, builtin)
	}
	return builtins, nil
}

func (d *draft) policyTask(slot iam.Slot) contents.Policy {
	task := contents.Policy{Name: names.InlinePolicyPrefix + slot.Name, Type: contents.Inline, Role: d.decided.IAM.Role}
	if slot.Managed {
		task.Name, task.Type = d.decided.Name.ManagedPolicyPrefix()+slot.Name, contents.Managed
		task.Path, task.Tags = d.decided.IAM.Path, d.decided.Tags
	}
	task.DocumentFile = "iam/" + string(task.Type) + "-" + slot.Name + ".json"
	return task
}
