package cloud

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/smithy-go/middleware"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// DefaultTimeout leaves room for the SDK's own retries, and for a credential helper that asks for a code.
const DefaultTimeout = time.Minute

// A NoAnswerError is a call that ran into the clients' Timeout. If it was a write, it may still take effect.
type NoAnswerError struct {
	// Call is named like an IAM action, such as sqs:CreateQueue.
	Call    string
	Timeout time.Duration
	// LoadingCredentials is set if the call was never sent, because the credentials for it did not come.
	LoadingCredentials bool
}

func (e *NoAnswerError) Error() string {
	if e.LoadingCredentials {
		return fmt.Sprintf("AWS did not answer within %v while the credentials for %s were loaded; try `aws sts get-caller-identity`", e.Timeout, e.Call)
	}
	return fmt.Sprintf("AWS did not answer %s within %v", e.Call, e.Timeout)
}

// callName names the call that a middleware is in, as IAM does.
func callName(ctx context.Context) string {
	service := middleware.GetServiceID(ctx)
	if service == eventbridge.ServiceID {
		service = "events"
	}
	return strings.ToLower(strings.ReplaceAll(service, " ", "")) + ":" + middleware.GetOperationName(ctx)
}

// aroundCall makes a middleware that goes around all those before it. The function sends the call on with send.
func aroundCall(id string, around func(ctx context.Context, send func(context.Context) error) error) func(*middleware.Stack) error {
	handler := middleware.InitializeMiddlewareFunc(id,
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
			err = around(ctx, func(ctx context.Context) (err error) {
				out, metadata, err = next.HandleInitialize(ctx, in)
				return err
			})
			return out, metadata, err
		})
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(handler, middleware.Before) }
}

// withinTimeout covers all of a call: loading the credentials, each attempt, and the pauses between attempts.
func (c *Clients) withinTimeout(ctx context.Context, send func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	defer parallel.TellIfSlow(ctx, c.Timeout, fmt.Sprintf("  waiting for AWS to answer %s, for up to %v", callName(ctx), c.Timeout))()

	err := send(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return &NoAnswerError{callName(ctx), c.Timeout, !c.hasCredentials(limited)}
	}
	return err
}

// hasCredentials is given a context that has ended, under which the SDK's cache returns only credentials that it has already.
func (c *Clients) hasCredentials(ended context.Context) bool {
	if c.Config.Credentials == nil {
		return true
	}
	_, err := c.Config.Credentials.Retrieve(ended)
	return err == nil
}

// outlastThrottling sends a throttled call again, until it has had as many attempts as kops gives one. To raise the
// SDK's own number would not do: the deadline would cut it short, and an endpoint that is down would be tried as often.
func (c *Clients) outlastThrottling(ctx context.Context, send func(context.Context) error) error {
	backoff := retry.NewExponentialJitterBackoff(retry.DefaultMaxBackoff)
	for attempts := retry.DefaultMaxAttempts; ; attempts += retry.DefaultMaxAttempts {
		err := send(ctx)
		if !retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() || attempts >= awsup.ClientMaxRetries {
			return err
		}
		parallel.Tell(ctx, "  AWS throttles "+callName(ctx)+"; trying again")
		delay, _ := backoff.BackoffDelay(attempts, err) // Without random numbers, there is no pause.
		if err := c.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// beforeWriteKey is the key of a context's Plan.BeforeWrite.
// It goes by context because the clients are shared, and one step can make several writes.
type beforeWriteKey struct{}

// A refusedWrite holds the error of Plan.BeforeWrite. It has no Unwrap, so that no write takes that for an answer of AWS, and ignores it or tries again.
type refusedWrite struct{ error }

func askBeforeWrite(ctx context.Context, send func(context.Context) error) error {
	operation := middleware.GetOperationName(ctx)
	reads := strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List")
	if ask, ok := ctx.Value(beforeWriteKey{}).(func(context.Context) error); ok && !reads {
		if err := ask(ctx); err != nil {
			return refusedWrite{fmt.Errorf("stopped before %s: %w", callName(ctx), err)}
		}
	}
	return send(ctx)
}
