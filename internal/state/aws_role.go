package state

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// role returns nil if there is no controller, or if the role that it names does not exist.
func (r *reader) role(ctx context.Context) (*Role, error) {
	controller := r.Controller.Value
	if controller == nil || controller.RoleARN.Err != nil {
		return nil, nil //nolint:nilerr // the error stays with RoleARN, and is reported from there
	}
	if r.ControllerRole() == "" {
		return nil, errors.New("the controller's role is not known: it has no AWS_ROLE_ARN, and its ServiceAccount names none")
	}
	return r.roleNamed(ctx, r.ControllerRole())
}

// ControllerRole names the role of the live controller. It is empty if that is not known.
func (s *State) ControllerRole() string {
	switch controller := s.Controller.Value; {
	case controller == nil:
		return ""
	case controller.RoleARN.Value == "" && controller.UsesInstanceRole:
		return s.Cluster.ControlPlaneRole()
	default:
		return LastSegment(controller.RoleARN.Value)
	}
}

func (r *reader) readUsersRole(ctx context.Context) {
	if r.next.Files[addons.RolePolicyFile] != nil {
		r.UsersRole = fromAWS(ctx, r, func(ctx context.Context) (*Role, error) { return r.roleNamed(ctx, r.next.ControllerRole()) })
	}
}

// roleNamed returns nil if there is no such role.
func (r *reader) roleNamed(ctx context.Context, name string) (*Role, error) {
	role := &Role{Name: name, Tags: map[string]string{}}
	out, err := r.aws.IAM.GetRole(ctx, &awsiam.GetRoleInput{RoleName: &role.Name})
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
		document, err := r.managedPolicy(ctx, boundary.PermissionsBoundaryArn)
		if err != nil {
			return nil, err
		}
		role.Boundary = &document
	}
	if err := r.addInlinePolicies(ctx, role); err != nil {
		return nil, err
	}
	return role, r.addManagedPolicies(ctx, role)
}

func (r *reader) addInlinePolicies(ctx context.Context, role *Role) error {
	for pages := awsiam.NewListRolePoliciesPaginator(r.aws.IAM, &awsiam.ListRolePoliciesInput{RoleName: &role.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, name := range page.PolicyNames {
			out, err := r.aws.IAM.GetRolePolicy(ctx, &awsiam.GetRolePolicyInput{RoleName: &role.Name, PolicyName: &name})
			if err != nil {
				return err
			}
			role.Policies = append(role.Policies, document("the inline policy "+name, out.PolicyDocument))
		}
	}
	return nil
}

func (r *reader) addManagedPolicies(ctx context.Context, role *Role) error {
	for pages := awsiam.NewListAttachedRolePoliciesPaginator(r.aws.IAM, &awsiam.ListAttachedRolePoliciesInput{RoleName: &role.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, attached := range page.AttachedPolicies {
			document, err := r.managedPolicy(ctx, attached.PolicyArn)
			if err != nil {
				return err
			}
			role.Policies = append(role.Policies, document)
		}
	}
	return nil
}

func (r *reader) managedPolicy(ctx context.Context, arn *string) (iam.Document, error) {
	about, err := r.aws.IAM.GetPolicy(ctx, &awsiam.GetPolicyInput{PolicyArn: arn})
	if err != nil {
		return iam.Document{}, err
	}
	version, err := r.aws.IAM.GetPolicyVersion(ctx, &awsiam.GetPolicyVersionInput{PolicyArn: arn, VersionId: about.Policy.DefaultVersionId})
	if err != nil {
		return iam.Document{}, err
	}
	return document("the managed policy "+aws.ToString(about.Policy.PolicyName), version.PolicyVersion.Document), nil
}

func document(name string, encoded *string) iam.Document {
	return iam.Document{Name: name, JSON: iam.Unescape(encoded)}
}
