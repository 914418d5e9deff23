package diff

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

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
	for _, id := range sortedIDs(before, after) {
		if before[id] == nil {
			delete(after[id].fields, "tags") // the same on every resource, and more lines than all else
		}
		explained := c.has(LosesInterruptions)
		if id.Kind == roleKind || id.Kind == policyKind {
			explained = c.has(WidensIAM) || c.has(NarrowsIAM)
		}
		if change, differs := c.changeOf(id, before[id], after[id], false); differs {
			c.change(change, explained)
		}
	}
}

func (c *comparison) has(consequence Consequence) bool {
	return slices.ContainsFunc(c.effects, func(e Effect) bool { return e.Consequence == consequence })
}

func cloudResources(r *contents.Resources) map[kube.ID]*object {
	all := map[kube.ID]*object{}
	add := func(kind, name string, resource any, omit ...string) map[string]any {
		fields := kube.Entries(generic(resource))
		for _, key := range append(omit, "apiVersion", "kind", "name") {
			delete(fields, key)
		}
		all[kube.ID{Kind: kind, Name: name}] = &object{fields: fields}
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

// compareInterruptions finds events that reached the controller and no longer will.
func (c *comparison) compareInterruptions() {
	if c.before.InterruptionQueue == "" {
		return
	}
	if c.after.InterruptionQueue == "" {
		c.effect(Effect{Code: "queue-dropped", Consequence: LosesInterruptions, Reason: "the controller no longer reads a queue", Subjects: []string{c.before.InterruptionQueue}})
		return
	}
	for _, file := range []string{addons.KeyStatementFile, addons.QueueStatementFile} {
		if needed, ok := c.after.Files[file]; ok && !sameJSON(c.before.Files[file], needed) {
			c.effect(Effect{
				Code: "statement-needed", Consequence: LosesInterruptions, May: true, Subjects: []string{file},
				Reason: "no event arrives until the policy of your key or queue has this statement",
			})
		}
	}
	var lost, narrowed []string
	remaining := c.after.rulesThatSendToQueue()
	for _, rule := range c.before.rulesThatSendToQueue() {
		switch {
		case readsKopsQueue(c.after.Metadata) && kopsHasRuleLike(rule.Name):
		case slices.ContainsFunc(remaining, func(r contents.Rule) bool { return matchesAll(generic(r.Pattern), generic(rule.Pattern)) }):
		case slices.ContainsFunc(remaining, func(r contents.Rule) bool { return r.Name == rule.Name }):
			narrowed = append(narrowed, rule.Name)
		default:
			lost = append(lost, rule.Name)
		}
	}
	if len(lost) > 0 {
		c.effect(Effect{Code: "rule-dropped", Consequence: LosesInterruptions, Reason: "the events of these rules no longer reach the queue", Subjects: lists.Set(lost)})
	}
	if len(narrowed) > 0 {
		c.effect(Effect{Code: "rule-narrows", Consequence: LosesInterruptions, May: true, Reason: "these rules no longer match all that they did", Subjects: lists.Set(narrowed)})
	}
}

// kopsHasRuleLike reports whether kops's own queue gets the events of one of our rules without it.
func kopsHasRuleLike(rule string) bool {
	return slices.ContainsFunc(release.Events, func(e release.Event) bool { return e.KopsRule != "" && strings.HasSuffix(rule, e.Rule) })
}

// rulesThatSendToQueue returns our rules that send to the queue which the controller reads.
func (s *side) rulesThatSendToQueue() []contents.Rule {
	return lists.Filter(s.Resources.Rules, func(rule contents.Rule) bool {
		return slices.ContainsFunc(s.Resources.Targets, func(target contents.Target) bool {
			return target.Rule == rule.Name && strings.HasSuffix(target.QueueARN, ":"+s.InterruptionQueue)
		})
	})
}

// matchesAll reports whether an event pattern is sure to match every event that another does.
func matchesAll(wide, narrow any) bool {
	switch wide := wide.(type) {
	case map[string]any:
		return lists.All(kube.SortedKeys(wide), func(key string) bool { return matchesAll(wide[key], kube.Lookup(narrow, key)) })
	case []any:
		return len(kube.Items(narrow)) > 0 && lists.All(kube.Items(narrow), func(value any) bool {
			return slices.ContainsFunc(wide, func(other any) bool { return reflect.DeepEqual(value, other) })
		})
	default:
		return reflect.DeepEqual(wide, narrow)
	}
}
