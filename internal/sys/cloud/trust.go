package cloud

import (
	"context"
	"fmt"
	"slices"

	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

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
	put := func(verb string, trust iam.Policy) step {
		in := &awsiam.UpdateAssumeRolePolicyInput{RoleName: &role, PolicyDocument: new(trust.String())}
		return step{what: verb + " the trust policy of role " + role, write: call(p.clients.IAM.UpdateAssumeRolePolicy, in)}
	}

	// To drop a statement that denies is to widen, so that need not wait.
	old := slices.DeleteFunc(want.Lacks(have.Statements), iam.Statement.Denies)
	if len(old) == 0 {
		p.grant(taskName(KindRole, role), put("updating", want))
		return nil
	}
	if both := want.With(old); len(have.Lacks(both.Statements))+len(both.Lacks(have.Statements)) > 0 {
		if err := p.checkTrustSize(ctx, role, both); err != nil {
			return err
		}
		p.grant(taskName(KindRole, role), put("widening", both))
	}
	p.revoke(put("narrowing", want))
	p.revokedIssuers = lists.Without(have.OIDCIssuers(), want.OIDCIssuers())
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
		p.grant(taskName(KindRole, role), step{what: "removing the boundary of role " + role, write: call(p.clients.IAM.DeleteRolePermissionsBoundary, in)})
	default:
		in := &awsiam.PutRolePermissionsBoundaryInput{RoleName: &role, PermissionsBoundary: &want}
		p.revoke(step{what: "setting the boundary of role " + role, write: call(p.clients.IAM.PutRolePermissionsBoundary, in)})
	}
}
