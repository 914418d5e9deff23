package diff

import (
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// idSeparator joins names into the key of a map. No name holds it.
const idSeparator = "\x00"

// The kinds of AWS resource. They say their service, since Kubernetes has a Role too.
const (
	queueKind  = "SQS queue"
	ruleKind   = "EventBridge rule"
	targetKind = "EventBridge target"
	roleKind   = "IAM role"
	policyKind = "IAM policy"
)

// compareCloud compares the AWS resources, but for their policy documents.
func (c *comparison) compareCloud() {
	before, after := cloudResources(&c.before.Resources), cloudResources(&c.after.Resources)
	for _, id := range kube.SortedKeys(before, after) {
		kind, name, _ := strings.Cut(id, idSeparator)
		change := Change{Action: Changed, Kind: kind, Name: name}
		switch {
		case before[id] == nil:
			delete(after[id], "tags") // the same on every resource, and more lines than all else
			change = c.addition(kind, name, after[id])
		case after[id] == nil:
			change.Action = Removed
		default:
			if change.Fields = compareFields(before[id], after[id]); len(change.Fields) == 0 {
				continue
			}
		}
		if kind == roleKind || kind == policyKind {
			c.change(change, c.has(WidensIAM) || c.has(NarrowsIAM))
		} else {
			c.change(change, c.has(LosesInterruptions))
		}
	}
}

func (c *comparison) has(consequence Consequence) bool {
	return slices.ContainsFunc(c.effects, func(e Effect) bool { return e.Consequence == consequence })
}

func cloudResources(r *contents.Resources) map[string]map[string]any {
	all := map[string]map[string]any{}
	add := func(kind, name string, resource any, omit ...string) map[string]any {
		fields := kube.Entries(generic(resource))
		for _, key := range append(omit, "apiVersion", "kind", "name") {
			delete(fields, key)
		}
		all[kind+idSeparator+name] = fields
		return fields
	}
	for _, queue := range r.Queues {
		add(queueKind, queue.Name, queue, "policy")
	}
	for _, rule := range r.Rules {
		sortLists(add(ruleKind, rule.Name, rule)["pattern"])
	}
	for _, target := range r.Targets {
		add(targetKind, target.Rule+"/"+target.ID, target, "rule", "id")
	}
	for _, role := range r.Roles {
		add(roleKind, role.Name, role, "trustFile")
	}
	for _, policy := range r.Policies {
		add(policyKind, policy.Role+"/"+policy.Name, policy, "role", "documentFile")
	}
	return all
}

// sortLists orders the alternatives in an event pattern.
func sortLists(pattern any) {
	for _, value := range kube.Entries(pattern) {
		slices.SortFunc(kube.Items(value), func(a, b any) int { return strings.Compare(compact(a), compact(b)) })
		sortLists(value)
	}
}
