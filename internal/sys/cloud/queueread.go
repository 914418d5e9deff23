package cloud

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"sigs.k8s.io/yaml"
)

// A Queue is an SQS queue.
type Queue struct {
	Name, ARN, URL string
	Policy         string
	KeyID          string
	// RedriveARN is where SQS moves the messages that are read and never deleted.
	RedriveARN string
	// Depths has one entry for each time that the queue was read.
	Depths []Depth

	attributes map[string]string
	// tags take a call of their own, and are filled in only for a Plan.
	tags tags
}

// Depth counts a queue's messages.
type Depth struct{ Waiting, InFlight int }

// Queue reads a queue in the owner's account, or with no owner in that of the credentials. It returns nil if there is no such queue.
func (c *Clients) Queue(ctx context.Context, name, owner string) (*Queue, error) {
	url, err := c.FindQueue(ctx, name, owner)
	if url == "" {
		return nil, err
	}
	queue := &Queue{Name: name, URL: url}
	if err := c.SampleQueue(ctx, queue); err != nil {
		return nil, err
	}
	return queue, nil
}

// SampleQueue reads a queue's attributes, and adds to its Depths. It never receives a message, which would hide that from Karpenter.
func (c *Clients) SampleQueue(ctx context.Context, queue *Queue) error {
	out, err := c.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &queue.URL, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}})
	if IsNotFound(err) {
		return deniedOrJustDeleted(queue.Name, "sqs:GetQueueAttributes")
	} else if err != nil {
		return err
	}
	var redrive struct {
		ARN string `json:"deadLetterTargetArn"`
	}
	if err := yaml.Unmarshal([]byte(out.Attributes["RedrivePolicy"]), &redrive); err != nil {
		return fmt.Errorf("the redrive policy of queue %s: %w", queue.Name, err)
	}
	queue.attributes, queue.RedriveARN = out.Attributes, redrive.ARN
	queue.ARN, queue.Policy, queue.KeyID = out.Attributes["QueueArn"], out.Attributes[attributePolicy], out.Attributes[attributeKey]
	waiting, _ := strconv.Atoi(out.Attributes["ApproximateNumberOfMessages"])
	inFlight, _ := strconv.Atoi(out.Attributes["ApproximateNumberOfMessagesNotVisible"])
	queue.Depths = append(queue.Depths, Depth{waiting, inFlight})
	return nil
}

// QueueTags reads the tags of a queue.
func (c *Clients) QueueTags(ctx context.Context, queue *Queue) (map[string]string, error) {
	out, err := c.SQS.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &queue.URL})
	if IsNotFound(err) {
		return nil, deniedOrJustDeleted(queue.Name, "sqs:ListQueueTags")
	} else if err != nil {
		return nil, err
	}
	return out.Tags, nil
}

// An UnseenQueueError says that it is not known whether a queue exists. SQS answered "no such queue",
// which it may also answer to a caller whom it denies, and nothing else bears that out.
type UnseenQueueError struct {
	Name string
	// why says what else was seen, and what to do about it.
	why string
}

func (e *UnseenQueueError) Error() string {
	return fmt.Sprintf("SQS says that the queue %s does not exist, as it may to credentials that it denies; %s", e.Name, e.why)
}

// FindQueue returns the URL of a queue in the owner's account, or with no owner in that of the credentials.
// It returns "" only if SQS's list of queues confirms that there is none, and otherwise an UnseenQueueError.
func (c *Clients) FindQueue(ctx context.Context, name, owner string) (string, error) {
	found, err := c.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name, QueueOwnerAWSAccountId: optional(owner)})
	if err == nil {
		return aws.ToString(found.QueueUrl), nil
	}
	if !IsNotFound(err) {
		return "", err
	}
	if owner != "" {
		if account, err := c.AccountID(ctx); err != nil {
			return "", err
		} else if account != owner {
			return "", &UnseenQueueError{name, "look for it with credentials of its own account, " + owner}
		}
	}

	// The right to list is for the whole account, so no policy on one queue can hide that queue from the list.
	pages := sqs.NewListQueuesPaginator(c.SQS, &sqs.ListQueuesInput{QueueNamePrefix: &name, MaxResults: aws.Int32(1000)})
	urls, err := collect(ctx, pages, func(page *sqs.ListQueuesOutput) []string { return page.QueueUrls })
	switch {
	case isDenied(err):
		return "", &UnseenQueueError{name, "to check that, your AWS credentials need the permission sqs:ListQueues"}
	case slices.ContainsFunc(urls, func(url string) bool { return path.Base(url) == name }):
		return "", deniedOrJustDeleted(name, "sqs:GetQueueUrl")
	}
	return "", err
}

// deniedOrJustDeleted is for a queue that one call finds and another does not. SQS takes a minute to forget a queue.
func deniedOrJustDeleted(name, permission string) error {
	return &UnseenQueueError{name, "another call finds it, so unless it was deleted in the last minute, your AWS credentials need " + permission + " on it"}
}
