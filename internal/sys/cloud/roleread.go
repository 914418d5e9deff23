package cloud

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// A Role is an IAM role, with all that decides what it may do.
type Role struct {
	Name, ARN string
	Tags      map[string]string
	Policies  []iam.Document
	Boundary  *iam.Document
}

// Role reads a role with its policies. It returns nil if there is no such role.
func (c *Clients) Role(ctx context.Context, name string) (*Role, error) {
	found, err := c.findRole(ctx, name)
	if found == nil {
		return nil, err
	}
	role := &Role{Name: name, ARN: found.arn, Tags: found.Tags}
	if found.PermissionsBoundary != "" {
		if role.Boundary, err = c.managedPolicy(ctx, &found.PermissionsBoundary); err != nil {
			return nil, err
		}
	}
	inline, err := c.inlinePolicies(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, policy := range inline {
		role.Policies = append(role.Policies, iam.Document{Name: "the inline policy " + policy.Name, JSON: policy.JSON})
	}
	attached, err := c.attachedPolicies(ctx, name)
	for _, a := range attached {
		policy, err := c.managedPolicy(ctx, a.PolicyArn)
		if err != nil {
			return nil, err
		}
		role.Policies = append(role.Policies, *policy)
	}
	return role, err
}

// HasRole reports whether a role exists.
func (c *Clients) HasRole(ctx context.Context, name string) (bool, error) {
	role, err := c.findRole(ctx, name)
	return role != nil, err
}

// A liveRole is a role that IAM has, in the form in which a package wants one.
type liveRole struct {
	contents.Role
	arn string
}

// findRole returns nil if there is no such role.
func (c *Clients) findRole(ctx context.Context, name string) (*liveRole, error) {
	out, err := c.IAM.GetRole(ctx, &awsiam.GetRoleInput{RoleName: &name})
	if IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading role %s: %w", name, err)
	}
	role := contents.Role{
		Name: name, Path: aws.ToString(out.Role.Path), Trust: []byte(iam.Unescape(out.Role.AssumeRolePolicyDocument)), Tags: tagsFromIAM(out.Role.Tags),
	}
	if boundary := out.Role.PermissionsBoundary; boundary != nil {
		role.PermissionsBoundary = aws.ToString(boundary.PermissionsBoundaryArn)
	}
	return &liveRole{role, aws.ToString(out.Role.Arn)}, nil
}

// inlinePolicies reads those of a role, each under its bare name.
func (c *Clients) inlinePolicies(ctx context.Context, role string) (policies []iam.Document, err error) {
	pages := awsiam.NewListRolePoliciesPaginator(c.IAM, &awsiam.ListRolePoliciesInput{RoleName: &role})
	listed, err := collect(ctx, pages, func(page *awsiam.ListRolePoliciesOutput) []string { return page.PolicyNames })
	for _, name := range listed {
		if out, err := c.IAM.GetRolePolicy(ctx, &awsiam.GetRolePolicyInput{RoleName: &role, PolicyName: &name}); err == nil {
			policies = append(policies, iam.Document{Name: name, JSON: iam.Unescape(out.PolicyDocument)})
		} else if !IsNotFound(err) { // It may have been deleted since it was listed.
			return nil, err
		}
	}
	return policies, err
}

func (c *Clients) attachedPolicies(ctx context.Context, role string) ([]types.AttachedPolicy, error) {
	pages := awsiam.NewListAttachedRolePoliciesPaginator(c.IAM, &awsiam.ListAttachedRolePoliciesInput{RoleName: &role})
	return collect(ctx, pages, func(page *awsiam.ListAttachedRolePoliciesOutput) []types.AttachedPolicy { return page.AttachedPolicies })
}

func (c *Clients) managedPolicy(ctx context.Context, arn *string) (*iam.Document, error) {
	about, err := c.IAM.GetPolicy(ctx, &awsiam.GetPolicyInput{PolicyArn: arn})
	if err != nil {
		return nil, err
	}
	text, err := c.policyVersion(ctx, arn, about.Policy.DefaultVersionId)
	return &iam.Document{Name: "the managed policy " + aws.ToString(about.Policy.PolicyName), JSON: text}, err
}

func (c *Clients) policyVersion(ctx context.Context, arn, version *string) (string, error) {
	out, err := c.IAM.GetPolicyVersion(ctx, &awsiam.GetPolicyVersionInput{PolicyArn: arn, VersionId: version})
	if err != nil {
		return "", err
	}
	return iam.Unescape(out.PolicyVersion.Document), nil
}
