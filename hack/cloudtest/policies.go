package cloudtest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

type policy struct {
	types.Policy
	created  time.Duration
	tags     iamTags
	versions []types.PolicyVersion // newest first
	written  int
}

func (a api) policy(arn *string) *policy { return lookup(a.policies, arn, noEntity) }

func (p *policy) addVersion(document string, isDefault bool) {
	refuseIf(len(p.versions) == 5 || checkedSize(document) > 6144, "LimitExceeded")
	p.written++
	id := aws.String(fmt.Sprintf("v%d", p.written))
	version := types.PolicyVersion{VersionId: id, Document: escaped(document), CreateDate: aws.Time(time.Unix(int64(p.written), 0))}
	p.versions = slices.Insert(p.versions, 0, version)
	if isDefault {
		p.DefaultVersionId = id
	}
}

func (p *policy) version(id *string) int {
	i := slices.IndexFunc(p.versions, func(v types.PolicyVersion) bool { return *v.VersionId == *id })
	refuseIf(i < 0, noEntity)
	return i
}

func (a api) holders(arn *string) []types.PolicyRole {
	var holders []types.PolicyRole
	for _, r := range values(a.roles) {
		if r.attached[*arn] {
			holders = append(holders, types.PolicyRole{RoleName: r.RoleName})
		}
	}
	return holders
}

func (a api) CreatePolicy(in *iam.CreatePolicyInput) *iam.CreatePolicyOutput {
	for _, p := range a.policies {
		refuseIf(*p.PolicyName == *in.PolicyName, "EntityAlreadyExists")
	}
	path := cmp.Or(aws.ToString(in.Path), "/")
	p := &policy{created: a.Now, tags: iamTags{}.add(in.Tags)}
	p.Policy = types.Policy{PolicyName: in.PolicyName, Path: &path, Arn: aws.String(Place.IAMARN("policy" + path + *in.PolicyName))}
	p.addVersion(*in.PolicyDocument, true)
	a.policies[*p.Arn] = p
	return &iam.CreatePolicyOutput{Policy: &p.Policy}
}

func (a api) ListPolicies(in *iam.ListPoliciesInput) *iam.ListPoliciesOutput {
	found, next := page(values(a.policies), in.Marker)
	out := &iam.ListPoliciesOutput{Marker: next, IsTruncated: next != nil}
	for _, p := range found {
		out.Policies = append(out.Policies, p.Policy)
	}
	return out
}

func (a api) GetPolicy(in *iam.GetPolicyInput) *iam.GetPolicyOutput {
	found := a.policy(in.PolicyArn).Policy
	found.Tags = values(a.policy(in.PolicyArn).tags)
	return &iam.GetPolicyOutput{Policy: &found}
}

func (a api) DeletePolicy(in *iam.DeletePolicyInput) *iam.DeletePolicyOutput {
	refuseIf(len(a.policy(in.PolicyArn).versions) > 1 || len(a.holders(in.PolicyArn)) > 0, "DeleteConflict")
	delete(a.policies, *in.PolicyArn)
	return &iam.DeletePolicyOutput{}
}

func (a api) TagPolicy(in *iam.TagPolicyInput) *iam.TagPolicyOutput {
	a.policy(in.PolicyArn).tags.add(in.Tags)
	return &iam.TagPolicyOutput{}
}

func (a api) UntagPolicy(in *iam.UntagPolicyInput) *iam.UntagPolicyOutput {
	deleteKeys(a.policy(in.PolicyArn).tags, in.TagKeys)
	return &iam.UntagPolicyOutput{}
}

func (a api) CreatePolicyVersion(in *iam.CreatePolicyVersionInput) *iam.CreatePolicyVersionOutput {
	a.policy(in.PolicyArn).addVersion(*in.PolicyDocument, in.SetAsDefault)
	return &iam.CreatePolicyVersionOutput{}
}

func (a api) GetPolicyVersion(in *iam.GetPolicyVersionInput) *iam.GetPolicyVersionOutput {
	p := a.policy(in.PolicyArn)
	found := p.versions[p.version(in.VersionId)]
	return &iam.GetPolicyVersionOutput{PolicyVersion: &found}
}

func (a api) ListPolicyVersions(in *iam.ListPolicyVersionsInput) *iam.ListPolicyVersionsOutput {
	p := a.policy(in.PolicyArn)
	found, next := page(slices.Clone(p.versions), in.Marker)
	for i := range found {
		found[i].IsDefaultVersion = *found[i].VersionId == *p.DefaultVersionId
	}
	return &iam.ListPolicyVersionsOutput{Versions: found, Marker: next, IsTruncated: next != nil}
}

func (a api) DeletePolicyVersion(in *iam.DeletePolicyVersionInput) *iam.DeletePolicyVersionOutput {
	p := a.policy(in.PolicyArn)
	refuseIf(*in.VersionId == *p.DefaultVersionId, "DeleteConflict")
	i := p.version(in.VersionId)
	p.versions = slices.Delete(p.versions, i, i+1)
	return &iam.DeletePolicyVersionOutput{}
}

func (a api) ListEntitiesForPolicy(in *iam.ListEntitiesForPolicyInput) *iam.ListEntitiesForPolicyOutput {
	found, next := page(a.holders(in.PolicyArn), in.Marker)
	return &iam.ListEntitiesForPolicyOutput{PolicyRoles: found, Marker: next, IsTruncated: next != nil}
}

func (a api) AttachRolePolicy(in *iam.AttachRolePolicyInput) *iam.AttachRolePolicyOutput {
	r := a.settledRole(in.RoleName)
	refuseIf(a.Now < a.policy(in.PolicyArn).created+a.Lag, noEntity)
	refuseIf(len(r.attached) >= a.AttachmentQuota && !r.attached[*in.PolicyArn], "LimitExceeded")
	r.attached[*in.PolicyArn] = true
	return &iam.AttachRolePolicyOutput{}
}

func (a api) DetachRolePolicy(in *iam.DetachRolePolicyInput) *iam.DetachRolePolicyOutput {
	refuseIf(!a.role(in.RoleName).attached[*in.PolicyArn], noEntity)
	delete(a.role(in.RoleName).attached, *in.PolicyArn)
	return &iam.DetachRolePolicyOutput{}
}

func (a api) ListAttachedRolePolicies(in *iam.ListAttachedRolePoliciesInput) *iam.ListAttachedRolePoliciesOutput {
	arns, next := page(keys(a.role(in.RoleName).attached), in.Marker)
	out := &iam.ListAttachedRolePoliciesOutput{Marker: next, IsTruncated: next != nil}
	for _, arn := range arns {
		out.AttachedPolicies = append(out.AttachedPolicies, types.AttachedPolicy{PolicyArn: &arn, PolicyName: a.policies[arn].PolicyName})
	}
	return out
}
