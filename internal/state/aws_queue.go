package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// AWSKeyAlias is the key that AWS manages for SQS, which EventBridge cannot use.
const AWSKeyAlias = "alias/aws/sqs"

// depthSamples, a second apart, tell a queue that is being emptied from one that is not.
const depthSamples = 3

// readInterruptionPath follows the way of an interruption event outwards from the queue.
func (r *reader) readInterruptionPath(ctx context.Context) {
	name, err := r.QueueName()
	r.Queue = fromAWS(ctx, r, func(ctx context.Context) (*Queue, error) { return r.interruptionQueue(ctx, name) }, err)
	if r.Queue.Value == nil {
		r.Key.Err, r.Role.Err, r.Rules.Err, r.DeadLetters.Err = r.Queue.Err, r.Queue.Err, r.Queue.Err, r.Queue.Err
		return
	}
	parallel.Do(
		func() { r.Key = fromAWS(ctx, r, r.key) },
		func() { r.Role = fromAWS(ctx, r, r.role, r.Controller.Err) },
		func() {
			r.Rules = fromAWS(ctx, r, r.rules)
			r.DeadLetters = fromAWS(ctx, r, r.deadLetters, r.Rules.Err)
		},
	)
}

func (r *reader) interruptionQueue(ctx context.Context, name string) (*Queue, error) {
	if name == "" {
		return nil, nil
	}
	queue, err := r.queue(ctx, name, "")
	if queue == nil {
		return nil, err
	}
	tags, err := r.aws.SQS.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &queue.URL})
	if queue.Tags = part[map[string]string](awsSource, nil, err); err == nil {
		queue.Tags.Value = tags.Tags
	}
	for len(queue.Depths) < depthSamples && queue.Depths[len(queue.Depths)-1] != (Depth{}) {
		if err := r.aws.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		if err := r.sample(ctx, queue); err != nil {
			return nil, err
		}
	}
	return queue, nil
}

// queue returns nil if there is no such queue.
func (r *reader) queue(ctx context.Context, name, owner string) (*Queue, error) {
	url, err := r.aws.FindQueue(ctx, name, owner)
	if err != nil || url == "" {
		return nil, err
	}
	queue := &Queue{Name: name, URL: url}
	if err := r.sample(ctx, queue); err != nil {
		return nil, err
	}
	return queue, nil
}

// sample reads the queue's attributes. It counts messages and never receives one, which would hide it from Karpenter.
func (r *reader) sample(ctx context.Context, queue *Queue) error {
	out, err := r.aws.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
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

func (r *reader) deadLetters(ctx context.Context) (map[string]*Queue, error) {
	queues := map[string]*Queue{r.Queue.Value.RedriveARN: nil}
	for _, rule := range r.Rules.Value {
		for _, target := range rule.Targets {
			if target.ARN == r.Queue.Value.ARN {
				queues[target.DeadLetterARN] = nil
			}
		}
	}
	delete(queues, "")
	for _, address := range slices.Sorted(maps.Keys(queues)) {
		parsed, err := arn.Parse(address)
		if err == nil {
			queues[address], err = r.queue(ctx, parsed.Resource, parsed.AccountID)
		}
		if err != nil {
			return nil, fmt.Errorf("dead-letter queue %s: %w", address, err)
		}
	}
	return queues, nil
}

// key returns nil unless the queue names a KMS key. One that does not exist has no ARN.
func (r *reader) key(ctx context.Context) (*Key, error) {
	switch id := r.Queue.Value.KeyID; id {
	case "":
		return nil, nil
	case AWSKeyAlias:
		return &Key{ARN: id, AWSManaged: true}, nil
	}
	described, err := r.aws.KMS.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &r.Queue.Value.KeyID})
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
	document, err := r.aws.KMS.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: about.Arn, PolicyName: new("default")})
	if err != nil {
		return nil, err
	}
	key.Policy = aws.ToString(document.Policy)
	return key, nil
}

// readQueue takes one look at the queue.
func (r *reader) readQueue(ctx context.Context) {
	name, err := r.QueueName()
	if r.Queue.Err = err; name != "" {
		r.Queue = fromAWS(ctx, r, func(ctx context.Context) (*Queue, error) { return r.queue(ctx, name, "") })
	}
}
