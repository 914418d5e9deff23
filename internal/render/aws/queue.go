package aws

import (
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

const (
	// A warning that has waited this long is of no use, since its instance is gone.
	queueRetention = 5 * time.Minute
	// This is the most that SQS allows, so that an undelivered event is still there when someone looks.
	deadLetterRetention = 14 * 24 * time.Hour
)

// queueValues is what the queue's template is given.
type queueValues struct {
	Name, ARN, KMSKeyARN string
	RetentionSeconds     int
	RuleARNs             []string
	Tags                 map[string]string
}

// ruleValues is what the templates of a rule and its target are given.
type ruleValues struct {
	resolve.Rule
	QueueARN, DeadLetterARN string
	Tags                    map[string]string
}

// addQueue renders the interruption queue and its rules.
func (r *Rendered) addQueue(d *resolve.Decisions) (err error) {
	in := d.Interruption
	ruleARNs := lists.Map(in.Rules, func(rule resolve.Rule) string { return d.Account.ARN("events", "rule/"+rule.Name) })

	if in.OurQueue {
		r.Tasks.Add(queueValues{in.Queue, in.QueueARN, in.KMSKeyARN, int(queueRetention.Seconds()), ruleARNs, d.Tags}, "cloudup/queue")
	}
	if in.DeadLetter != "" {
		// This queue does not use the customer's KMS key, since it must catch events that EventBridge cannot encrypt with it.
		r.Tasks.Add(queueValues{in.DeadLetter, in.DeadLetterARN, "", int(deadLetterRetention.Seconds()), ruleARNs, d.Tags}, "cloudup/queue")
	}
	for _, rule := range in.Rules {
		r.Tasks.Add(ruleValues{rule, in.QueueARN, in.DeadLetterARN, d.Tags}, "cloudup/rule", "cloudup/target")
	}

	if in.ConnectsController && !in.OurQueue {
		err = r.addJSON(addons.QueueStatementFile, "iam/queue-statement", map[string]any{"QueueARN": in.QueueARN, "RuleARNs": ruleARNs})
	}
	if err == nil && in.KMSKeyARN != "" {
		err = r.addJSON(addons.KeyStatementFile, "iam/key-statement", nil)
	}
	return err
}
