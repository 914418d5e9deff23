package cloudtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// This file reads the account with none of the code under test, so that the two cannot share a mistake.

// Must returns the result of a call that a test cannot go on without.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// facts are lines such as "queue a: retention 300", which can be compared as sets.
type facts = sets.Set[string]

// grants flattens a policy to a line for each action and resource.
func grants(owner, document string) facts {
	var parsed struct{ Statement []map[string]any }
	lines := facts{}
	if json.Unmarshal([]byte(document), &parsed) != nil {
		return lines.Insert(owner + ": " + document)
	}
	for _, s := range parsed.Statement {
		for _, action := range asList(s["Action"]) {
			for _, resource := range asList(s["Resource"]) {
				lines.Insert(fmt.Sprint(owner, ": ", []any{s["Effect"], s["Principal"], action, resource, s["Condition"]}))
			}
		}
	}
	return lines
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func unescaped(document *string) string { return Must(url.PathUnescape(*document)) }

func pattern(text string) any {
	var value any
	_ = json.Unmarshal([]byte(text), &value)
	return value
}

func addTags(lines facts, owner string, tags map[string]string) {
	for key, value := range tags {
		lines.Insert(fmt.Sprintf("%s: tag %s=%s", owner, key, value))
	}
}

func addIAMTags(lines facts, owner string, tags []iamtypes.Tag) {
	for _, tag := range tags {
		addTags(lines, owner, map[string]string{*tag.Key: aws.ToString(tag.Value)})
	}
}

func add(lines facts, owner string, values ...any) { lines.Insert(fmt.Sprint(owner, ": ", values)) }

func merge(into, from facts) { into.Insert(from.UnsortedList()...) }

// wantedPermissions are those that the resources give to their roles.
func wantedPermissions(want *contents.Resources) facts {
	lines := facts{}
	for _, p := range want.Policies {
		merge(lines, grants(p.Role, string(p.Document)))
	}
	return lines
}

func wantedFacts(want *contents.Resources) facts {
	lines := facts{}
	for _, q := range want.Queues {
		add(lines, "queue "+q.Name, q.RetentionSeconds, cmp.Or(q.KMSKeyARN, "SSE-SQS"), "delay", 0)
		merge(lines, grants("queue "+q.Name, string(q.Policy)))
		addTags(lines, "queue "+q.Name, q.Tags)
	}
	for _, r := range want.Rules {
		add(lines, "rule "+r.Name, "ENABLED", r.Description, pattern(string(r.Pattern)))
		addTags(lines, "rule "+r.Name, r.Tags)
	}
	for _, t := range want.Targets {
		add(lines, "rule "+t.Rule, t.ID, t.QueueARN, t.DeadLetterARN, "")
	}
	for _, r := range want.Roles {
		add(lines, "role "+r.Name, cmp.Or(r.Path, "/"), r.PermissionsBoundary)
		merge(lines, grants("role "+r.Name, string(r.Trust)))
		addTags(lines, "role "+r.Name, r.Tags)
	}
	for _, p := range want.Policies {
		merge(lines, grants(p.Role+" "+p.Name, string(p.Document)))
		if p.Type == contents.Managed {
			add(lines, "policy "+p.Name, cmp.Or(p.Path, "/"))
			addTags(lines, "policy "+p.Name, p.Tags)
		}
	}
	return lines
}

// eachPolicy visits every policy that either role holds.
func (h *Harness) eachPolicy(visit func(role, name, document string)) {
	ctx, api := h.T.Context(), h.Clients.IAM
	for _, role := range []string{h.Cluster.Role(), h.Cluster.KopsRole()} {
		if _, err := api.GetRole(ctx, &iam.GetRoleInput{RoleName: &role}); cloud.IsNotFound(err) {
			continue
		}
		for pages := iam.NewListRolePoliciesPaginator(api, &iam.ListRolePoliciesInput{RoleName: &role}); pages.HasMorePages(); {
			for _, name := range Must(pages.NextPage(ctx)).PolicyNames {
				visit(role, name, unescaped(Must(api.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &role, PolicyName: &name})).PolicyDocument))
			}
		}
		for pages := iam.NewListAttachedRolePoliciesPaginator(api, &iam.ListAttachedRolePoliciesInput{RoleName: &role}); pages.HasMorePages(); {
			for _, p := range Must(pages.NextPage(ctx)).AttachedPolicies {
				id := Must(api.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: p.PolicyArn})).Policy.DefaultVersionId
				version := Must(api.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: p.PolicyArn, VersionId: id}))
				visit(role, *p.PolicyName, unescaped(version.PolicyVersion.Document))
			}
		}
	}
}

func (h *Harness) livePermissions() facts {
	lines := facts{}
	h.eachPolicy(func(role, _, document string) { merge(lines, grants(role, document)) })
	return lines
}

func (h *Harness) liveFacts() facts {
	lines := facts{}
	h.addQueues(lines)
	h.addRules(lines)
	h.addIAM(lines)
	h.eachPolicy(func(role, name, document string) { merge(lines, grants(role+" "+name, document)) })
	return lines
}

func (h *Harness) addQueues(lines facts) {
	ctx, api := h.T.Context(), h.Clients.SQS
	for _, url := range Must(api.ListQueues(ctx, &sqs.ListQueuesInput{})).QueueUrls {
		owner, all := "queue "+path.Base(url), []sqstypes.QueueAttributeName{"All"}
		a := Must(api.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: all})).Attributes
		encryption := a["KmsMasterKeyId"]
		// Unless told otherwise, moto reports SSE-SQS beside a key.
		if encryption == "" && strings.EqualFold(a["SqsManagedSseEnabled"], "true") {
			encryption = "SSE-SQS"
		}
		add(lines, owner, a["MessageRetentionPeriod"], encryption, "delay", a["DelaySeconds"])
		merge(lines, grants(owner, a["Policy"]))
		addTags(lines, owner, Must(api.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &url})).Tags)
	}
}

func (h *Harness) addRules(lines facts) {
	ctx, api := h.T.Context(), h.Clients.EventBridge
	for in, more := (&eventbridge.ListRulesInput{}), true; more; more = in.NextToken != nil {
		page := Must(api.ListRules(ctx, in))
		in.NextToken = page.NextToken
		for _, r := range page.Rules {
			add(lines, "rule "+*r.Name, r.State, aws.ToString(r.Description), pattern(aws.ToString(r.EventPattern)))
			for _, tag := range Must(api.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: r.Arn})).Tags {
				addTags(lines, "rule "+*r.Name, map[string]string{*tag.Key: *tag.Value})
			}
			h.addTargets(lines, *r.Name)
		}
	}
}

func (h *Harness) addTargets(lines facts, rule string) {
	for in, more := (&eventbridge.ListTargetsByRuleInput{Rule: &rule}), true; more; more = in.NextToken != nil {
		page := Must(h.Clients.EventBridge.ListTargetsByRule(h.T.Context(), in))
		in.NextToken = page.NextToken
		for _, t := range page.Targets {
			deadLetter := ""
			if t.DeadLetterConfig != nil {
				deadLetter = *t.DeadLetterConfig.Arn
			}
			add(lines, "rule "+rule, *t.Id, *t.Arn, deadLetter, aws.ToString(t.Input))
		}
	}
}

func (h *Harness) addIAM(lines facts) {
	ctx, api := h.T.Context(), h.Clients.IAM
	for _, name := range []string{h.Cluster.Role(), h.Cluster.KopsRole()} {
		out, err := api.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
		if cloud.IsNotFound(err) {
			continue
		}
		r, boundary := Must(out, err).Role, ""
		if r.PermissionsBoundary != nil {
			boundary = aws.ToString(r.PermissionsBoundary.PermissionsBoundaryArn)
		}
		add(lines, "role "+name, cmp.Or(aws.ToString(r.Path), "/"), boundary)
		merge(lines, grants("role "+name, unescaped(r.AssumeRolePolicyDocument)))
		addIAMTags(lines, "role "+name, r.Tags)
	}
	for pages := iam.NewListPoliciesPaginator(api, &iam.ListPoliciesInput{Scope: "Local"}); pages.HasMorePages(); {
		for _, p := range Must(pages.NextPage(ctx)).Policies {
			add(lines, "policy "+*p.PolicyName, *p.Path)
			addIAMTags(lines, "policy "+*p.PolicyName, Must(api.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: p.Arn})).Policy.Tags)
		}
	}
}
