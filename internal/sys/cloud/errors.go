package cloud

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
)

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
	if hasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation") {
		cause, _ := errors.AsType[smithy.APIError](err)
		return &DeniedError{Permission: deniedPermission(callName(ctx), cause), cause: cause}
	}
	return err
}

var actionInMessage = regexp.MustCompile(`not authorized to perform:? ([a-z0-9-]+:\w+)`)

// deniedPermission prefers the action that AWS names, since one call can need several: CreateRole needs iam:TagRole.
func deniedPermission(called string, cause smithy.APIError) string {
	if named := actionInMessage.FindStringSubmatch(cause.ErrorMessage()); named != nil && !strings.EqualFold(named[1], called) {
		return named[1]
	}
	return called
}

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
