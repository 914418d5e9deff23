package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/smithy-go"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// targetID tells our target on a rule from other people's, since targets have no tags.
const targetID = names.Manager

func targetName(t contents.Target) string { return t.Rule + "/" + t.ID }

func (p *planner) planTarget(rule string, have *liveRule) {
	want, wanted := lists.Find(p.want.Targets, func(t contents.Target) bool { return t.Rule == rule })
	if !wanted {
		if have.target != nil {
			p.removeTarget(rule)
		}
		return
	}
	name := targetName(want)
	target := types.Target{Id: &want.ID, Arn: &want.QueueARN}
	if want.DeadLetterARN != "" {
		target.DeadLetterConfig = &types.DeadLetterConfig{Arn: &want.DeadLetterARN}
	}
	if have.target == nil {
		p.record(Create, KindTarget, name)
	} else if !p.recordUpdate(KindTarget, name, targetSettings(*have.target), targetSettings(target)) {
		return
	}
	p.grant(taskName(KindTarget, name), step{
		what:    "pointing rule " + rule + " at queue " + want.QueueARN[strings.LastIndex(want.QueueARN, ":")+1:],
		retryOn: []string{codeNoRule},
		write: func(ctx context.Context) error {
			out, err := p.clients.EventBridge.PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: &rule, Targets: []types.Target{target}})
			if err != nil || out.FailedEntryCount == 0 {
				return err
			}
			entry := first(out.FailedEntries)
			return failedEntry(entry.ErrorCode, entry.ErrorMessage)
		},
	})
}

// targetSettings includes what we never set, since Karpenter drops an event that was reshaped on its way.
func targetSettings(t types.Target) settings {
	s := settings{
		"queue":           aws.ToString(t.Arn),
		"role":            aws.ToString(t.RoleArn),
		"input":           aws.ToString(t.Input),
		"inputPath":       aws.ToString(t.InputPath),
		"deadLetterQueue": deadLetterOf(t),
	}
	if t.InputTransformer != nil {
		s["inputTransformer"] = jsondoc.Line(t.InputTransformer)
	}
	if t.RetryPolicy != nil {
		s["retryPolicy"] = jsondoc.Line(t.RetryPolicy)
	}
	if t.SqsParameters != nil {
		s["messageGroupID"] = aws.ToString(t.SqsParameters.MessageGroupId)
	}
	return s
}

func (p *planner) removeTarget(rule string) {
	name := rule + "/" + targetID
	p.record(Delete, KindTarget, name)
	p.revoke(step{what: "removing target " + name, write: write(func(ctx context.Context) error {
		out, err := p.clients.EventBridge.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: &rule, Ids: []string{targetID}})
		if err != nil || out.FailedEntryCount == 0 {
			return err
		}
		entry := first(out.FailedEntries)
		return failedEntry(entry.ErrorCode, entry.ErrorMessage)
	}).unlessGone()})
}

// failedEntry makes an error of a failure that EventBridge reports inside a successful response.
func failedEntry(code, message *string) error {
	return &smithy.GenericAPIError{Code: aws.ToString(code), Message: "EventBridge refused the target: " + aws.ToString(message)}
}

func first[T any](list []T) (item T) {
	if len(list) > 0 {
		return list[0]
	}
	return item
}
