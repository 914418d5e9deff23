package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// grantWait lets a grant reach all of IAM before the policy that it replaces is narrowed.
const grantWait = 10 * time.Second

func (p *planner) planPolicies(ctx context.Context, live *livePolicies) error {
	want, err := wantedPolicies(p.want.Policies)
	if err != nil {
		return err
	}
	p.checkOtherHolders(live, want)

	path, bridgeTags := p.bridgeTemplate()
	m := move{cluster: p.cluster, want: want, others: live.others, attachments: iam.MaxManagedCount, bridgePath: path}
	grant, revoke, ok := m.plan(live.ours)
	if !ok {
		if m.attachments, err = p.raisedQuota(ctx, "AttachedPoliciesPerRoleQuota", iam.MaxManagedCount); err != nil {
			return err
		}
		grant, revoke, ok = m.plan(live.ours)
	}
	if !ok {
		p.explainNoRoom(m)
		return nil
	}

	w := &policyWriter{api: p.clients.IAM, arns: live.arns, want: want, bridgeTags: bridgeTags}
	granted := map[policyID]bool{}
	for _, id := range want.ids() {
		if have, ok := live.ours[id]; ok && id.managed() {
			steps := w.retag(id, have.tags)
			p.grant(policiesTask, steps...)
			granted[id] = len(steps) > 0
		}
	}
	now := live.ours
	for _, e := range grant {
		p.grant(policiesTask, w.step(e, now))
		now, granted[e.id] = now.after(e), true
	}
	p.keepPolicies(now, want, bridgeTags)
	p.planNarrowing(w, now, revoke)
	p.recordPolicies(live.ours, want, granted)
	return nil
}

// keepPolicies notes the policies as Grant leaves them, with the old statements and the new.
func (p *planner) keepPolicies(granted, want policySet, bridgeTags tags) {
	for _, id := range granted.ids() {
		held := granted[id]
		if len(held.roles) == 0 {
			continue // it grants nothing
		}
		policy := contents.Policy{Name: id.name, Type: contents.Inline, Role: held.roles[0], Document: held.doc.JSON()}
		if id.managed() {
			policy.Type, policy.Path = contents.Managed, id.path
			policy.Tags = lists.First([]tags{want[id].tags, held.tags, bridgeTags}, func(t tags) bool { return len(t) > 0 })
		}
		p.Granted.Policies = append(p.Granted.Policies, policy)
	}
}

// planNarrowing waits for IAM before it takes a wanted statement out of one policy because another now has it.
func (p *planner) planNarrowing(w *policyWriter, now policySet, edits []edit) {
	settled := false // Even with nothing to grant, a run that was stopped may have granted a moment ago.
	for _, e := range edits {
		next := now.after(e)
		if !settled && losesWantedStatement(now, next, e.id, w.want) {
			p.revoke(&step{what: fmt.Sprintf("waiting %v for IAM to spread the new permissions", grantWait), write: func(ctx context.Context) error {
				return p.clients.Sleep(ctx, grantWait)
			}})
			settled = true
		}
		p.revoke(w.step(e, now))
		if losesWantedStatement(next, now, e.id, w.want) {
			settled = false
		}
		now = next
	}
}

// losesWantedStatement reports whether a policy gives a wanted statement before, and no longer does after.
func losesWantedStatement(before, after policySet, id policyID, want policySet) bool {
	for _, w := range want {
		lackedBefore := policySet{id: before[id]}.lacking(w.roles[0], w.doc.Statements)
		lackedAfter := policySet{id: after[id]}.lacking(w.roles[0], w.doc.Statements)
		if len(iam.NewPolicy(lackedBefore...).Lacks(lackedAfter)) > 0 {
			return true
		}
	}
	return false
}

func wantedPolicies(policies []contents.Policy) (policySet, error) {
	want := policySet{}
	for _, p := range policies {
		id := policyID{role: p.Role, name: p.Name}
		if p.Type == contents.Managed {
			id = policyID{path: pathOrRoot(p.Path), name: p.Name}
		}
		doc, err := iam.Parse(string(p.Document))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		want[id] = heldPolicy{doc: doc, roles: []string{p.Role}, tags: p.Tags}
	}
	return want, nil
}

func (p *planner) checkOtherHolders(live *livePolicies, want policySet) {
	for _, id := range live.ours.ids() {
		if _, stays := want[id]; !stays && len(live.otherHolders[id]) > 0 {
			p.conflict("%s has to go, but is in use by %s; detach it first", id, strings.Join(live.otherHolders[id], ", "))
		}
	}
}

func (p *planner) recordPolicies(have, want policySet, granted map[policyID]bool) {
	kept := map[policyID]bool{}
	for _, id := range want.ids() {
		change := Change{Action: Create}
		change.Kind, change.Name = id.kindAndName()
		// Grant gives the role each statement that it lacks, if not through this policy then through a bridge.
		change.Deferred = !granted[id] && len(have.lacking(want[id].roles[0], want[id].doc.Statements)) == 0
		old := id
		if id.managed() {
			old, _ = have.managedNamed(id.name)
		}
		if existing, ok := have[old]; ok {
			kept[old] = true
			change.Action, change.Fields = Update, changedFields(policySettings(old, existing), policySettings(id, want[id]))
		}
		if change.Action == Create || len(change.Fields) > 0 {
			p.Changes = append(p.Changes, change)
		}
	}
	for _, id := range have.ids() {
		if kind, name := id.kindAndName(); !kept[id] {
			p.record(Delete, kind, name)
		}
	}
}

func policySettings(id policyID, p heldPolicy) settings {
	s := settings{"document": p.doc.Canonical()}
	if !id.managed() {
		return s
	}
	s["path"] = id.path
	s["attachedTo"] = strings.Join(slices.Sorted(slices.Values(p.roles)), ", ")
	return s.withTags(p.tags)
}

// bridgeTemplate gives a managed bridge the path and tags of the package's own IAM resources,
// since the operator's permissions may be limited to those.
func (p *planner) bridgeTemplate() (path string, t tags) {
	if managed, ok := lists.Find(p.want.Policies, func(w contents.Policy) bool { return w.Type == contents.Managed }); ok {
		return pathOrRoot(managed.Path), managed.Tags
	}
	if len(p.want.Roles) > 0 {
		return pathOrRoot(p.want.Roles[0].Path), p.want.Roles[0].Tags
	}
	return "/", tags{names.OwnerTag: string(p.cluster), p.cluster.OwnershipTag(): "owned"}
}

// raisedQuota reads the account's own quota. That is done only when the default is too tight, so most users need no permission for it.
func (p *planner) raisedQuota(ctx context.Context, name string, byDefault int) (int, error) {
	out, err := p.clients.IAM.GetAccountSummary(ctx, &awsiam.GetAccountSummaryInput{})
	if err != nil {
		return 0, fmt.Errorf("the role has no room for its policies within IAM's default quotas; reading the account's own: %w", err)
	}
	return max(int(out.SummaryMap[name]), byDefault), nil
}

func (p *planner) explainNoRoom(m move) {
	role := p.want.Policies[0].Role
	ours, others := m.want.usage(role), m.others[role]
	p.conflict("role %s has no room to take its new permissions before it loses the old ones: "+
		"of %d inline characters ours need %d and others have %d, and of %d attachments ours need %d and others have %d; "+
		"change spec.iam.policyType, remove a policy, or raise the account's quota of managed policies per role",
		role, iam.MaxInline, ours.inlineSize, others.inlineSize, m.attachments, ours.attachments, others.attachments)
}
