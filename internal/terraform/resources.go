package terraform

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/kops-karpenter/kops-karpenter/internal/contents"
)

const (
	queueKind = "aws_sqs_queue"
	ruleKind  = "aws_cloudwatch_event_rule"
	roleKind  = "aws_iam_role"
)

func (m *module) addEvents(r *contents.Resources) {
	for _, queue := range r.Queues {
		m.addQueue(queue)
	}
	for _, rule := range r.Rules {
		m.addRule(rule)
	}
	for _, target := range r.Targets {
		m.addTarget(target)
	}
}

func (m *module) addQueue(q contents.Queue) {
	tags := m.tags(q.Tags)
	b := m.resource(addressOf(queueKind, q.Name))
	b.SetAttributeRaw("name", text(q.Name))
	b.SetAttributeValue("message_retention_seconds", cty.NumberIntVal(int64(q.RetentionSeconds)))
	if q.KMSKeyARN == "" {
		b.SetAttributeValue("sqs_managed_sse_enabled", cty.True)
	} else {
		b.SetAttributeRaw("kms_master_key_id", text(q.KMSKeyARN))
	}
	b.SetAttributeRaw("tags", tags)
	m.setJSON(b, "policy", q.Policy, q.Name)
}

func (m *module) addRule(r contents.Rule) {
	tags := m.tags(r.Tags)
	b := m.resource(addressOf(ruleKind, r.Name))
	b.SetAttributeRaw("name", text(r.Name))
	b.SetAttributeRaw("description", text(r.Description))
	b.SetAttributeRaw("state", text("ENABLED"))
	b.SetAttributeRaw("tags", tags)
	m.setJSON(b, "event_pattern", r.Pattern, r.Name)
}

func (m *module) addTarget(t contents.Target) {
	b := m.resource(addressOf("aws_cloudwatch_event_target", t.Rule+"-"+t.ID))
	b.SetAttributeRaw("rule", m.attributeOr(addressOf(ruleKind, t.Rule), "name", t.Rule))
	b.SetAttributeRaw("target_id", text(t.ID))
	b.SetAttributeRaw("arn", m.queueARN(t.QueueARN))
	if t.DeadLetterARN != "" {
		b.AppendNewBlock("dead_letter_config", nil).Body().SetAttributeRaw("arn", m.queueARN(t.DeadLetterARN))
	}
}

func (m *module) queueARN(arn string) hclwrite.Tokens {
	name := arn[strings.LastIndex(arn, ":")+1:]
	return m.attributeOr(addressOf(queueKind, name), "arn", arn)
}

func (m *module) setJSON(b *hclwrite.Body, attribute string, document []byte, owner string) {
	tokens, err := jsonencode(document)
	if err != nil {
		m.errs = append(m.errs, fmt.Errorf("the %s of %s: %w", attribute, owner, err))
		return
	}
	b.SetAttributeRaw(attribute, tokens)
}

// addIAM puts managed policies before inline ones, since a policy that grows spills from inline to managed.
func (m *module) addIAM(r *contents.Resources) {
	for _, role := range r.Roles {
		m.addRole(role)
	}
	var attachments, inline, policyNames []hclwrite.Tokens
	for _, p := range r.Policies {
		if p.Type == contents.Managed {
			attachments = append(attachments, m.addManaged(p))
			policyNames = append(policyNames, text(p.Role+"/"+p.Name))
		}
	}
	for _, p := range r.Policies {
		if p.Type == contents.Inline {
			inline = append(inline, m.addInline(p, attachments))
			policyNames = append(policyNames, text(p.Role+"/"+p.Name))
		}
	}
	if len(r.Policies) > 0 {
		m.addBarrier(append(attachments, inline...), policyNames)
	}
}

func (m *module) addRole(r contents.Role) {
	tags := m.tags(r.Tags)
	b := m.resource(addressOf(roleKind, r.Name))
	b.SetAttributeRaw("name", text(r.Name))
	setOptional(b, "path", r.Path)
	b.SetAttributeRaw("assume_role_policy", packageFile(r.TrustFile))
	setOptional(b, "permissions_boundary", r.PermissionsBoundary)
	b.SetAttributeRaw("tags", tags)
}

func (m *module) addManaged(p contents.Policy) hclwrite.Tokens {
	tags := m.tags(p.Tags)
	policy := addressOf("aws_iam_policy", p.Name)
	b := m.resource(policy)
	b.SetAttributeRaw("name", text(p.Name))
	setOptional(b, "path", p.Path)
	b.SetAttributeRaw("policy", packageFile(p.DocumentFile))
	b.SetAttributeRaw("tags", tags)

	attachment := addressOf("aws_iam_role_policy_attachment", p.Name)
	b = m.resource(attachment)
	b.SetAttributeRaw("role", m.attributeOr(addressOf(roleKind, p.Role), "name", p.Role))
	b.SetAttributeRaw("policy_arn", reference(policy.kind, policy.label, "arn"))
	return reference(attachment.kind, attachment.label)
}

func (m *module) addInline(p contents.Policy, after []hclwrite.Tokens) hclwrite.Tokens {
	policy := addressOf("aws_iam_role_policy", p.Name)
	b := m.resource(policy)
	b.SetAttributeRaw("name", text(p.Name))
	b.SetAttributeRaw("role", m.attributeOr(addressOf(roleKind, p.Role), "name", p.Role))
	b.SetAttributeRaw("policy", packageFile(p.DocumentFile))
	if len(after) > 0 {
		b.SetAttributeRaw("depends_on", list(after))
	}
	return reference(policy.kind, policy.label)
}

// addBarrier makes Terraform remove a policy only once all the others are written. The barrier is updated
// whenever the set of policies changes, and hands create_before_destroy down to all that it depends on.
func (m *module) addBarrier(grants, policyNames []hclwrite.Tokens) {
	b := m.resource(address{"terraform_data", "grant_before_revoke"})
	b.SetAttributeRaw("input", list(policyNames))
	b.SetAttributeRaw("depends_on", list(grants))
	b.AppendNewBlock("lifecycle", nil).Body().SetAttributeValue("create_before_destroy", cty.True)
}

func setOptional(b *hclwrite.Body, attribute, value string) {
	if value != "" {
		b.SetAttributeRaw(attribute, text(value))
	}
}
