package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
)

// AWSKeyAlias is the key that AWS manages for SQS, which EventBridge cannot use.
const AWSKeyAlias = "alias/aws/sqs"

// depthSamples, a second apart, tell a queue that is being emptied from one that is not.
const depthSamples = 3

// readChain follows the way of an interruption event outwards from the queue.
func (g *gatherer) readChain(ctx context.Context) {
	name, err := g.QueueName()
	parallel(
		func() { g.Surplus = fromAWS(ctx, g, g.surplus, g.Published.Err) },
		func() {
			g.Queue = fromAWS(ctx, g, func(ctx context.Context) (*Queue, error) { return g.interruptionQueue(ctx, name) }, err)
			if g.Queue.Value == nil {
				g.Key.Err, g.Role.Err, g.Rules.Err, g.DeadLetters.Err = g.Queue.Err, g.Queue.Err, g.Queue.Err, g.Queue.Err
				return
			}
			parallel(
				func() { g.Key = fromAWS(ctx, g, g.key) },
				func() { g.Role = fromAWS(ctx, g, g.role, g.Controller.Err) },
				func() {
					g.Rules = fromAWS(ctx, g, g.rules)
					g.DeadLetters = fromAWS(ctx, g, g.deadLetters, g.Rules.Err)
				},
			)
		},
	)
}

func (g *gatherer) interruptionQueue(ctx context.Context, name string) (*Queue, error) {
	if name == "" {
		return nil, nil
	}
	queue, err := g.queue(ctx, name, nil)
	if queue == nil {
		return nil, err
	}
	tags, err := g.aws.SQS.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &queue.URL})
	if queue.Tags = part[map[string]string](awsSource, nil, err); err == nil {
		queue.Tags.Value = tags.Tags
	}
	for len(queue.Depths) < depthSamples && queue.Depths[len(queue.Depths)-1] != (Depth{}) {
		if err := g.aws.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		if err := g.sample(ctx, queue); err != nil {
			return nil, err
		}
	}
	return queue, nil
}

// queue returns nil if there is no such queue.
func (g *gatherer) queue(ctx context.Context, name string, owner *string) (*Queue, error) {
	out, err := g.aws.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name, QueueOwnerAWSAccountId: owner})
	if cloud.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	queue := &Queue{Name: name, URL: aws.ToString(out.QueueUrl)}
	if err := g.sample(ctx, queue); err != nil {
		return nil, err
	}
	return queue, nil
}

// sample reads the queue's attributes. It counts messages and never receives one, which would hide it from Karpenter.
func (g *gatherer) sample(ctx context.Context, queue *Queue) error {
	out, err := g.aws.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &queue.URL, AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll},
	})
	if err != nil {
		return err
	}
	var redrive struct {
		ARN string `json:"deadLetterTargetArn"`
	}
	if err := yaml.Unmarshal([]byte(out.Attributes["RedrivePolicy"]), &redrive); err != nil {
		return fmt.Errorf("the redrive policy of queue %s: %w", queue.Name, err)
	}
	queue.ARN, queue.Policy, queue.KeyID, queue.RedriveARN = out.Attributes["QueueArn"], out.Attributes["Policy"], out.Attributes["KmsMasterKeyId"], redrive.ARN
	waiting, _ := strconv.Atoi(out.Attributes["ApproximateNumberOfMessages"])
	inFlight, _ := strconv.Atoi(out.Attributes["ApproximateNumberOfMessagesNotVisible"])
	queue.Depths = append(queue.Depths, Depth{waiting, inFlight})
	return nil
}

func (g *gatherer) deadLetters(ctx context.Context) (map[string]*Queue, error) {
	queues := map[string]*Queue{g.Queue.Value.RedriveARN: nil}
	for _, rule := range g.Rules.Value {
		for _, target := range rule.Targets {
			if target.ARN == g.Queue.Value.ARN {
				queues[target.DeadLetterARN] = nil
			}
		}
	}
	delete(queues, "")
	for _, address := range slices.Sorted(maps.Keys(queues)) {
		parsed, err := arn.Parse(address)
		if err == nil {
			queues[address], err = g.queue(ctx, parsed.Resource, &parsed.AccountID)
		}
		if err != nil {
			return nil, fmt.Errorf("dead-letter queue %s: %w", address, err)
		}
	}
	return queues, nil
}

// key returns nil unless the queue names a KMS key. One that does not exist has no ARN.
func (g *gatherer) key(ctx context.Context) (*Key, error) {
	switch id := g.Queue.Value.KeyID; id {
	case "":
		return nil, nil
	case AWSKeyAlias:
		return &Key{ARN: id, AWSManaged: true}, nil
	}
	described, err := g.aws.KMS.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &g.Queue.Value.KeyID})
	if _, ok := errors.AsType[*kmstypes.NotFoundException](err); ok {
		return &Key{}, nil
	}
	if err != nil {
		return nil, err
	}
	about := described.KeyMetadata
	key := &Key{ARN: aws.ToString(about.Arn), State: string(about.KeyState), AWSManaged: about.KeyManager == kmstypes.KeyManagerTypeAws}
	if key.AWSManaged || about.KeyState != kmstypes.KeyStateEnabled {
		return key, nil
	}
	document, err := g.aws.KMS.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: about.Arn, PolicyName: new("default")})
	if err != nil {
		return nil, err
	}
	key.Policy = aws.ToString(document.Policy)
	return key, nil
}

// surplus is what a plan for the published package would delete. Making a plan only reads.
func (g *gatherer) surplus(ctx context.Context) ([]Resource, error) {
	var want contents.Resources
	if published := g.Published.Value; published != nil {
		want = published.Cloud
	}
	plan, err := cloud.NewPlan(ctx, g.aws, g.Snapshot.Cluster, &want)
	if conflict, ok := errors.AsType[*cloud.ConflictError](err); ok {
		return nil, errors.New(strings.Join(conflict.Conflicts, "; "))
	}
	if err != nil {
		return nil, err
	}
	var surplus []Resource
	for _, change := range plan.Changes {
		if change.Action == cloud.Delete && change.Kind != cloud.KindTarget {
			surplus = append(surplus, Resource{change.Kind, change.Name})
		}
	}
	return surplus, nil
}
