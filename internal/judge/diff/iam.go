package diff

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// compareIAM compares what is allowed, whichever policy or statement allows it.
func (c *comparison) compareIAM() {
	before, after := &c.before.Resources, &c.after.Resources
	oldGrants, newGrants := roleDocuments(c.before.Package), roleDocuments(c.after.Package)
	for _, role := range kube.SortedKeys(oldGrants, newGrants) {
		delta := c.comparePolicies("IAM permissions", role, "the role", oldGrants[role], newGrants[role])
		if c.before.Mode == c.after.Mode && c.before.ControllerRole() == c.after.ControllerRole() {
			c.checkQueueAccess(delta, newGrants[role], "", "the controller loses a permission on the queue", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueUrl")
		}
	}
	for _, role := range after.Roles {
		if was, found := lists.Find(before.Roles, func(r contents.Role) bool { return r.Name == role.Name }); found {
			c.comparePolicies("IAM trust", role.Name, "the role's trust policy", [][]byte{was.Trust}, [][]byte{role.Trust})
			c.compareBoundary(was.PermissionsBoundary, role.PermissionsBoundary)
		}
	}
	for _, queue := range after.Queues {
		was, found := lists.Find(before.Queues, func(q contents.Queue) bool { return q.Name == queue.Name })
		if !found {
			continue
		}
		delta := c.comparePolicies("SQS queue policy", queue.Name, "the queue's policy", [][]byte{was.Policy}, [][]byte{queue.Policy})
		if queue.Name == c.after.InterruptionQueue {
			c.checkQueueAccess(delta, [][]byte{queue.Policy}, "events.amazonaws.com", "a sender loses its permission on the queue", "sqs:SendMessage")
		}
	}
	if c.before.Mode != c.after.Mode {
		for _, consequence := range []Consequence{WidensIAM, NarrowsIAM} {
			c.effect(Effect{Code: "role-changes", Consequence: consequence, May: true, Reason: "the controller changes roles, and no package holds kops's own policy"})
		}
	}
}

func roleDocuments(p *contents.Package) map[string][][]byte {
	documents := map[string][][]byte{}
	for _, policy := range p.Resources.Policies {
		documents[policy.Role] = append(documents[policy.Role], policy.Document)
	}
	if document, ok := p.Files[addons.RolePolicyFile]; ok {
		documents[p.ControllerRole()] = [][]byte{document}
	}
	return documents
}

func (c *comparison) comparePolicies(kind, name, holder string, before, after [][]byte) iam.Delta {
	delta := iam.Compare(before, after)
	change := Change{Action: actionOf(before != nil, after != nil), Kind: kind, Name: name}
	for _, line := range delta.Removed {
		change.Fields = append(change.Fields, Field{Path: line.Effect, Old: line.Text, Clauses: line.Clauses})
	}
	for _, line := range delta.Added {
		change.Fields = append(change.Fields, Field{Path: line.Effect, New: line.Text, Clauses: line.Clauses})
	}
	if len(change.Fields) > 0 {
		c.change(change, true)
	}
	// The role also has kops's policy, which another kops may have changed the other way.
	unseen := c.after.Mode == addons.Extend && c.before.KopsVersion != c.after.KopsVersion
	if len(delta.Wider.Actions) > 0 {
		c.effect(Effect{Code: "policy-widens", Consequence: WidensIAM, May: unseen || !delta.Wider.Certain, Reason: holder + " allows more of", Subjects: delta.Wider.Actions})
	}
	if len(delta.Narrower.Actions) > 0 {
		c.effect(Effect{Code: "policy-narrows", Consequence: NarrowsIAM, May: unseen || !delta.Narrower.Certain, Reason: holder + " allows less of", Subjects: delta.Narrower.Actions})
	}
	return delta
}

// compareBoundary can only say "may": the package names the boundary and does not hold it.
func (c *comparison) compareBoundary(before, after string) {
	if before == after {
		return
	}
	if before != "" {
		c.effect(Effect{Code: "boundary-removed", Consequence: WidensIAM, May: true, Reason: "the role loses a permissions boundary", Subjects: []string{before}})
	}
	if after != "" {
		c.effect(Effect{Code: "boundary-added", Consequence: NarrowsIAM, May: true, Reason: "the role gets a permissions boundary", Subjects: []string{after}})
	}
}

// checkQueueAccess catches a queue that stays, while a permission that it depends on goes.
func (c *comparison) checkQueueAccess(delta iam.Delta, policies [][]byte, principal, reason string, needed ...string) {
	queue := c.after.InterruptionQueue
	if queue == "" || queue != c.before.InterruptionQueue || readsKopsQueue(c.after.Metadata) || c.has(LosesInterruptions) {
		return
	}
	documents := lists.Map(policies, func(policy []byte) iam.Document { return iam.Document{Name: "the policy", JSON: string(policy)} })
	arn := names.Account{ID: c.after.AccountID, Region: c.after.Region}.ARN("sqs", queue)
	lost := slices.DeleteFunc(needed, func(action string) bool {
		// A wildcard that narrows touches every action, even those that the new policies name.
		now := iam.Evaluate(iam.Request{Principal: principal, Action: action, Resource: arn}, documents...)
		return !delta.Narrower.Touches(action, "arn:*:"+queue) || (now.Allowed && now.DeniedBy == "" && now.MayDeny == nil)
	})
	if len(lost) > 0 {
		c.effect(Effect{Code: "queue-permission-lost", Consequence: LosesInterruptions, May: true, Reason: reason, Subjects: lost})
	}
}
