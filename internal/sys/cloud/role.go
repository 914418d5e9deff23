package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// planIAM looks at each role that a package can use, so that a change of role leaves nothing behind.
func (p *planner) planIAM(ctx context.Context) error {
	own, err := p.clients.findRole(ctx, p.cluster.Role())
	if err != nil {
		return err
	}
	var roles []string // those whose policies we may change
	want, wanted := first(p.want.Roles), len(p.want.Roles) > 0
	owned := own != nil && p.owns(KindRole, p.cluster.Role(), own.Tags, wanted)
	if owned {
		roles = append(roles, p.cluster.Role())
	}
	for _, name := range p.cluster.RolesOfKops() {
		if name == p.cluster.ControlPlaneRole() && !p.wantsPolicyOn(name) {
			continue // Most users' credentials need no access to it. findPolicies notices a policy of ours that is left there.
		}
		if usable, err := p.checkKopsRole(ctx, name); err != nil {
			return err
		} else if usable {
			roles = append(roles, name)
		}
	}
	switch {
	case wanted && own == nil:
		p.createRole(want)
	case wanted && owned:
		if err := p.updateRole(ctx, own.Role, want); err != nil {
			return err
		}
	}

	held, err := p.findPolicies(ctx, roles)
	if err != nil {
		return fmt.Errorf("reading IAM policies: %w", err)
	}
	if err := p.planPolicies(ctx, held); err != nil {
		return err
	}
	if owned && !wanted {
		p.Granted.Roles = append(p.Granted.Roles, own.Role)
		return p.deleteRole(ctx, held.others[p.cluster.Role()])
	}
	return nil
}

func (p *planner) wantsPolicyOn(role string) bool {
	return slices.ContainsFunc(p.want.Policies, func(policy contents.Policy) bool { return policy.Role == role })
}

// checkKopsRole reports whether a role of kops's exists and is this cluster's.
func (p *planner) checkKopsRole(ctx context.Context, name string) (bool, error) {
	needed := p.wantsPolicyOn(name)
	role, err := p.clients.findRole(ctx, name)
	if err != nil {
		return false, err
	}
	switch {
	case role != nil && role.Tags[p.cluster.OwnershipTag()] == "owned":
		return true, nil
	case needed && role != nil:
		p.conflict("role %s lacks kops's tag %s=owned, so it may not be this cluster's; `kops update cluster` restores the tag", name, p.cluster.OwnershipTag())
	case needed && !slices.Contains(p.plannedByKops, name):
		p.conflict("kops's role for Karpenter, %s, does not exist yet; run `kops update cluster` first", name)
	}
	return false, nil
}

func pathOrRoot(path string) string { return cmp.Or(path, "/") }

func (p *planner) createRole(want contents.Role) {
	p.record(Create, KindRole, want.Name)
	p.grant(taskName(KindRole, want.Name), &step{what: "creating role " + want.Name, write: call(p.clients.IAM.CreateRole, &awsiam.CreateRoleInput{
		RoleName:                 &want.Name,
		Path:                     aws.String(pathOrRoot(want.Path)),
		AssumeRolePolicyDocument: aws.String(jsondoc.Line(want.Trust)),
		PermissionsBoundary:      optional(want.PermissionsBoundary),
		Tags:                     tags(want.Tags).forIAM(),
	})})
}

func (p *planner) updateRole(ctx context.Context, have, want contents.Role) error {
	api, name, task := p.clients.IAM, &want.Name, taskName(KindRole, want.Name)
	if have.Path != pathOrRoot(want.Path) {
		p.conflict("role %s has the path %s, and IAM cannot move it to %s; set spec.iam.path to %s, or delete the role and run again, "+
			"which cuts Karpenter off from AWS until it restarts with the new role", want.Name, have.Path, pathOrRoot(want.Path), have.Path)
	}
	changed := p.recordUpdate(KindRole, want.Name, roleSettings(have), roleSettings(want))
	if err := p.planTrust(ctx, want.Name, string(have.Trust), string(want.Trust)); err != nil {
		return err
	}
	p.planBoundary(want.Name, have.PermissionsBoundary, want.PermissionsBoundary)
	p.grant(task, retag("role "+want.Name, have.Tags, want.Tags,
		func(keys []string) write {
			return call(api.UntagRole, &awsiam.UntagRoleInput{RoleName: name, TagKeys: keys})
		},
		func(t tags) write { return call(api.TagRole, &awsiam.TagRoleInput{RoleName: name, Tags: t.forIAM()}) })...)
	if changed {
		p.Changes[len(p.Changes)-1].Deferred = len(p.grants[task]) == 0
	}
	return nil
}

func roleSettings(role contents.Role) settings {
	return settings{"trust": policyText(string(role.Trust)), "permissionsBoundary": role.PermissionsBoundary}.withTags(role.Tags)
}

func (p *planner) deleteRole(ctx context.Context, others otherPolicies) error {
	api, name := p.clients.IAM, p.cluster.Role()
	pages := awsiam.NewListInstanceProfilesForRolePaginator(api, &awsiam.ListInstanceProfilesForRoleInput{RoleName: &name})
	profiles, err := collect(ctx, pages, func(page *awsiam.ListInstanceProfilesForRoleOutput) []types.InstanceProfile {
		return page.InstanceProfiles
	})
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("reading role %s: %w", name, err)
	}
	for _, profile := range profiles {
		p.conflict("role %s has to go, but is in the instance profile %s; take it out first", name, aws.ToString(profile.InstanceProfileName))
	}
	if len(others.names) > 0 {
		p.conflict("role %s has to go, but has policies that are not ours; remove them first: %s", name, strings.Join(others.names, ", "))
	}
	p.record(Delete, KindRole, name)
	p.revoke(&step{
		what:    "deleting role " + name,
		write:   call(api.DeleteRole, &awsiam.DeleteRoleInput{RoleName: &name}).unlessGone(),
		retryOn: []string{codeDeleteConflict},
	})
	return nil
}

// planTrust changes who may assume our role in two steps. The running controller has a token of the old OIDC issuer
// until the control plane has rolled, so Grant makes the role trust the old and the new, and only Revoke narrows that.
func (p *planner) planTrust(ctx context.Context, role, haveText, wantText string) error {
	have, err := iam.Parse(haveText)
	if err != nil {
		return fmt.Errorf("reading the trust policy of role %s: %w", role, err)
	}
	want, err := iam.Parse(wantText)
	if err != nil || have.Equal(want) {
		return err
	}
	put := func(verb string, trust iam.Policy) *step {
		in := &awsiam.UpdateAssumeRolePolicyInput{RoleName: &role, PolicyDocument: new(trust.String())}
		return &step{what: verb + " the trust policy of role " + role, write: call(p.clients.IAM.UpdateAssumeRolePolicy, in)}
	}

	// To drop a statement that denies is to widen, so that need not wait.
	old := slices.DeleteFunc(want.Lacks(have.Statements), iam.Statement.Denies)
	if len(old) == 0 {
		p.grant(taskName(KindRole, role), put("updating", want))
		return nil
	}
	both := want.With(old)
	if p.Granted.Roles[0].Trust = both.JSON(); len(have.Lacks(both.Statements))+len(both.Lacks(have.Statements)) > 0 {
		if err := p.checkTrustSize(ctx, role, both); err != nil {
			return err
		}
		p.grant(taskName(KindRole, role), put("widening", both))
	}
	p.revoke(put("narrowing", want))
	p.RevokedIssuers = lists.Without(have.OIDCIssuers(), want.OIDCIssuers())
	return nil
}

// checkTrustSize refuses a plan for which there is no room. It does not make room, since any issuer may be the one in use.
func (p *planner) checkTrustSize(ctx context.Context, role string, trust iam.Policy) error {
	if trust.Size() <= iam.MaxTrust {
		return nil
	}
	quota, err := p.raisedQuota(ctx, "AssumeRolePolicySizeQuota", iam.MaxTrust)
	if err == nil && trust.Size() > quota {
		p.conflict("role %s has no room to trust the old and the new together: that takes %d characters, and a trust policy holds %d; "+
			"remove from it, with `aws iam update-assume-role-policy`, what no token in use relies on, or raise the account's quota for the length of a trust policy",
			role, trust.Size(), quota)
	}
	return err
}

// planBoundary takes any new permissions boundary to narrow, since we do not read what it allows.
func (p *planner) planBoundary(role, have, want string) {
	switch want {
	case have:
	case "":
		in := &awsiam.DeleteRolePermissionsBoundaryInput{RoleName: &role}
		p.grant(taskName(KindRole, role), &step{what: "removing the boundary of role " + role, write: call(p.clients.IAM.DeleteRolePermissionsBoundary, in)})
	default:
		in := &awsiam.PutRolePermissionsBoundaryInput{RoleName: &role, PermissionsBoundary: &want}
		p.Granted.Roles[0].PermissionsBoundary = have
		p.revoke(&step{what: "setting the boundary of role " + role, write: call(p.clients.IAM.PutRolePermissionsBoundary, in)})
	}
}
