package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/smithy-go"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

type liveRule struct {
	Rule
	tags tags
}

// ourTarget returns the rule's target that is ours, and whether it has one.
func (r Rule) ourTarget() (Target, bool) {
	return lists.Find(r.Targets, func(t Target) bool { return t.ID == targetID })
}

func (p *planner) planRules(ctx context.Context) error {
	rules, err := p.findRules(ctx)
	if err != nil {
		return fmt.Errorf("reading the rules %s*: %w", p.cluster.RulePrefix(), err)
	}
	for _, want := range p.want.Rules {
		have := rules[want.Name]
		delete(rules, want.Name)
		if have == nil {
			p.record(Create, KindRule, want.Name)
			p.grant(taskName(KindRule, want.Name), p.putRule("creating", want))
			p.planTarget(Rule{Name: want.Name})
		} else if p.owns(KindRule, want.Name, have.tags, true) {
			p.updateRule(have, want)
			p.planTarget(have.Rule)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		if p.owns(KindRule, name, rules[name].tags, false) {
			p.deleteRule(name, rules[name])
		}
	}
	return nil
}

// findRules reads the rules that have one of our names, with their tags and targets.
func (p *planner) findRules(ctx context.Context) (map[string]*liveRule, error) {
	rules := map[string]*liveRule{}
	listed, err := p.clients.Rules(ctx, p.cluster.RulePrefix())
	for _, rule := range listed {
		tagged, err := p.clients.EventBridge.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: &rule.ARN})
		if err == nil {
			rule.Targets, err = p.clients.Targets(ctx, rule.Name)
		}
		if err == nil {
			rules[rule.Name] = &liveRule{rule, tagsFromEventBridge(tagged.Tags)}
		} else if !IsNotFound(err) { // A deleted rule stays in the list for a moment.
			return nil, err
		}
	}
	return rules, err
}

// putRule replaces the whole rule. EventBridge reads the tags only when the rule is new.
func (p *planner) putRule(verb string, want contents.Rule) *step {
	return &step{what: verb + " rule " + want.Name, write: call(p.clients.EventBridge.PutRule, &eventbridge.PutRuleInput{
		Name:         &want.Name,
		Description:  optional(want.Description),
		EventPattern: aws.String(jsondoc.Line(want.Pattern)),
		State:        types.RuleStateEnabled,
		Tags:         tags(want.Tags).forEventBridge(),
	})}
}

func (p *planner) updateRule(have *liveRule, want contents.Rule) {
	api, task := p.clients.EventBridge, taskName(KindRule, want.Name)
	old := settings{
		"description": aws.ToString(have.listed.Description),
		"pattern":     patternText(have.Pattern),
		"role":        aws.ToString(have.listed.RoleArn),
		"schedule":    aws.ToString(have.listed.ScheduleExpression),
		"state":       string(have.listed.State),
	}
	wanted := settings{
		"description": want.Description,
		"pattern":     patternText(string(want.Pattern)),
		"state":       string(types.RuleStateEnabled),
	}
	p.recordUpdate(KindRule, want.Name, old.withTags(have.tags), wanted.withTags(want.Tags))
	if len(changedFields(old, wanted)) > 0 {
		p.grant(task, p.putRule("updating", want))
	}
	p.grant(task, retag("rule "+want.Name, have.tags, want.Tags,
		func(keys []string) write {
			return call(api.UntagResource, &eventbridge.UntagResourceInput{ResourceARN: &have.ARN, TagKeys: keys})
		},
		func(t tags) write {
			return call(api.TagResource, &eventbridge.TagResourceInput{ResourceARN: &have.ARN, Tags: t.forEventBridge()})
		})...)
}

func (p *planner) deleteRule(name string, have *liveRule) {
	if others := lists.Without(lists.Map(have.Targets, func(t Target) string { return t.ID }), []string{targetID}); len(others) > 0 {
		remove := shell.Commands{Region: p.clients.Region}.AWS(append([]string{"events", "remove-targets", "--rule", name, "--ids"}, others...)...)
		p.conflict("rule %s has to go, but has targets that are not ours; move them, or run `%s`", name, remove)
		return
	}
	if target, found := have.ourTarget(); found {
		p.removeTarget(name)
		p.Granted.Targets = append(p.Granted.Targets, contents.Target{Rule: name, ID: targetID, QueueARN: target.ARN, DeadLetterARN: target.DeadLetterARN})
	}
	p.record(Delete, KindRule, name)
	p.Granted.Rules = append(p.Granted.Rules, contents.Rule{
		Name: name, Description: aws.ToString(have.listed.Description), Pattern: json.RawMessage(have.Pattern), Tags: have.tags,
	})
	p.revoke(&step{
		what:    "deleting rule " + name,
		write:   call(p.clients.EventBridge.DeleteRule, &eventbridge.DeleteRuleInput{Name: &name}).unlessGone(),
		retryOn: []string{codeRuleHasTargets},
	})
}

// targetID tells our target on a rule from other people's, since targets have no tags.
const targetID = names.Manager

func targetName(t contents.Target) string { return t.Rule + "/" + t.ID }

func (p *planner) planTarget(live Rule) {
	rule := live.Name
	have, exists := live.ourTarget()
	want, wanted := lists.Find(p.want.Targets, func(t contents.Target) bool { return t.Rule == rule })
	if !wanted {
		if exists {
			p.removeTarget(rule)
		}
		return
	}
	name := targetName(want)
	target := types.Target{Id: &want.ID, Arn: &want.QueueARN}
	if want.DeadLetterARN != "" {
		target.DeadLetterConfig = &types.DeadLetterConfig{Arn: &want.DeadLetterARN}
	}
	if !exists {
		p.record(Create, KindTarget, name)
	} else if !p.recordUpdate(KindTarget, name, targetSettings(have.listed), targetSettings(target)) {
		return
	}
	p.grant(taskName(KindTarget, name), &step{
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
	p.revoke(&step{what: "removing target " + name, write: write(func(ctx context.Context) error {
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
