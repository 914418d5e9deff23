// Package aws renders what a package wants in AWS: the interruption queue with its rules, and the controller's role and policies.
package aws

import (
	"errors"
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// Rendered is the AWS part of a package.
type Rendered struct {
	// Tasks are the queues, rules, targets, role and policies.
	Tasks kube.Batch
	// Files are IAM documents, by their path in the package.
	Files map[string][]byte
	// Placement says which policy holds each of the user's statements, for the next render to keep to.
	Placement map[string]string
}

// Render returns the resources that the controller needs for these classes.
func Render(d *resolve.Decisions, classes []*nodepool.Class, report *problem.Report) (*Rendered, error) {
	r := &Rendered{Files: map[string][]byte{}}
	err := errors.Join(r.addQueue(d), r.addIAM(d, grantsFor(d, classes), report))
	return r, errors.Join(err, r.Tasks.Err)
}

// addJSON renders a template of an IAM document to a file.
func (r *Rendered) addJSON(file, template string, data any) error {
	document, err := kube.Render(template, data)
	if err == nil {
		r.Files[file] = iam.JSON(document.Object)
	}
	return err
}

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
