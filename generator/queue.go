package generator

import (
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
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

// renderQueue renders the interruption queue and its rules.
func (d *draft) renderQueue() error {
	in := d.decided.Interruption
	var ruleARNs []string
	for _, rule := range in.Rules {
		ruleARNs = append(ruleARNs, d.decided.Account.ARN("events", "rule/"+rule.Name))
	}

	var batch kube.Batch
	if in.OurQueue {
		batch.Add(queueValues{in.Queue, in.QueueARN, in.KMSKeyARN, int(queueRetention.Seconds()), ruleARNs, d.decided.Tags}, "cloudup/queue")
	}
	if in.DeadLetter != "" {
		// This queue does not use the customer's KMS key, since it must catch events that EventBridge cannot encrypt with it.
		batch.Add(queueValues{in.DeadLetter, in.DeadLetterARN, "", int(deadLetterRetention.Seconds()), ruleARNs, d.decided.Tags}, "cloudup/queue")
	}
	for _, rule := range in.Rules {
		batch.Add(ruleValues{rule, in.QueueARN, in.DeadLetterARN, d.decided.Tags}, "cloudup/rule", "cloudup/target")
	}
	d.tasks = append(d.tasks, batch.Objects...)

	if batch.Err == nil && in.ConnectsController && !in.OurQueue {
		batch.Err = d.addJSON(addons.QueueStatementFile, "iam/queue-statement", map[string]any{"QueueARN": in.QueueARN, "RuleARNs": ruleARNs})
	}
	if batch.Err == nil && in.KMSKeyARN != "" {
		batch.Err = d.addJSON(addons.KeyStatementFile, "iam/key-statement", nil)
	}
	return batch.Err
}

// addJSON renders a template of an IAM document to a file.
func (d *draft) addJSON(file, template string, data any) error {
	document, err := kube.Render(template, data)
	if err == nil {
		d.files[file] = iam.JSON(document.Object)
	}
	return err
}
