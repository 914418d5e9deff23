package interruptions

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const eventBridge = "events.amazonaws.com"

// refusal weighs some policies, of which one must allow a request and none deny it.
// It returns why the request fails, which is empty if it does not, or else why that cannot be told.
func refusal(request iam.Request, policies ...iam.Document) (string, error) {
	switch d := iam.Evaluate(request, policies...); {
	case d.DeniedBy != "":
		return fmt.Sprintf("%s is denied by %s.", request.Action, d.DeniedBy), nil
	case !d.Allowed && d.MayAllow == nil:
		return fmt.Sprintf("No statement allows %s.", request.Action), nil
	case !d.Allowed:
		return "", fmt.Errorf("AWS: %s: %w", request.Action, d.MayAllow)
	case d.MayDeny != nil:
		return "", fmt.Errorf("AWS: %s: %w", request.Action, d.MayDeny)
	}
	return "", nil
}

// asEventBridge has the condition keys of a call that EventBridge makes.
func asEventBridge(s *state.State, action, resource string) iam.Request {
	account := s.Account.Value
	return iam.Request{Principal: eventBridge, Action: action, Resource: resource, Context: map[string]string{
		"aws:SecureTransport": "true", "aws:RequestedRegion": account.Region, "aws:ResourceAccount": account.ID, "aws:SourceAccount": account.ID,
		"aws:PrincipalIsAWSService": "true", "aws:PrincipalServiceName": eventBridge, "aws:PrincipalServiceNamesList": eventBridge,
		"aws:PrincipalOrgID": "", "aws:PrincipalAccount": "", "aws:PrincipalTag/*": "", "aws:SourceVpc": "", "aws:SourceVpce": "",
	}}
}

func asRole(s *state.State, role *state.Role, action, resource string) iam.Request {
	account := s.Account.Value
	request := iam.Request{Principal: role.ARN, Action: action, Resource: resource, Context: map[string]string{
		"aws:SecureTransport": "true", "aws:RequestedRegion": account.Region, "aws:ResourceAccount": account.ID, "aws:PrincipalAccount": account.ID,
		"aws:PrincipalArn": role.ARN, "aws:PrincipalIsAWSService": "false", "aws:PrincipalServiceName": "",
		"aws:SourceArn": "", "aws:SourceAccount": "", "aws:RequestTag/*": "",
	}}
	return withTags(request, "aws:PrincipalTag/", state.Part[map[string]string]{Value: role.Tags})
}

func withTags(request iam.Request, prefix string, tags state.Part[map[string]string]) iam.Request {
	if tags.Err == nil {
		request.Context[prefix+"*"] = ""
	}
	for key, value := range tags.Value {
		request.Context[prefix+key] = value
	}
	return request
}

func throughSQS(s *state.State, request iam.Request, queue *state.Queue) iam.Request {
	region := s.Account.Value.Region
	maps.Copy(request.Context, map[string]string{
		"kms:ViaService": "sqs." + region + "." + names.PartitionOf(region).DNSSuffix, "kms:CallerAccount": s.Account.Value.ID,
		"kms:EncryptionContext:aws:sqs:arn": queue.ARN,
	})
	return request
}

func policyOf(queue *state.Queue) iam.Document {
	return iam.Document{Name: "the queue's policy", JSON: queue.Policy}
}

func keyPolicy(key *state.Key) iam.Document {
	return iam.Document{Name: "the key's policy", JSON: key.Policy}
}

// QueuePolicy finds the rules that the queue's policy shuts out.
func QueuePolicy(p *check.Pass, s *state.State, queue *state.Queue) error {
	errs := []error{s.Rules.Err}
	var rules, arns, reasons []string
	for _, rule := range s.Rules.Value {
		if !delivers(rule, queue) || !slices.ContainsFunc(release.Events, func(e release.Event) bool { return surelyMatches(s, e, rule) }) {
			continue
		}
		if slices.ContainsFunc(rule.Targets, func(t state.Target) bool { return t.ARN == queue.ARN && t.RoleARN != "" }) {
			errs = append(errs, fmt.Errorf("AWS: rule %s writes to the queue with a role of its own, which is not evaluated", rule.Name))
			continue
		}
		request := withTags(asEventBridge(s, "sqs:SendMessage", queue.ARN), "aws:ResourceTag/", s.QueueTags)
		request.Context["aws:SourceArn"] = rule.ARN
		why, err := refusal(request, policyOf(queue))
		if errs = append(errs, err); why != "" {
			rules, arns, reasons = append(rules, rule.Name), append(arns, rule.ARN), append(reasons, why)
		}
	}
	if len(rules) == 0 {
		return errors.Join(errs...)
	}
	if queue.Policy == "" {
		reasons = []string{"The queue has no policy."}
	}
	fix := p.Apply("Restore the policy.")
	if !ourQueue(s, queue.Name) {
		fix = addStatement("the queue's policy", map[string]any{
			"Effect": "Allow", "Principal": map[string]string{"Service": eventBridge}, "Action": "sqs:SendMessage", "Resource": queue.ARN,
			"Condition": map[string]any{"ArnEquals": map[string]any{"aws:SourceArn": arns}},
		})
	}
	p.Report(check.Finding{
		Code: "queue-policy", Object: queueObject(queue.Name), Summary: "EventBridge may not write to queue " + queue.Name,
		Evidence: append(slices.Compact(reasons), "So the events of "+display.Series(rules)+" are dropped."), Fixes: []check.Fix{fix},
	})
	return errors.Join(errs...)
}

func addStatement(where string, statement map[string]any) check.Fix {
	return check.Fix{Text: fmt.Sprintf("Remove any statement that denies it, and add this one to %s: %s", where, jsondoc.Line(statement))}
}

// Encryption finds a key of the queue that EventBridge cannot use.
func Encryption(p *check.Pass, s *state.State, queue *state.Queue) error {
	key := s.Key.Value
	if key == nil {
		return s.Key.Err
	}
	f := check.Finding{
		Code: "queue-encryption", Object: queueObject(queue.Name), Summary: "The encryption of queue " + queue.Name + " shuts EventBridge out",
		Fixes: []check.Fix{p.AWS("Let SQS encrypt with a key of its own:",
			"sqs", "set-queue-attributes", "--queue-url", queue.URL, "--attributes", `{"KmsMasterKeyId":"","SqsManagedSseEnabled":"true"}`)},
	}
	if ourQueue(s, queue.Name) {
		f.Fixes = []check.Fix{p.Apply("Go back to the encryption in spec.interruption.queue, or change it there.")}
	}
	var errs []error
	switch {
	case key.AWSManaged:
		f.Evidence = []string{"It uses the key that AWS manages, " + cloud.AWSKeyAlias + ", whose policy cannot be opened to EventBridge."}
	case key.ARN == "":
		f.Evidence = []string{"Its key, " + queue.KeyID + ", does not exist."}
	case key.State != "Enabled":
		f.Evidence = []string{fmt.Sprintf("Its key, %s, is in the state %s.", key.ARN, key.State)}
		f.Fixes = []check.Fix{p.AWS("Enable the key, after cancelling any deletion:", "kms", "enable-key", "--key-id", key.ARN)}
	default:
		actions := []string{"kms:Decrypt", "kms:GenerateDataKey"}
		for _, action := range actions {
			why, err := refusal(throughSQS(s, asEventBridge(s, action, key.ARN), queue), keyPolicy(key))
			if errs = append(errs, err); why != "" {
				f.Evidence = append(f.Evidence, why)
			}
		}
		if len(f.Evidence) == 0 {
			return errors.Join(errs...)
		}
		f.Evidence = slices.Insert(f.Evidence, 0, fmt.Sprintf("The policy of its key, %s, must let %s use it.", key.ARN, eventBridge))
		f.Fixes = []check.Fix{addStatement("the key's policy", map[string]any{
			"Effect": "Allow", "Principal": map[string]string{"Service": eventBridge}, "Action": actions, "Resource": "*",
		})}
	}
	p.Report(f)
	return errors.Join(errs...)
}
