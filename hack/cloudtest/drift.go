package cloudtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// OpenPolicy is a valid policy that no package has.
const OpenPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}`

// OpenTrust is a valid trust or queue policy that no package has.
const OpenTrust = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}`

// A drift is a change made outside the tool to a kind of resource.
type drift struct {
	name, kind string
	// stray is a value that the plan must then show as a field's old one. It is empty if the resource has gone.
	stray  string
	change func() (any, error)
}

func (d drift) shownBy(c cloud.Change) bool {
	if d.stray == "" {
		return c.Kind == d.kind && c.Action == cloud.Create
	}
	return c.Kind == d.kind && c.Action == cloud.Update && slices.ContainsFunc(c.Fields, func(f cloud.Field) bool {
		return strings.Contains(f.Old, d.stray) && !strings.Contains(f.New, d.stray)
	})
}

// CheckDrift changes one thing at a time, and expects it to be reported, alone, and repaired.
// The resources must include a queue, a rule with a target, a role and an inline policy.
func (h *Harness) CheckDrift(want *contents.Resources) {
	h.Apply(want)
	for _, d := range append(h.eventDrifts(want), h.iamDrifts(want)...) {
		h.T.Run(d.name, func(t *testing.T) {
			sub := *h
			sub.T = t
			Must(d.change())
			changes := sub.Plan(want).Changes
			if len(changes) != 1 || !d.shownBy(changes[0]) {
				t.Errorf("want one change, of a %s that has %q; got %v", d.kind, d.stray, changes)
			}
			sub.Apply(want)
			sub.Expect(want)
		})
	}
}

func (h *Harness) eventDrifts(want *contents.Resources) []drift {
	ctx, queues, events := h.T.Context(), h.Clients.SQS, h.Clients.EventBridge
	url := Must(queues.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &want.Queues[0].Name})).QueueUrl
	rule, target := want.Rules[0], want.Targets[0]
	setQueue := func(attribute, value string) func() (any, error) {
		return func() (any, error) {
			return queues.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: url, Attributes: map[string]string{attribute: value}})
		}
	}
	putTarget := func(arn string, input *string) func() (any, error) {
		return func() (any, error) {
			return events.PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: &target.Rule, Targets: []eventtypes.Target{{Id: &target.ID, Arn: &arn, Input: input}}})
		}
	}
	return []drift{
		{"queue policy", cloud.KindQueue, "ec2.amazonaws.com", setQueue("Policy", OpenTrust)},
		{"queue retention", cloud.KindQueue, "61", setQueue("MessageRetentionPeriod", "61")},
		{"queue delay", cloud.KindQueue, "900", setQueue("DelaySeconds", "900")},
		{"queue tag", cloud.KindQueue, `""`, func() (any, error) {
			return queues.TagQueue(ctx, &sqs.TagQueueInput{QueueUrl: url, Tags: map[string]string{"stray": ""}})
		}},
		{"queue deleted", cloud.KindQueue, "", func() (any, error) { return queues.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: url}) }},
		{"rule disabled", cloud.KindRule, "DISABLED", func() (any, error) {
			return events.DisableRule(ctx, &eventbridge.DisableRuleInput{Name: &rule.Name})
		}},
		{"rule pattern", cloud.KindRule, "aws.s3", func() (any, error) {
			return events.PutRule(ctx, &eventbridge.PutRuleInput{Name: &rule.Name, EventPattern: aws.String(`{"source":["aws.s3"]}`), State: "ENABLED"})
		}},
		{"target queue", cloud.KindTarget, ":elsewhere", putTarget(Place.ARN("sqs", "elsewhere"), nil)},
		{"target input", cloud.KindTarget, "{}", putTarget(target.QueueARN, aws.String("{}"))},
		{"target removed", cloud.KindTarget, "", func() (any, error) {
			return events.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: &target.Rule, Ids: []string{target.ID}})
		}},
	}
}

func (h *Harness) iamDrifts(want *contents.Resources) []drift {
	ctx, api, role := h.T.Context(), h.Clients.IAM, &want.Roles[0].Name
	var inline string
	for _, p := range want.Policies {
		if p.Type == contents.Inline {
			inline = p.Name
		}
	}
	return []drift{
		{"trust", cloud.KindRole, "ec2.amazonaws.com", func() (any, error) {
			return api.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: role, PolicyDocument: aws.String(OpenTrust)})
		}},
		{"boundary", cloud.KindRole, "policy/tight", func() (any, error) {
			arn := Place.IAMARN("policy/tight")
			return api.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: role, PermissionsBoundary: &arn})
		}},
		{"role tag", cloud.KindRole, "other", func() (any, error) {
			return api.TagRole(ctx, &iam.TagRoleInput{RoleName: role, Tags: []iamtypes.Tag{{Key: aws.String("KubernetesCluster"), Value: aws.String("other")}}})
		}},
		{"inline policy", cloud.KindInlinePolicy, "s3:*", func() (any, error) {
			return api.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: &inline, PolicyDocument: aws.String(OpenPolicy)})
		}},
	}
}
