package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
)

// A Rule is an EventBridge rule on the default bus.
type Rule struct {
	Name, ARN, Pattern string
	Enabled            bool
	// Targets take a call for each rule, so Rules leaves them to the caller.
	Targets []Target

	listed types.Rule
}

// A Target is where a rule sends its events.
type Target struct {
	ID, ARN                string
	RoleARN, DeadLetterARN string
	// Rewrites is set if the target gets something other than the whole event.
	Rewrites bool

	listed types.Target
}

// Rules lists the rules whose names have a prefix, which may be empty.
func (c *Clients) Rules(ctx context.Context, prefix string) (rules []Rule, err error) {
	err = eachPage(func(token *string) (*string, error) {
		page, err := c.EventBridge.ListRules(ctx, &eventbridge.ListRulesInput{NamePrefix: optional(prefix), NextToken: token, Limit: aws.Int32(100)})
		if err != nil {
			return nil, err
		}
		for _, r := range page.Rules {
			rules = append(rules, Rule{
				Name: aws.ToString(r.Name), ARN: aws.ToString(r.Arn), Pattern: aws.ToString(r.EventPattern), Enabled: r.State != types.RuleStateDisabled, listed: r,
			})
		}
		return page.NextToken, nil
	})
	return rules, err
}

// RulesFeeding names the rules that have a queue as a target.
func (c *Clients) RulesFeeding(ctx context.Context, queueARN string) (rules []string, err error) {
	err = eachPage(func(token *string) (*string, error) {
		page, err := c.EventBridge.ListRuleNamesByTarget(ctx, &eventbridge.ListRuleNamesByTargetInput{TargetArn: &queueARN, NextToken: token})
		if err != nil {
			return nil, err
		}
		rules = append(rules, page.RuleNames...)
		return page.NextToken, nil
	})
	return rules, err
}

// Targets lists the targets of a rule.
func (c *Clients) Targets(ctx context.Context, rule string) (targets []Target, err error) {
	err = eachPage(func(token *string) (*string, error) {
		page, err := c.EventBridge.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: &rule, NextToken: token})
		if err != nil {
			return nil, err
		}
		for _, t := range page.Targets {
			targets = append(targets, Target{
				ID: aws.ToString(t.Id), ARN: aws.ToString(t.Arn), RoleARN: aws.ToString(t.RoleArn), DeadLetterARN: deadLetterOf(t),
				Rewrites: t.Input != nil || t.InputTransformer != nil || t.InputPath != nil && *t.InputPath != "$", listed: t,
			})
		}
		return page.NextToken, nil
	})
	return targets, err
}

func deadLetterOf(t types.Target) string {
	if t.DeadLetterConfig == nil {
		return ""
	}
	return aws.ToString(t.DeadLetterConfig.Arn)
}

// eachPage stands in for the paginators that EventBridge's client lacks.
func eachPage(read func(token *string) (next *string, err error)) error {
	next, err := read(nil)
	for err == nil && aws.ToString(next) != "" {
		next, err = read(next)
	}
	return err
}
