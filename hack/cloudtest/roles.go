package cloudtest

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

const noEntity = "NoSuchEntity"

type iamTags map[string]types.Tag

func (t iamTags) add(tags []types.Tag) iamTags {
	for _, tag := range tags {
		t[*tag.Key] = tag
	}
	return t
}

type role struct {
	types.Role
	created  time.Duration
	tags     iamTags
	inline   map[string]string
	attached map[string]bool // by ARN
}

func (a api) role(name *string) *role { return lookup(a.roles, name, noEntity) }

func (a api) settledRole(name *string) *role {
	refuseIf(a.Now < a.role(name).created+a.Lag, noEntity)
	return a.role(name)
}

func escaped(document string) *string { return aws.String(url.PathEscape(document)) }

// checkedSize returns what a document counts against a quota.
func checkedSize(document string) int {
	var parsed struct{ Statement []struct{ Sid string } }
	refuseIf(json.Unmarshal([]byte(document), &parsed) != nil || len(parsed.Statement) == 0, "MalformedPolicyDocument")
	seen := map[string]bool{}
	for _, s := range parsed.Statement {
		refuseIf(s.Sid != "" && seen[s.Sid], "MalformedPolicyDocument")
		seen[s.Sid] = true
	}
	return len(strings.Join(strings.Fields(document), ""))
}

func (a api) CreateRole(in *iam.CreateRoleInput) *iam.CreateRoleOutput {
	refuseIf(a.roles[*in.RoleName] != nil, "EntityAlreadyExists")
	r := &role{created: a.Now, tags: iamTags{}.add(in.Tags), inline: map[string]string{}, attached: map[string]bool{}}
	r.Role = types.Role{RoleName: in.RoleName, Path: in.Path, AssumeRolePolicyDocument: escaped(*in.AssumeRolePolicyDocument)}
	if in.PermissionsBoundary != nil {
		r.PermissionsBoundary = &types.AttachedPermissionsBoundary{PermissionsBoundaryArn: in.PermissionsBoundary}
	}
	a.roles[*in.RoleName] = r
	return &iam.CreateRoleOutput{}
}

func (a api) GetRole(in *iam.GetRoleInput) *iam.GetRoleOutput {
	found := a.role(in.RoleName).Role
	found.Tags = values(a.role(in.RoleName).tags)
	return &iam.GetRoleOutput{Role: &found}
}

func (a api) DeleteRole(in *iam.DeleteRoleInput) *iam.DeleteRoleOutput {
	r := a.role(in.RoleName)
	refuseIf(len(r.inline)+len(r.attached) > 0, "DeleteConflict")
	delete(a.roles, *in.RoleName)
	return &iam.DeleteRoleOutput{}
}

func (a api) UpdateAssumeRolePolicy(in *iam.UpdateAssumeRolePolicyInput) *iam.UpdateAssumeRolePolicyOutput {
	refuseIf(checkedSize(*in.PolicyDocument) > a.TrustQuota, "LimitExceeded")
	a.role(in.RoleName).AssumeRolePolicyDocument = escaped(*in.PolicyDocument)
	return &iam.UpdateAssumeRolePolicyOutput{}
}

func (a api) PutRolePermissionsBoundary(in *iam.PutRolePermissionsBoundaryInput) *iam.PutRolePermissionsBoundaryOutput {
	a.role(in.RoleName).PermissionsBoundary = &types.AttachedPermissionsBoundary{PermissionsBoundaryArn: in.PermissionsBoundary}
	return &iam.PutRolePermissionsBoundaryOutput{}
}

func (a api) DeleteRolePermissionsBoundary(in *iam.DeleteRolePermissionsBoundaryInput) *iam.DeleteRolePermissionsBoundaryOutput {
	a.role(in.RoleName).PermissionsBoundary = nil
	return &iam.DeleteRolePermissionsBoundaryOutput{}
}

func (a api) TagRole(in *iam.TagRoleInput) *iam.TagRoleOutput {
	a.role(in.RoleName).tags.add(in.Tags)
	return &iam.TagRoleOutput{}
}

func (a api) UntagRole(in *iam.UntagRoleInput) *iam.UntagRoleOutput {
	deleteKeys(a.role(in.RoleName).tags, in.TagKeys)
	return &iam.UntagRoleOutput{}
}

func (api) ListInstanceProfilesForRole(*iam.ListInstanceProfilesForRoleInput) *iam.ListInstanceProfilesForRoleOutput {
	return &iam.ListInstanceProfilesForRoleOutput{}
}

func (a api) PutRolePolicy(in *iam.PutRolePolicyInput) *iam.PutRolePolicyOutput {
	r := a.settledRole(in.RoleName)
	size := checkedSize(*in.PolicyDocument)
	for name, document := range r.inline {
		if name != *in.PolicyName {
			size += checkedSize(document)
		}
	}
	refuseIf(size > 10240, "LimitExceeded")
	r.inline[*in.PolicyName] = *in.PolicyDocument
	return &iam.PutRolePolicyOutput{}
}

func (a api) GetRolePolicy(in *iam.GetRolePolicyInput) *iam.GetRolePolicyOutput {
	document, ok := a.role(in.RoleName).inline[*in.PolicyName]
	refuseIf(!ok, noEntity)
	return &iam.GetRolePolicyOutput{PolicyDocument: escaped(document)}
}

func (a api) ListRolePolicies(in *iam.ListRolePoliciesInput) *iam.ListRolePoliciesOutput {
	names, next := page(keys(a.role(in.RoleName).inline), in.Marker)
	return &iam.ListRolePoliciesOutput{PolicyNames: names, Marker: next, IsTruncated: next != nil}
}

func (a api) DeleteRolePolicy(in *iam.DeleteRolePolicyInput) *iam.DeleteRolePolicyOutput {
	refuseIf(a.role(in.RoleName).inline[*in.PolicyName] == "", noEntity)
	delete(a.role(in.RoleName).inline, *in.PolicyName)
	return &iam.DeleteRolePolicyOutput{}
}

func (a api) GetAccountSummary(*iam.GetAccountSummaryInput) *iam.GetAccountSummaryOutput {
	return &iam.GetAccountSummaryOutput{SummaryMap: map[string]int32{
		"AttachedPoliciesPerRoleQuota": int32(a.AttachmentQuota), "AssumeRolePolicySizeQuota": int32(a.TrustQuota),
	}}
}
