package cloud

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// maxVersions is how many versions IAM keeps of a managed policy.
const maxVersions = 5

// A policyWriter turns edits into calls to IAM.
type policyWriter struct {
	api        *awsiam.Client
	want       policySet
	bridgeTags tags
	// arns grows as policies are created, so a write reads it only when it runs.
	arns map[policyID]string
}

func (w *policyWriter) arn(id policyID) *string { return aws.String(w.arns[id]) }

func (w *policyWriter) step(e edit, before policySet) *step {
	id := e.id
	// IAM may not yet see the role or policy that was just made, or the room that was just freed.
	lagging := []string{codeNoEntity, codeLimitExceeded}
	_, exists := before[id]
	switch {
	case e.verb == put && !id.managed():
		in := &awsiam.PutRolePolicyInput{RoleName: &id.role, PolicyName: &id.name, PolicyDocument: new(e.doc.String())}
		return &step{what: "writing " + id.String(), write: call(w.api.PutRolePolicy, in), retryOn: lagging}
	case e.verb == put && exists:
		return &step{what: "updating " + id.String(), write: w.addVersion(id, e.doc), retryOn: lagging}
	case e.verb == put:
		return &step{what: "creating " + id.String(), write: w.create(id, e.doc), retryOn: []string{codeAlreadyExists}}
	case e.verb == attach:
		return &step{what: "attaching " + id.String() + " to role " + e.role, retryOn: lagging, write: func(ctx context.Context) error {
			return call(w.api.AttachRolePolicy, &awsiam.AttachRolePolicyInput{RoleName: &e.role, PolicyArn: w.arn(id)})(ctx)
		}}
	case e.verb == detach:
		return &step{what: "detaching " + id.String() + " from role " + e.role, write: func(ctx context.Context) error {
			return call(w.api.DetachRolePolicy, &awsiam.DetachRolePolicyInput{RoleName: &e.role, PolicyArn: w.arn(id)}).unlessGone()(ctx)
		}}
	case id.managed():
		return &step{what: "deleting " + id.String(), write: w.delete(id).unlessGone(), retryOn: []string{codeDeleteConflict}}
	default:
		in := &awsiam.DeleteRolePolicyInput{RoleName: &id.role, PolicyName: &id.name}
		return &step{what: "deleting " + id.String(), write: call(w.api.DeleteRolePolicy, in).unlessGone()}
	}
}

func (w *policyWriter) create(id policyID, doc iam.Policy) write {
	t := w.bridgeTags
	if wanted, ok := w.want[id]; ok {
		t = wanted.tags
	}
	return func(ctx context.Context) error {
		out, err := w.api.CreatePolicy(ctx, &awsiam.CreatePolicyInput{PolicyName: &id.name, Path: &id.path, PolicyDocument: new(doc.String()), Tags: t.forIAM()})
		if err == nil {
			w.arns[id] = aws.ToString(out.Policy.Arn)
		}
		return err
	}
}

func (w *policyWriter) addVersion(id policyID, doc iam.Policy) write {
	return func(ctx context.Context) error {
		// The default version and the new one take two of the places.
		if err := w.pruneVersions(ctx, id, maxVersions-2); err != nil {
			return err
		}
		_, err := w.api.CreatePolicyVersion(ctx, &awsiam.CreatePolicyVersionInput{PolicyArn: w.arn(id), PolicyDocument: new(doc.String()), SetAsDefault: true})
		return err
	}
}

func (w *policyWriter) delete(id policyID) write {
	return func(ctx context.Context) error {
		if err := w.pruneVersions(ctx, id, 0); err != nil {
			return err
		}
		_, err := w.api.DeletePolicy(ctx, &awsiam.DeletePolicyInput{PolicyArn: w.arn(id)})
		return err
	}
}

// pruneVersions keeps the default version, and the newest few of the others.
func (w *policyWriter) pruneVersions(ctx context.Context, id policyID, keep int) error {
	pages := awsiam.NewListPolicyVersionsPaginator(w.api, &awsiam.ListPolicyVersionsInput{PolicyArn: w.arn(id)})
	versions, err := collect(ctx, pages, func(page *awsiam.ListPolicyVersionsOutput) []types.PolicyVersion { return page.Versions })
	if err != nil {
		return err
	}
	versions = slices.DeleteFunc(versions, func(v types.PolicyVersion) bool { return v.IsDefaultVersion })
	slices.SortStableFunc(versions, func(a, b types.PolicyVersion) int { return aws.ToTime(a.CreateDate).Compare(aws.ToTime(b.CreateDate)) })
	for _, v := range versions[:max(len(versions)-keep, 0)] {
		_, err := w.api.DeletePolicyVersion(ctx, &awsiam.DeletePolicyVersionInput{PolicyArn: w.arn(id), VersionId: v.VersionId})
		if ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (w *policyWriter) retag(id policyID, have tags) []*step {
	return retag(id.String(), have, w.want[id].tags,
		func(keys []string) write {
			return call(w.api.UntagPolicy, &awsiam.UntagPolicyInput{PolicyArn: w.arn(id), TagKeys: keys})
		},
		func(t tags) write {
			return call(w.api.TagPolicy, &awsiam.TagPolicyInput{PolicyArn: w.arn(id), Tags: t.forIAM()})
		})
}
