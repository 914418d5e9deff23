//go:build e2e

package doctor

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

func queueARN(name string) string {
	return names.Account{ID: lab.Account, Region: lab.Region}.ARN("sqs", name)
}

func policy(statements ...string) string {
	return `{"Version":"2012-10-17","Statement":[` + strings.Join(statements, ",") + `]}`
}

const byEventBridge = `{"Effect":"Allow","Principal":{"Service":"events.amazonaws.com"},"Action":["sqs:SendMessage","kms:Decrypt","kms:GenerateDataKey"],"Resource":"*"}`

func (c *clinic) queueURL(name string) *string {
	return value(c.aws.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})).QueueUrl
}

// setAttribute changes a queue for the length of the test.
func (c *clinic) setAttribute(queue, name, to string) {
	url := c.queueURL(queue)
	before := value(c.aws.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{"All"}}))
	set := func(to string) {
		attributes := map[string]string{"Policy": before.Attributes["Policy"]} // moto drops it if it is left out
		attributes[name] = to
		c.must(c.aws.SQS.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: url, Attributes: attributes}))
	}
	set(to)
	c.t.Cleanup(func() { set(before.Attributes[name]) })
}

func (c *clinic) setQueue(to string) {
	c.kubectl("-n", "kube-system", "set", "env", "deployment/karpenter", "INTERRUPTION_QUEUE="+to)
}

func (c *clinic) unsetQueue() {
	c.kubectl("-n", "kube-system", "set", "env", "deployment/karpenter", "INTERRUPTION_QUEUE-")
}

// grant gives the controller's role one more policy, for the length of the test.
func (c *clinic) grant(statement string) {
	role, name := new(c.cluster.KopsRole()), new("extra")
	c.must(c.aws.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: name, PolicyDocument: new(policy(statement))}))
	c.t.Cleanup(func() {
		c.must(c.aws.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: role, PolicyName: name}))
	})
}

func (c *clinic) putRule(name, pattern string, targets ...eventtypes.Target) {
	c.must(c.aws.EventBridge.PutRule(ctx, &eventbridge.PutRuleInput{Name: &name, EventPattern: &pattern, State: eventtypes.RuleStateEnabled}))
	if len(targets) > 0 {
		c.must(c.aws.EventBridge.PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: &name, Targets: targets}))
	}
}

func (c *clinic) deleteRule(name, target string) {
	c.must(c.aws.EventBridge.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: &name, Ids: []string{target}}))
	c.must(c.aws.EventBridge.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: &name}))
}

// ownQueue builds a chain by hand, as a user might, and wants each next link named.
func ownQueue(c *clinic) {
	const queue = "by-hand"
	c.setQueue(queue)
	c.t.Cleanup(c.unsetQueue)
	c.expect("queue-missing " + queue)

	url := value(c.aws.SQS.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new(queue)})).QueueUrl
	c.t.Cleanup(func() { c.must(c.aws.SQS.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: url})) })
	c.expect("rule-missing "+queue, "rule-missing "+queue, "rule-missing "+queue, "role-cannot-read "+c.cluster.KopsRole())

	c.grant(`{"Effect":"Allow","Action":"sqs:*","Resource":"` + queueARN(queue) + `"}`)
	c.putRule("all", `{"source":[{"prefix":"aws."}]}`, eventtypes.Target{Id: new("1"), Arn: new(queueARN(queue))})
	c.t.Cleanup(func() { c.deleteRule("all", "1") })
	c.expect("queue-policy " + queue)

	c.setAttribute(queue, "Policy", policy(byEventBridge))
	c.expect()
}

func ruleFaults(c *clinic, rule string) {
	api := c.aws.EventBridge
	was := value(api.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &rule}))
	tags := value(api.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: was.Arn})).Tags
	target := value(api.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: &rule})).Targets[0]
	for code, breakIt := range map[string]func(*clinic){
		"rule-disabled": func(c *clinic) { c.must(api.DisableRule(ctx, &eventbridge.DisableRuleInput{Name: &rule})) },
		"rule-pattern":  func(c *clinic) { c.putRule(rule, `{"source":["aws.s3"]}`) },
		"rule-target": func(c *clinic) {
			c.putRule(rule, *was.EventPattern, eventtypes.Target{Id: target.Id, Arn: new(queueARN("other"))})
		},
		"rule-missing": func(c *clinic) { c.deleteRule(rule, *target.Id) },
	} {
		c.fault(code, func(c *clinic) {
			c.t.Cleanup(func() {
				c.putRule(rule, *was.EventPattern, target)
				c.must(api.TagResource(ctx, &eventbridge.TagResourceInput{ResourceARN: was.Arn, Tags: tags}))
			})
			breakIt(c)
			c.expect(code + " " + rule)
		})
	}
}

func chainFaults(c *clinic) {
	queue, role := c.cluster.Queue(), c.cluster.KopsRole()
	ruleFaults(c, c.cluster.RulePrefix()+"StateChange")
	c.fault("the queue's policy", func(c *clinic) {
		c.setAttribute(queue, "Policy", policy(strings.Replace(byEventBridge, "events.", "sns.", 1)))
		c.expect("queue-policy " + queue)
	})
	c.fault("the queue's key", func(c *clinic) {
		c.setAttribute(queue, "KmsMasterKeyId", "alias/aws/sqs")
		c.expect("queue-encryption " + queue)

		const byAccount = `{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::` + lab.Account + `:root"},"Action":"kms:*","Resource":"*"}`
		key := value(c.aws.KMS.CreateKey(ctx, &kms.CreateKeyInput{Policy: new(policy(byAccount))})).KeyMetadata.Arn
		c.setAttribute(queue, "KmsMasterKeyId", *key)
		c.expect("queue-encryption "+queue, "role-cannot-read "+role)
		c.must(c.aws.KMS.PutKeyPolicy(ctx, &kms.PutKeyPolicyInput{KeyId: key, PolicyName: new("default"), Policy: new(policy(byAccount, byEventBridge))}))
		c.grant(`{"Effect":"Allow","Action":"kms:Decrypt","Resource":"*"}`)
		c.expect()
	})
	for code, name := range map[string]string{"queue-backlog": queue, "dead-letters": c.cluster.DeadLetterQueue()} {
		c.fault(code, func(c *clinic) {
			url := c.queueURL(name)
			c.must(c.aws.SQS.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: url, MessageBody: new("{}")}))
			c.t.Cleanup(func() { c.must(c.aws.SQS.PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: url})) })
			c.expect(code + " " + name)
			// It would be hidden, or counted twice, had doctor received it.
			got := value(c.aws.SQS.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: url, MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"All"}}))
			if len(got.Messages) != 1 || got.Messages[0].Attributes["ApproximateReceiveCount"] != "1" {
				c.t.Errorf("the message was touched: %+v", got.Messages)
			}
		})
	}
	c.fault("the role is denied", func(c *clinic) {
		c.grant(`{"Effect":"Deny","Action":"sqs:DeleteMessage","Resource":"*"}`)
		c.expect("role-cannot-read " + role)
	})
	for kind, address := range map[string]string{"ARN": queueARN(queue), "URL": *c.queueURL(queue)} {
		c.fault("the queue by its "+kind, func(c *clinic) {
			c.setQueue(address)
			c.follow(c.expect("queue-not-a-name karpenter", "patch-conflict karpenter").Findings[0])
			c.runPatcher()
			c.expect()
		})
	}
	c.fault("a second reader", func(c *clinic) {
		c.Apply(fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: nth, namespace: default}, spec: {selector: {matchLabels: {app: nth}}, template: {
  metadata: {labels: {app: nth}}, spec: {containers: [{name: main, image: aws-node-termination-handler, env: [{name: QUEUE_URL, value: %q}]}]}}}}`, *c.queueURL(queue)))
		c.follow(c.expect("queue-shared nth").Findings[0])
	})
	c.fault("the controller is down", func(c *clinic) {
		c.setAvailable(0)
		c.t.Cleanup(func() { c.setAvailable(1) })
		c.expect("controller-down karpenter")
	})
}
