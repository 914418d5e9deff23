package state

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
)

func (r *reader) rules(ctx context.Context) ([]Rule, error) {
	api, queue := r.aws.EventBridge, r.Queue.Value
	relevant := r.ExpectedRules(queue.Name)
	err := eachPage(func(token *string) (*string, error) {
		page, err := api.ListRuleNamesByTarget(ctx, &eventbridge.ListRuleNamesByTargetInput{TargetArn: &queue.ARN, NextToken: token})
		if err != nil {
			return nil, err
		}
		relevant = append(relevant, page.RuleNames...)
		return page.NextToken, nil
	})
	if err != nil {
		return nil, err
	}
	var rules []Rule
	err = eachPage(func(token *string) (*string, error) {
		page, err := api.ListRules(ctx, &eventbridge.ListRulesInput{NextToken: token, Limit: aws.Int32(100)})
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Rules {
			rule := Rule{Name: aws.ToString(listed.Name), ARN: aws.ToString(listed.Arn), Pattern: aws.ToString(listed.EventPattern), Enabled: listed.State != types.RuleStateDisabled}
			if slices.Contains(relevant, rule.Name) {
				if rule.Targets, err = r.targets(ctx, rule.Name); err != nil {
					return nil, err
				}
			}
			rules = append(rules, rule)
		}
		return page.NextToken, nil
	})
	return rules, err
}

// targets needs no second page, since a rule has five at most.
func (r *reader) targets(ctx context.Context, rule string) ([]Target, error) {
	out, err := r.aws.EventBridge.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: &rule})
	if err != nil {
		return nil, err
	}
	targets := make([]Target, len(out.Targets))
	for i, t := range out.Targets {
		targets[i] = Target{
			ID: aws.ToString(t.Id), ARN: aws.ToString(t.Arn), RoleARN: aws.ToString(t.RoleArn),
			Rewrites: t.Input != nil || t.InputTransformer != nil || t.InputPath != nil && *t.InputPath != "$",
		}
		if t.DeadLetterConfig != nil {
			targets[i].DeadLetterARN = aws.ToString(t.DeadLetterConfig.Arn)
		}
	}
	return targets, nil
}

// eachPage stands in for the paginators that EventBridge's client lacks.
func eachPage(read func(token *string) (next *string, err error)) error {
	next, err := read(nil)
	for err == nil && aws.ToString(next) != "" {
		next, err = read(next)
	}
	return err
}
