package cloud

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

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
