package snapshot

import (
	"context"
	"errors"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/doctor/policy"
)

// role returns nil if there is no controller, or if the role that it names does not exist.
func (g *gatherer) role(ctx context.Context) (*Role, error) {
	controller := g.Controller.Value
	if controller == nil || controller.RoleARN.Err != nil {
		return nil, nil //nolint:nilerr // the error stays with RoleARN, and is reported from there
	}
	if controller.RoleARN.Value == "" {
		return nil, errors.New("the controller's role is not known: it has no AWS_ROLE_ARN, and its ServiceAccount names none")
	}
	role := &Role{Name: LastSegment(controller.RoleARN.Value), Tags: map[string]string{}}
	out, err := g.aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: &role.Name})
	if cloud.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	role.ARN = aws.ToString(out.Role.Arn)
	for _, tag := range out.Role.Tags {
		role.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	if boundary := out.Role.PermissionsBoundary; boundary != nil && boundary.PermissionsBoundaryArn != nil {
		document, err := g.managedPolicy(ctx, boundary.PermissionsBoundaryArn)
		if err != nil {
			return nil, err
		}
		role.Boundary = &document
	}
	if err := g.addInlinePolicies(ctx, role); err != nil {
		return nil, err
	}
	return role, g.addManagedPolicies(ctx, role)
}

func (g *gatherer) addInlinePolicies(ctx context.Context, role *Role) error {
	for pages := iam.NewListRolePoliciesPaginator(g.aws.IAM, &iam.ListRolePoliciesInput{RoleName: &role.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, name := range page.PolicyNames {
			out, err := g.aws.IAM.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &role.Name, PolicyName: &name})
			if err != nil {
				return err
			}
			role.Policies = append(role.Policies, document("the inline policy "+name, out.PolicyDocument))
		}
	}
	return nil
}

func (g *gatherer) addManagedPolicies(ctx context.Context, role *Role) error {
	for pages := iam.NewListAttachedRolePoliciesPaginator(g.aws.IAM, &iam.ListAttachedRolePoliciesInput{RoleName: &role.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, attached := range page.AttachedPolicies {
			document, err := g.managedPolicy(ctx, attached.PolicyArn)
			if err != nil {
				return err
			}
			role.Policies = append(role.Policies, document)
		}
	}
	return nil
}

func (g *gatherer) managedPolicy(ctx context.Context, arn *string) (policy.Document, error) {
	about, err := g.aws.IAM.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: arn})
	if err != nil {
		return policy.Document{}, err
	}
	version, err := g.aws.IAM.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: arn, VersionId: about.Policy.DefaultVersionId})
	if err != nil {
		return policy.Document{}, err
	}
	return document("the managed policy "+aws.ToString(about.Policy.PolicyName), version.PolicyVersion.Document), nil
}

// document undoes the percent-encoding in which IAM returns a policy.
func document(name string, encoded *string) policy.Document {
	text, err := url.PathUnescape(aws.ToString(encoded))
	if err != nil {
		text = aws.ToString(encoded)
	}
	return policy.Document{Name: name, JSON: text}
}
