package plan

import (
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// This file has what a Plan does about a role that the package does not make.

// checkUsersRole only warns of missing permissions, since a role may rightly be narrower than our policy.
func (p *planner) checkUsersRole() {
	wanted, name := p.next.Files[addons.RolePolicyFile], p.next.ControllerRole()
	switch role := p.UsersRole.Value; {
	case wanted == nil:
	case p.UsersRole.Err != nil:
		p.NotSeen = append(p.NotSeen, fmt.Sprintf("Whether your role %s allows what the controller needs: %v", name, p.UsersRole.Err))
	case role == nil:
		p.refuse("the role %s does not exist, so the controller could do nothing in AWS; correct spec.iam.role, or make the role from %s and %s, which `%s` writes",
			name, addons.TrustFile, addons.RolePolicyFile, p.renderCommand())
	default:
		var has [][]byte
		for _, policy := range role.Policies {
			has = append(has, []byte(policy.JSON))
		}
		lacking := iam.Lacking(has, wanted)
		if role.Boundary != nil {
			lacking = append(lacking, iam.Lacking([][]byte{[]byte(role.Boundary.JSON)}, wanted)...)
		}
		if len(lacking) > 0 {
			p.warn("your role %s allows less than the controller may need of %s; give it the statements in %s, which `%s` writes",
				name, list(lacking), addons.RolePolicyFile, p.renderCommand())
		}
	}
}

// listedPolicies names our managed policies that are to be created, or deleted, and that kops attaches to the control plane's role.
// kops fails if one of those does not exist.
func (p *Plan) listedPolicies(action cloud.Action) []string {
	var listed []string
	for _, change := range p.state.Resources.Value.Changes {
		if change.Action == action && change.Kind == cloud.KindManagedPolicy && slices.Contains(p.state.Spec.Value.ControlPlanePolicies, change.Name) {
			listed = append(listed, change.Name)
		}
	}
	return listed
}

func (p *planner) kopsStillAttaches() string {
	if listed := p.listedPolicies(cloud.Delete); len(listed) > 0 {
		return fmt.Sprintf("spec.externalPolicies lists %s, and kops would fail without it; the controller no longer uses it, so remove it with `%s`",
			list(listed), p.command("kops edit cluster"))
	}
	return ""
}
