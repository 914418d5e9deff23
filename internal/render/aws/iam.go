package aws

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// The characters of IAM's inline quota that are kept for two policies of ours, so that neither --interruption nor a new pool
// pushes the user's statements into another policy.
const (
	interruptionReserve = 700
	supportReserve      = 2200
)

// addIAM renders the controller's policies and, if it is ours, its role.
func (r *Rendered) addIAM(d *resolve.Decisions, grants grants, report *problem.Report) error {
	role := d.IAM
	builtins, err := builtinPolicies(d, grants)
	if err == nil && (role.Kind == resolve.RoleOfPackage || role.Issuer != "") {
		err = r.addJSON(addons.TrustFile, "iam/trust", grants)
	}
	if err != nil {
		return err
	}

	switch role.Kind {
	case resolve.RoleOfUser:
		r.addUsersPolicy(builtins, d.Cluster, report)
		return nil
	case resolve.RoleOfPackage:
		r.Tasks.Add(map[string]any{"Name": role.Role, "Path": role.Path, "Boundary": role.Boundary, "Tags": d.Tags}, "cloudup/role")
	case resolve.RoleOfControlPlane:
		// The Cluster must list each policy, so there is one, whatever is turned on.
		builtins = []iam.Builtin{{Slot: iam.Slot{Name: names.ControlPlanePolicy, Statements: statementsOf(builtins)}}}
	case resolve.RoleOfKopsAddon:
	}
	cluster := d.Cluster
	slots, placement, tooLarge := iam.Split(iam.SplitRequest{
		Builtins:   builtins,
		Extras:     iam.Statements(cluster.Config.IAM.Statements),
		InlineRoom: d.IAM.InlineRoom,
		Earlier:    cluster.Facts.History.Statements,
	})
	for _, failure := range tooLarge {
		at := cluster.ConfigAt.Path("iam.statements").Index(failure.Extra)
		if failure.Extra < 0 {
			at = cluster.At.Path("metadata.name")
		}
		report.Error("over-limit", at, "%s", failure.Message)
	}
	r.Placement = placement

	for _, slot := range slots {
		task := policyTask(d, slot)
		r.Files[task.DocumentFile] = iam.NewPolicy(slot.Statements...).JSON()
		r.Tasks.Add(task, "cloudup/policy")
		if role.Kind == resolve.RoleOfControlPlane {
			checkKopsKeeps(d, task, report)
		}
	}
	return nil
}

func builtinPolicies(d *resolve.Decisions, grants grants) ([]iam.Builtin, error) {
	var builtins []iam.Builtin
	for _, b := range []struct {
		slot    string
		wanted  bool
		reserve int
	}{
		{"interruption", d.Interruption.ConnectsController, interruptionReserve},
		{"launch", d.IAM.Kind != resolve.RoleOfKopsAddon, 0},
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
func (r *Rendered) addUsersPolicy(builtins []iam.Builtin, c *input.Cluster, report *problem.Report) {
	policy := iam.NewPolicy(statementsOf(builtins)...).With(iam.Statements(c.Config.IAM.Statements))
	r.Files[addons.RolePolicyFile] = policy.JSON()
	if policy.Size() > iam.MaxManaged {
		report.Note("%s has %d characters, and a managed policy holds %d; divide its statements among several policies",
			addons.RolePolicyFile, policy.Size(), iam.MaxManaged)
	}
}

func policyTask(d *resolve.Decisions, slot iam.Slot) contents.Policy {
	task := contents.Policy{Name: names.InlinePolicyPrefix + slot.Name, Type: contents.Inline, Role: d.IAM.Role}
	if slot.Managed {
		task.Name, task.Type = d.Name.ManagedPolicyPrefix()+slot.Name, contents.Managed
		task.Path, task.Tags = d.IAM.Path, d.Tags
	}
	task.DocumentFile = "iam/" + string(task.Type) + "-" + slot.Name + ".json"
	return task
}

// checkKopsKeeps warns of a policy on the control plane's role that the Cluster does not list.
// That is no error, since kops fails on a listed policy that does not exist yet.
func checkKopsKeeps(d *resolve.Decisions, policy contents.Policy, report *problem.Report) {
	if cluster := d.Cluster; !slices.Contains(resolve.ControlPlanePolicies(cluster.Cluster), policy.Name) {
		report.Warn("policy-not-listed", cluster.At.Spec("externalPolicies"),
			"each `kops update cluster` detaches our policy from the control plane's role, and Karpenter then fails until our next update; "+
				"once the first update has made the policy, list %s here under master (control-plane in v1alpha3)", d.Account.IAMARN("policy"+policy.Path+policy.Name))
	}
}
