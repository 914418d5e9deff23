package plan

import (
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// This file has what a Plan does about a role that the package does not make.

// checkUsersRole only warns of missing permissions, since a role may rightly be narrower than our policy.
func checkUsersRole(s *Situation) (d Decision) {
	wanted, name := s.Next.Files[addons.RolePolicyFile], s.Next.ControllerRole()
	switch role := s.UsersRole.Value; {
	case wanted == nil:
	case s.UsersRole.Err != nil:
		d.NotSeen = append(d.NotSeen, fmt.Sprintf("Whether your role %s allows what the controller needs: %v", name, s.UsersRole.Err))
	case role == nil:
		d.refuse("role-missing", "the role %s does not exist, so the controller could do nothing in AWS; correct spec.iam.role, or make the role from %s and %s, which `%s` writes",
			name, addons.TrustFile, addons.RolePolicyFile, s.RenderCommand())
	default:
		has := lists.Map(role.Policies, func(policy iam.Document) []byte { return []byte(policy.JSON) })
		lacking := iam.Lacking(has, wanted)
		if role.Boundary != nil {
			lacking = append(lacking, iam.Lacking([][]byte{[]byte(role.Boundary.JSON)}, wanted)...)
		}
		if len(lacking) > 0 {
			d.warn("role-too-narrow", "your role %s allows less than the controller may need of %s; give it the statements in %s, which `%s` writes",
				name, list(lacking), addons.RolePolicyFile, s.RenderCommand())
		}
	}
	return d
}

// listedPolicies names our managed policies that are to be created, or deleted, and that kops attaches to the control plane's role.
// kops fails if one of those does not exist.
func listedPolicies(s *Situation, action cloud.Action) []string {
	var listed []string
	for _, change := range s.Resources.Value.Changes {
		if change.Action == action && change.Kind == cloud.KindManagedPolicy && slices.Contains(s.Spec.Value.ControlPlanePolicies, change.Name) {
			listed = append(listed, change.Name)
		}
	}
	return listed
}

func kopsStillAttaches(s *Situation) string {
	if listed := listedPolicies(s, cloud.Delete); len(listed) > 0 {
		return fmt.Sprintf("spec.externalPolicies lists %s, and kops would fail without it; the controller no longer uses it, so remove it with `%s`",
			list(listed), s.Commands.Kops("edit cluster"))
	}
	return ""
}
