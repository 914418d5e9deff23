package generator

import (
	"fmt"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// The characters of IAM's inline quota that are kept for two policies of ours, so that neither --interruption nor a new pool
// pushes the user's statements into another policy.
const (
	interruptionReserve = 700
	supportReserve      = 2200
)

// renderIAM renders the controller's policies and, if it is ours, its role.
func (d *draft) renderIAM() error {
	grants, role := d.grants(), d.decided.IAM
	builtins, err := d.builtinPolicies(grants)
	if err == nil && (role.Kind == resolve.RoleOfPackage || role.Issuer != "") {
		err = d.addJSON(addons.TrustFile, "iam/trust", grants)
	}
	if err != nil {
		return err
	}

	var batch kube.Batch
	switch role.Kind {
	case resolve.RoleOfUser:
		d.addUsersPolicy(builtins)
		return nil
	case resolve.RoleOfPackage:
		batch.Add(map[string]any{"Name": role.Role, "Path": role.Path, "Boundary": role.Boundary, "Tags": d.decided.Tags}, "cloudup/role")
	case resolve.RoleOfControlPlane:
		// The Cluster must list each policy, so there is one, whatever is turned on.
		builtins = []iam.Builtin{{Slot: iam.Slot{Name: names.ControlPlanePolicy, Statements: statementsOf(builtins)}}}
	case resolve.RoleOfKopsAddon:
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
		if role.Kind == resolve.RoleOfControlPlane {
			d.checkKopsKeeps(task)
		}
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
		{"launch", d.decided.IAM.Kind != resolve.RoleOfKopsAddon, 0},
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

func statementsOf(builtins []iam.Builtin) []iam.Statement {
	var all []iam.Statement
	for _, builtin := range builtins {
		all = append(all, builtin.Statements...)
	}
	return all
}

// addUsersPolicy writes all that a role of the user's needs as one policy.
func (d *draft) addUsersPolicy(builtins []iam.Builtin) {
	policy := iam.NewPolicy(statementsOf(builtins)...).With(iam.Statements(d.decided.Cluster.Config.IAM.Statements))
	d.files[addons.RolePolicyFile] = policy.JSON()
	if policy.Size() > iam.MaxManaged {
		d.decided.Notes = append(d.decided.Notes, fmt.Sprintf("%s has %d characters, and a managed policy holds %d; divide its statements among several policies",
			addons.RolePolicyFile, policy.Size(), iam.MaxManaged))
	}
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
