package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

const (
	// SQS keeps the name of a deleted queue for 60 s.
	queueNameWait = 75 * time.Second
	// SQS asks for this pause between making a queue and using it.
	newQueueWait = time.Second
)

const (
	attributeDelay     = string(types.QueueAttributeNameDelaySeconds)
	attributeKey       = string(types.QueueAttributeNameKmsMasterKeyId)
	attributePolicy    = string(types.QueueAttributeNamePolicy)
	attributeRetention = string(types.QueueAttributeNameMessageRetentionPeriod)
	attributeSSE       = string(types.QueueAttributeNameSqsManagedSseEnabled)
)

func queueNames(cluster names.Cluster) []string {
	return []string{cluster.Queue(), cluster.DeadLetterQueue()}
}

func (p *planner) planQueues(ctx context.Context) error {
	targeted := p.targetedQueues()
	for _, name := range queueNames(p.cluster) {
		have, err := p.clients.Queue(ctx, name, "")
		if have != nil {
			have.tags, err = p.clients.QueueTags(ctx, have)
		}
		if unseen, ok := errors.AsType[*UnseenQueueError](err); ok {
			// Nothing is lost by going on: what is not seen is not deleted, and CreateQueue changes no queue that exists.
			have, p.Warnings = nil, append(p.Warnings, unseen.Error())
		} else if err != nil {
			return fmt.Errorf("reading queue %s: %w", name, err)
		}
		want, wanted := p.wantedQueue(name)
		switch {
		case have == nil && wanted:
			p.createQueue(want)
		case wanted && p.owns(KindQueue, name, have.tags, true):
			p.updateQueue(have, want)
		case have == nil, wanted:
		case slices.ContainsFunc(targeted, func(a arn.ARN) bool { return a.Resource == name }):
			// The config names this queue as an existing one, so the user has taken it over.
		case p.owns(KindQueue, name, have.tags, false):
			p.deleteQueue(name, have)
		}
	}
	for _, queue := range targeted {
		if err := p.checkTargetQueue(ctx, queue); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) wantedQueue(name string) (contents.Queue, bool) {
	return lists.Find(p.want.Queues, func(q contents.Queue) bool { return q.Name == name })
}

func (p *planner) targetedQueues() []arn.ARN {
	var queues []arn.ARN
	for _, target := range p.want.Targets {
		for _, text := range []string{target.QueueARN, target.DeadLetterARN} {
			if queue, err := arn.Parse(text); err == nil && !slices.Contains(queues, queue) {
				queues = append(queues, queue)
			}
		}
	}
	return queues
}

// checkTargetQueue exists because EventBridge accepts a target that does not, and then drops its events.
func (p *planner) checkTargetQueue(ctx context.Context, queue arn.ARN) error {
	name := queue.Resource
	if _, ours := p.wantedQueue(name); ours || slices.Contains(p.plannedByKops, name) {
		return nil
	}
	url, err := p.clients.FindQueue(ctx, name, queue.AccountID)
	unseen, isUnseen := errors.AsType[*UnseenQueueError](err)
	if url != "" {
		return nil
	} else if err != nil && !isUnseen {
		return fmt.Errorf("looking for queue %s: %w", name, err)
	}
	missing, fix := fmt.Sprintf("the queue %s does not exist", queue), "create it, or correct spec.interruption.queue.existing"
	if name == p.cluster.KopsQueue() {
		missing, fix = "kops's queue "+name+" does not exist yet", "run `kops update cluster` first"
	}
	if isUnseen {
		p.conflict("%v. If it does not exist, %s", unseen, fix)
	} else {
		p.conflict("%s; %s", missing, fix)
	}
	return nil
}

func queueAttributes(q contents.Queue) map[string]string {
	attributes := map[string]string{
		attributeDelay:     "0",
		attributePolicy:    jsondoc.Line(q.Policy),
		attributeRetention: strconv.Itoa(q.RetentionSeconds),
	}
	if q.KMSKeyARN == "" {
		attributes[attributeSSE] = "true"
	} else {
		attributes[attributeSSE], attributes[attributeKey] = "false", q.KMSKeyARN
	}
	return attributes
}

func queueSettings(attributes map[string]string) settings {
	s := settings{
		"delaySeconds":     cmp.Or(attributes[attributeDelay], "0"),
		"policy":           policyText(attributes[attributePolicy]),
		"retentionSeconds": attributes[attributeRetention],
	}
	if key := attributes[attributeKey]; key != "" {
		s["encryption"] = key
	} else if attributes[attributeSSE] == "true" {
		s["encryption"] = "SSE-SQS"
	}
	return s
}

func (p *planner) createQueue(want contents.Queue) {
	create := call(p.clients.SQS.CreateQueue, &sqs.CreateQueueInput{QueueName: &want.Name, Attributes: queueAttributes(want), Tags: want.Tags})
	p.record(Create, KindQueue, want.Name)
	p.grant(taskName(KindQueue, want.Name), &step{
		what:    "creating queue " + want.Name,
		retryOn: codesNameReserved,
		maxWait: queueNameWait,
		write: func(ctx context.Context) error {
			if err := create(ctx); err != nil {
				return err
			}
			return p.clients.Sleep(ctx, newQueueWait)
		},
	})
}

func (p *planner) updateQueue(have *Queue, want contents.Queue) {
	api, task, attributes := p.clients.SQS, taskName(KindQueue, want.Name), queueAttributes(want)
	old, wanted := queueSettings(have.attributes), queueSettings(attributes)
	p.recordUpdate(KindQueue, want.Name, old.withTags(have.tags), wanted.withTags(want.Tags))

	// A queue has one kind of encryption, so the call that turns one on has to turn the other off.
	if want.KMSKeyARN == "" && have.KeyID != "" {
		attributes[attributeKey] = ""
	}
	if len(changedFields(old, wanted)) > 0 {
		in := &sqs.SetQueueAttributesInput{QueueUrl: &have.URL, Attributes: attributes}
		p.grant(task, &step{what: "updating queue " + want.Name, write: call(api.SetQueueAttributes, in)})
	}
	p.grant(task, retag("queue "+want.Name, have.tags, want.Tags,
		func(keys []string) write {
			return call(api.UntagQueue, &sqs.UntagQueueInput{QueueUrl: &have.URL, TagKeys: keys})
		},
		func(t tags) write { return call(api.TagQueue, &sqs.TagQueueInput{QueueUrl: &have.URL, Tags: t}) })...)
}

func (p *planner) deleteQueue(name string, have *Queue) {
	api := p.clients.SQS
	p.record(Delete, KindQueue, name)
	retention, _ := strconv.Atoi(have.attributes[attributeRetention]) // SQS always gives it
	p.Granted.Queues = append(p.Granted.Queues, contents.Queue{
		Name: have.Name, RetentionSeconds: retention, KMSKeyARN: have.KeyID, Policy: json.RawMessage(cmp.Or(have.Policy, "{}")), Tags: have.tags,
	})
	p.revoke(&step{what: "deleting queue " + name, write: func(ctx context.Context) error {
		if _, err := api.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &have.URL}); !IsNotFound(err) {
			return err
		}
		// "No such queue" may be a denial. GetQueueUrl found the queue for this plan, so its answer can be believed.
		if _, err := api.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name}); err != nil {
			return ignoreNotFound(err)
		}
		return deniedOrJustDeleted(name, "sqs:DeleteQueue")
	}})
}
