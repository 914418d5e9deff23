package cloudtest

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

const (
	noQueue = "AWS.SimpleQueueService.NonExistentQueue"
	noRule  = "ResourceNotFoundException"
)

// A queue's URL is its name.
type queue struct{ attributes, tags map[string]string }

func (q *queue) set(attributes map[string]string) {
	merged := maps.Clone(q.attributes)
	maps.Copy(merged, attributes)
	refuseIf(merged["KmsMasterKeyId"] != "" && merged["SqsManagedSseEnabled"] == "true", "InvalidAttributeValue")
	// SQS returns a policy in a spelling of its own.
	var policy any
	if json.Unmarshal([]byte(merged["Policy"]), &policy) == nil {
		text, _ := json.Marshal(policy)
		merged["Policy"] = strings.NewReplacer(`["sqs:SendMessage"]`, `"sqs:SendMessage"`, `:false`, `:"false"`).Replace(string(text))
	}
	q.attributes = merged
}

func (a api) CreateQueue(in *sqs.CreateQueueInput) *sqs.CreateQueueOutput {
	deleted, wasDeleted := a.deletedQueues[*in.QueueName]
	refuseIf(wasDeleted && a.Now-deleted < time.Minute, "AWS.SimpleQueueService.QueueDeletedRecently")
	refuseIf(a.queues[*in.QueueName] != nil, "QueueAlreadyExists")
	q := &queue{map[string]string{"DelaySeconds": "0", "MessageRetentionPeriod": "345600"}, map[string]string{}}
	q.set(in.Attributes)
	maps.Copy(q.tags, in.Tags)
	a.queues[*in.QueueName] = q
	return &sqs.CreateQueueOutput{QueueUrl: in.QueueName}
}

func (a api) GetQueueUrl(in *sqs.GetQueueUrlInput) *sqs.GetQueueUrlOutput { //nolint:revive // The name is the SDK's.
	lookup(a.queues, in.QueueName, noQueue)
	return &sqs.GetQueueUrlOutput{QueueUrl: in.QueueName}
}

func (a api) ListQueues(in *sqs.ListQueuesInput) *sqs.ListQueuesOutput {
	urls := slices.DeleteFunc(keys(a.queues), func(name string) bool { return !strings.HasPrefix(name, aws.ToString(in.QueueNamePrefix)) })
	return &sqs.ListQueuesOutput{QueueUrls: urls}
}

func (a api) GetQueueAttributes(in *sqs.GetQueueAttributesInput) *sqs.GetQueueAttributesOutput {
	return &sqs.GetQueueAttributesOutput{Attributes: maps.Clone(lookup(a.queues, in.QueueUrl, noQueue).attributes)}
}

func (a api) SetQueueAttributes(in *sqs.SetQueueAttributesInput) *sqs.SetQueueAttributesOutput {
	lookup(a.queues, in.QueueUrl, noQueue).set(in.Attributes)
	return &sqs.SetQueueAttributesOutput{}
}

func (a api) ListQueueTags(in *sqs.ListQueueTagsInput) *sqs.ListQueueTagsOutput {
	return &sqs.ListQueueTagsOutput{Tags: maps.Clone(lookup(a.queues, in.QueueUrl, noQueue).tags)}
}

func (a api) TagQueue(in *sqs.TagQueueInput) *sqs.TagQueueOutput {
	maps.Copy(lookup(a.queues, in.QueueUrl, noQueue).tags, in.Tags)
	return &sqs.TagQueueOutput{}
}

func (a api) UntagQueue(in *sqs.UntagQueueInput) *sqs.UntagQueueOutput {
	deleteKeys(lookup(a.queues, in.QueueUrl, noQueue).tags, in.TagKeys)
	return &sqs.UntagQueueOutput{}
}

func (a api) DeleteQueue(in *sqs.DeleteQueueInput) *sqs.DeleteQueueOutput {
	lookup(a.queues, in.QueueUrl, noQueue)
	delete(a.queues, *in.QueueUrl)
	a.deletedQueues[*in.QueueUrl] = a.Now
	return &sqs.DeleteQueueOutput{}
}

type rule struct {
	types.Rule
	created time.Duration
	tags    map[string]types.Tag
	targets map[string]types.Target
}

func (r *rule) tag(tags []types.Tag) {
	for _, tag := range tags {
		r.tags[*tag.Key] = tag
	}
}

func (a api) ruleAt(arn *string) *rule { return lookup(a.rules, aws.String(path.Base(*arn)), noRule) }

func (a api) PutRule(in *eventbridge.PutRuleInput) *eventbridge.PutRuleOutput {
	r := a.rules[*in.Name]
	if r == nil {
		r = &rule{created: a.Now, tags: map[string]types.Tag{}, targets: map[string]types.Target{}}
		r.tag(in.Tags)
		a.rules[*in.Name] = r
	}
	r.Rule = types.Rule{
		Name: in.Name, Arn: aws.String(Place.ARN("events", "rule/"+*in.Name)), Description: in.Description,
		EventPattern: in.EventPattern, ScheduleExpression: in.ScheduleExpression, State: in.State,
	}
	return &eventbridge.PutRuleOutput{RuleArn: r.Arn}
}

func (a api) DisableRule(in *eventbridge.DisableRuleInput) *eventbridge.DisableRuleOutput {
	lookup(a.rules, in.Name, noRule).State = types.RuleStateDisabled
	return &eventbridge.DisableRuleOutput{}
}

func (a api) ListRules(in *eventbridge.ListRulesInput) *eventbridge.ListRulesOutput {
	var rules []types.Rule
	for _, name := range keys(a.rules) {
		if strings.HasPrefix(name, aws.ToString(in.NamePrefix)) {
			rules = append(rules, a.rules[name].Rule)
		}
	}
	out := &eventbridge.ListRulesOutput{}
	out.Rules, out.NextToken = page(rules, in.NextToken)
	return out
}

func (a api) DeleteRule(in *eventbridge.DeleteRuleInput) *eventbridge.DeleteRuleOutput {
	refuseIf(len(lookup(a.rules, in.Name, noRule).targets) > 0, "ValidationException")
	delete(a.rules, *in.Name)
	return &eventbridge.DeleteRuleOutput{}
}

func (a api) ListTagsForResource(in *eventbridge.ListTagsForResourceInput) *eventbridge.ListTagsForResourceOutput {
	return &eventbridge.ListTagsForResourceOutput{Tags: values(a.ruleAt(in.ResourceARN).tags)}
}

func (a api) TagResource(in *eventbridge.TagResourceInput) *eventbridge.TagResourceOutput {
	a.ruleAt(in.ResourceARN).tag(in.Tags)
	return &eventbridge.TagResourceOutput{}
}

func (a api) UntagResource(in *eventbridge.UntagResourceInput) *eventbridge.UntagResourceOutput {
	deleteKeys(a.ruleAt(in.ResourceARN).tags, in.TagKeys)
	return &eventbridge.UntagResourceOutput{}
}

func (a api) PutTargets(in *eventbridge.PutTargetsInput) *eventbridge.PutTargetsOutput {
	r := lookup(a.rules, in.Rule, noRule)
	refuseIf(a.Now < r.created+a.Lag, noRule)
	for _, target := range in.Targets {
		r.targets[*target.Id] = target
	}
	return &eventbridge.PutTargetsOutput{}
}

func (a api) ListTargetsByRule(in *eventbridge.ListTargetsByRuleInput) *eventbridge.ListTargetsByRuleOutput {
	out := &eventbridge.ListTargetsByRuleOutput{}
	out.Targets, out.NextToken = page(values(lookup(a.rules, in.Rule, noRule).targets), in.NextToken)
	return out
}

func (a api) RemoveTargets(in *eventbridge.RemoveTargetsInput) *eventbridge.RemoveTargetsOutput {
	deleteKeys(lookup(a.rules, in.Rule, noRule).targets, in.Ids)
	return &eventbridge.RemoveTargetsOutput{}
}

func values[T any](items map[string]T) []T {
	return lists.Map(keys(items), func(key string) T { return items[key] })
}
