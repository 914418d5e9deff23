// Package cloud makes a cluster's AWS resources match those that a package wants.
// It also makes our other reads of AWS: the account, the instances, and what selectors select.
//
// A Plan reads the account and works out every write before making one. Its writes come in two halves:
// Grant creates and widens, and Revoke narrows and deletes. Nothing is stored between runs:
// what is ours is known by its name and its owner tag, so any run finishes one that was stopped.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// Clients call AWS in one region. A call that is denied fails at once, with a DeniedError,
// and one that takes too long with a NoAnswerError. Set the fields before the first call.
type Clients struct {
	// Config is the configuration as it was given. Other clients that are made from it have no deadline.
	Config aws.Config

	Region      string
	AutoScaling *autoscaling.Client
	EC2         *ec2.Client
	EventBridge *eventbridge.Client
	IAM         *iam.Client
	KMS         *kms.Client
	SQS         *sqs.Client
	SSM         *ssm.Client
	STS         *sts.Client

	// Timeout is the longest that one call may take, with its retries and the loading of its credentials.
	// It starts anew while AWS answers that the call is throttled.
	Timeout time.Duration
	// Sleep waits for AWS to catch up with a write, and ends early if the context does.
	Sleep func(context.Context, time.Duration) error
}

// New returns clients with the credentials that kops has for the cloud: those of the environment, the profile or the instance,
// or those of the role in KOPS_AWS_ROLE_ARN if that is set.
func New(ctx context.Context, region string) (*Clients, error) {
	// Credentials are loaded by the first call, but some settings make the SDK ask the instance's metadata service here.
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if role := os.Getenv("KOPS_AWS_ROLE_ARN"); role != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role))
	}
	return FromConfig(cfg), nil
}

// FromConfig returns clients with the given configuration.
func FromConfig(cfg aws.Config) *Clients {
	c := &Clients{Config: cfg, Region: cfg.Region, Timeout: DefaultTimeout, Sleep: parallel.Sleep}
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions),
		aroundCall("NameDeniedPermission", nameDeniedPermission),
		aroundCall("WithinTimeout", c.withinTimeout),
		aroundCall("AskBeforeWrite", askBeforeWrite),
		aroundCall("OutlastThrottling", c.outlastThrottling))
	c.AutoScaling = autoscaling.NewFromConfig(cfg)
	c.EC2 = ec2.NewFromConfig(cfg)
	c.EventBridge = eventbridge.NewFromConfig(cfg)
	c.IAM = iam.NewFromConfig(cfg)
	c.KMS = kms.NewFromConfig(cfg)
	c.SQS = sqs.NewFromConfig(cfg)
	c.SSM = ssm.NewFromConfig(cfg)
	c.STS = sts.NewFromConfig(cfg)
	return c
}

// AccountID returns the account that the credentials belong to.
func (c *Clients) AccountID(ctx context.Context) (string, error) {
	out, err := c.STS.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("finding the AWS account: %w", err)
	}
	return aws.ToString(out.Account), nil
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// collect returns the items of every page.
func collect[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// optional leaves an empty value out of a request.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// A DeniedError is a call that the credentials may not make.
type DeniedError struct {
	// Permission is the IAM action, such as sqs:CreateQueue.
	Permission string
	cause      smithy.APIError
}

func (e *DeniedError) Error() string {
	return fmt.Sprintf("your AWS credentials need the permission %s (%s: %s)", e.Permission, e.cause.ErrorCode(), e.cause.ErrorMessage())
}

func (e *DeniedError) Unwrap() error { return e.cause }

// A ConflictError holds every reason why a plan was refused.
type ConflictError struct {
	Conflicts []string
}

func (e *ConflictError) Error() string {
	return "AWS was left as it is, because:\n  - " + strings.Join(e.Conflicts, "\n  - ")
}

// The error codes that a wait can cure.
const (
	codeNoEntity        = "NoSuchEntity"
	codeNoRule          = "ResourceNotFoundException"
	codeDeleteConflict  = "DeleteConflict"
	codeLimitExceeded   = "LimitExceeded"
	codeAlreadyExists   = "EntityAlreadyExists"
	codeRuleHasTargets  = "ValidationException"
	codeIAMBusy         = "ConcurrentModification"
	codeEventBridgeBusy = "ConcurrentModificationException"
)

// SQS has two codes for each error: that of its JSON protocol, and that of the older query protocol.
var (
	codesNoQueue      = []string{"QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}
	codesNameReserved = []string{"QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently"}
)

// IsNotFound reports whether a call failed because its queue, rule, role or policy does not exist.
// SQS may say so of a queue that it only denies: use FindQueue to know.
func IsNotFound(err error) bool {
	return hasCode(err, codeNoEntity, codeNoRule) || hasCode(err, codesNoQueue...)
}

func ignoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

func hasCode(err error, codes ...string) bool {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, apiErr.ErrorCode())
}

func nameDeniedPermission(ctx context.Context, send func(context.Context) error) error {
	err := send(ctx)
	if !hasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation") {
		return err
	}
	cause, _ := errors.AsType[smithy.APIError](err)
	// The action that AWS names comes first, since one call can need several: CreateRole needs iam:TagRole.
	if named := actionInMessage.FindStringSubmatch(cause.ErrorMessage()); named != nil && !strings.EqualFold(named[1], callName(ctx)) {
		return &DeniedError{named[1], cause}
	}
	return &DeniedError{callName(ctx), cause}
}

var actionInMessage = regexp.MustCompile(`not authorized to perform:? ([a-z0-9-]+:\w+)`)

func isDenied(err error) bool {
	_, ok := errors.AsType[*DeniedError](err)
	return ok
}

// absentIf drops an error that has one of the codes.
func absentIf(err error, codes ...string) error {
	if hasCode(err, codes...) {
		return nil
	}
	return err
}
