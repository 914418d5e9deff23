package terraform

import (
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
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
	b.set("name", text(q.Name))
	b.set("message_retention_seconds", constant(q.RetentionSeconds))
	if q.KMSKeyARN == "" {
		b.set("sqs_managed_sse_enabled", constant(true))
	} else {
		b.set("kms_master_key_id", text(q.KMSKeyARN))
	}
	b.set("tags", tags)
	m.setJSON(b, "policy", q.Policy, q.Name)
}

func (m *module) addRule(r contents.Rule) {
	tags := m.tags(r.Tags)
	b := m.resource(addressOf(ruleKind, r.Name))
	b.set("name", text(r.Name))
	b.set("description", text(r.Description))
	b.set("state", text("ENABLED"))
	b.set("tags", tags)
	m.setJSON(b, "event_pattern", r.Pattern, r.Name)
}

func (m *module) addTarget(t contents.Target) {
	b := m.resource(addressOf("aws_cloudwatch_event_target", t.Rule+"-"+t.ID))
	b.set("rule", m.attributeOr(addressOf(ruleKind, t.Rule), "name", t.Rule))
	b.set("target_id", text(t.ID))
	b.set("arn", m.queueARN(t.QueueARN))
	if t.DeadLetterARN != "" {
		b.addBlock("dead_letter_config").set("arn", m.queueARN(t.DeadLetterARN))
	}
}

func (m *module) queueARN(arn string) expression {
	name := arn[strings.LastIndex(arn, ":")+1:]
	return m.attributeOr(addressOf(queueKind, name), "arn", arn)
}

func (m *module) setJSON(b body, attribute string, document []byte, owner string) {
	value, err := jsonencode(document)
	if err != nil {
		m.errs = append(m.errs, fmt.Errorf("the %s of %s: %w", attribute, owner, err))
		return
	}
	b.set(attribute, value)
}

// addIAM puts managed policies before inline ones, since a policy that grows spills from inline to managed.
func (m *module) addIAM(r *contents.Resources) {
	for _, role := range r.Roles {
		m.addRole(role)
	}
	var attachments, inline, policyNames []expression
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
	b.set("name", text(r.Name))
	b.setOptional("path", r.Path)
	b.set("assume_role_policy", packageFile(r.TrustFile))
	b.setOptional("permissions_boundary", r.PermissionsBoundary)
	b.set("tags", tags)
}

func (m *module) addManaged(p contents.Policy) expression {
	tags := m.tags(p.Tags)
	policy := addressOf("aws_iam_policy", p.Name)
	b := m.resource(policy)
	b.set("name", text(p.Name))
	b.setOptional("path", p.Path)
	b.set("policy", packageFile(p.DocumentFile))
	b.set("tags", tags)

	attachment := addressOf("aws_iam_role_policy_attachment", p.Name)
	b = m.resource(attachment)
	b.set("role", m.attributeOr(addressOf(roleKind, p.Role), "name", p.Role))
	b.set("policy_arn", policy.reference()+".arn")
	return attachment.reference()
}

func (m *module) addInline(p contents.Policy, after []expression) expression {
	policy := addressOf("aws_iam_role_policy", p.Name)
	if m.declared[policy] { // while the controller changes its role, two roles have a policy of this name
		policy = addressOf(policy.kind, p.Role+"-"+p.Name)
	}
	b := m.resource(policy)
	b.set("name", text(p.Name))
	b.set("role", m.attributeOr(addressOf(roleKind, p.Role), "name", p.Role))
	b.set("policy", packageFile(p.DocumentFile))
	if len(after) > 0 {
		b.set("depends_on", list(after))
	}
	return policy.reference()
}

// addBarrier makes Terraform remove a policy only once all the others are written. The barrier is updated
// whenever the set of policies changes, and hands create_before_destroy down to all that it depends on.
func (m *module) addBarrier(grants, policyNames []expression) {
	b := m.resource(address{"terraform_data", "grant_before_revoke"})
	b.set("input", list(policyNames))
	b.set("depends_on", list(grants))
	b.addBlock("lifecycle").set("create_before_destroy", constant(true))
}
