package cloud

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// This file adds to Plan.Granted what is in AWS now, and stays until Revoke.

func (p *planner) keepQueue(have *liveQueue) {
	retention, _ := strconv.Atoi(have.attributes[attributeRetention]) // SQS always gives it
	p.Granted.Queues = append(p.Granted.Queues, contents.Queue{
		Name: have.Name, RetentionSeconds: retention, KMSKeyARN: have.KeyID, Policy: json.RawMessage(cmp.Or(have.Policy, "{}")), Tags: have.tags,
	})
}

func (p *planner) keepRule(name string, have *liveRule) {
	p.Granted.Rules = append(p.Granted.Rules, contents.Rule{
		Name: name, Description: aws.ToString(have.Description), Pattern: json.RawMessage(aws.ToString(have.EventPattern)), Tags: have.tags,
	})
	if target := have.target; target != nil {
		p.Granted.Targets = append(p.Granted.Targets, contents.Target{Rule: name, ID: targetID, QueueARN: aws.ToString(target.Arn), DeadLetterARN: deadLetterOf(*target)})
	}
}

func (p *planner) keepRole(have *iamtypes.Role) {
	role := contents.Role{
		Name: p.cluster.Role(), Path: aws.ToString(have.Path), Trust: json.RawMessage(iam.Unescape(have.AssumeRolePolicyDocument)), Tags: tagsFromIAM(have.Tags),
	}
	if boundary := have.PermissionsBoundary; boundary != nil {
		role.PermissionsBoundary = aws.ToString(boundary.PermissionsBoundaryArn)
	}
	p.Granted.Roles = append(p.Granted.Roles, role)
}

// keepPolicies notes the policies as Grant leaves them, with the old statements and the new.
func (p *planner) keepPolicies(granted, want policySet, bridgeTags tags) {
	for _, id := range granted.ids() {
		held := granted[id]
		if len(held.roles) == 0 {
			continue // it grants nothing
		}
		policy := contents.Policy{Name: id.name, Type: contents.Inline, Role: held.roles[0], Document: held.doc.JSON()}
		if id.managed() {
			policy.Type, policy.Path = contents.Managed, id.path
			policy.Tags = lists.First([]tags{want[id].tags, held.tags, bridgeTags}, func(t tags) bool { return len(t) > 0 })
		}
		p.Granted.Policies = append(p.Granted.Policies, policy)
	}
}
