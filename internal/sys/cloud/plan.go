package cloud

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// A Plan holds the writes that make AWS match a package.
type Plan struct {
	// Changes is empty if AWS matches already.
	Changes []Change
	// Warnings name what has one of our names but is left in place, and the queues that could not be seen.
	Warnings []string
	// Granted is what AWS has between Grant and Revoke: all that is wanted, and all that the running controller has now.
	// The documents of its roles and policies have no file.
	Granted contents.Resources
	// RevokedIssuers has the URLs of the OIDC issuers that our role trusts now, and will not after Revoke.
	// It is empty if Revoke deletes the role.
	RevokedIssuers []string
	// BeforeWrite, if it is set, is asked before each single write of Grant and Revoke. An error stops them there.
	BeforeWrite func(context.Context) error

	clients *Clients
	cluster names.Cluster
	want    *contents.Resources
	grants  map[string][]*step // by the name of their task
	revokes []*step
}

// A task is a group of steps, such as those that create or change one queue.
const (
	// All policies are one task, since a statement can move from one to another.
	policiesTask = "policies"
	// The last task holds the deletions.
	cleanupTask = "cleanup"
)

func taskName(kind, name string) string { return kind + "/" + name }

// taskNames is the order of creation. The role may use a queue's key before the queue does,
// and a queue lets a rule in before the rule sends to it.
func taskNames(want *contents.Resources) []string {
	return slices.Concat(
		lists.Map(want.Roles, func(role contents.Role) string { return taskName(KindRole, role.Name) }),
		[]string{policiesTask},
		lists.Map(want.Queues, func(queue contents.Queue) string { return taskName(KindQueue, queue.Name) }),
		lists.Map(want.Rules, func(rule contents.Rule) string { return taskName(KindRule, rule.Name) }),
		lists.Map(want.Targets, func(target contents.Target) string { return taskName(KindTarget, targetName(target)) }),
		[]string{cleanupTask})
}

// Grant creates and widens, so that both the running controller and the next one have what they need.
func (p *Plan) Grant(ctx context.Context, progress io.Writer) error {
	var steps []*step
	for _, task := range taskNames(p.want) {
		steps = append(steps, p.grants[task]...)
	}
	return p.run(ctx, progress, steps)
}

// Revoke narrows and deletes. It first finishes whatever Grant has not done.
func (p *Plan) Revoke(ctx context.Context, progress io.Writer) error {
	if err := p.Grant(ctx, progress); err != nil {
		return err
	}
	return p.run(ctx, progress, p.revokes)
}

func (p *Plan) run(ctx context.Context, progress io.Writer, steps []*step) error {
	if p.BeforeWrite != nil {
		ctx = context.WithValue(ctx, beforeWriteKey{}, p.BeforeWrite)
	}
	return runSteps(ctx, p.clients, cmp.Or(progress, io.Discard), steps...)
}

// Grants reports whether the plan creates or widens anything.
func (p *Plan) Grants() bool { return len(p.grants) > 0 }

// Revokes reports whether the plan narrows or deletes anything.
func (p *Plan) Revokes() bool { return len(p.revokes) > 0 }

type planner struct {
	*Plan
	conflicts []string
	// plannedByKops names the role and queue that kops is about to make, in a dry run of its own tasks.
	plannedByKops []string
}

// NewPlan reads the account and changes nothing. If nothing is wanted, the plan removes all that is ours.
// It returns a ConflictError if the plan would change something that is not ours, or cannot work.
// plannedByKops names the role and the queue that count as present, since kops is about to make them.
func NewPlan(ctx context.Context, c *Clients, cluster names.Cluster, want *contents.Resources, plannedByKops ...string) (*Plan, error) {
	if want == nil {
		want = &contents.Resources{}
	}
	if err := validate(cluster, want); err != nil {
		return nil, err
	}
	p := &planner{Plan: &Plan{clients: c, cluster: cluster, want: want, grants: map[string][]*step{}}, plannedByKops: plannedByKops}
	p.Granted = contents.Resources{Queues: slices.Clone(want.Queues), Rules: slices.Clone(want.Rules), Targets: slices.Clone(want.Targets), Roles: slices.Clone(want.Roles)}
	// This is the order of removal: events stop before their queue goes, and the queue before the right to read it.
	for _, stage := range []func(context.Context) error{p.planRules, p.planQueues, p.planIAM} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	if len(p.conflicts) > 0 {
		return nil, &ConflictError{p.conflicts}
	}
	order := []Action{Create, Update, Delete}
	slices.SortStableFunc(p.Changes, func(a, b Change) int { return slices.Index(order, a.Action) - slices.Index(order, b.Action) })
	return p.Plan, nil
}

func (p *planner) conflict(format string, args ...any) {
	p.conflicts = append(p.conflicts, fmt.Sprintf(format, args...))
}

// owns reports whether a resource with one of our names is ours. If not, and we want it, that is a conflict.
func (p *planner) owns(kind, name string, t tags, wanted bool) bool {
	owner, tagged := t[names.OwnerTag]
	switch {
	case owner == string(p.cluster):
		return true
	case wanted && tagged:
		p.conflict("%s %s belongs to the cluster %q, says its tag %s", kind, name, owner, names.OwnerTag)
	case wanted:
		p.conflict("%s %s exists and is not tagged as ours; delete it, or hand it over with the tag %s=%s", kind, name, names.OwnerTag, p.cluster)
	case !tagged:
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s %s has no tag %s, so it is left in place", kind, name, names.OwnerTag))
	}
	return false
}

func (p *planner) record(action Action, kind, name string) {
	p.Changes = append(p.Changes, Change{Action: action, Kind: kind, Name: name, Deferred: action == Delete})
}

// recordUpdate records the fields that differ, and reports whether there are any.
func (p *planner) recordUpdate(kind, name string, have, want settings) bool {
	fields := changedFields(have, want)
	if len(fields) > 0 {
		p.Changes = append(p.Changes, Change{Action: Update, Kind: kind, Name: name, Fields: fields})
	}
	return len(fields) > 0
}

func (p *planner) grant(task string, steps ...*step) {
	if len(steps) > 0 {
		p.grants[task] = append(p.grants[task], steps...)
	}
}

func (p *planner) revoke(steps ...*step) { p.revokes = append(p.revokes, steps...) }

// validate refuses to make what a later run would not know as ours, or what has a name of kops's.
// A package can be edited, or be that of another cluster.
func validate(cluster names.Cluster, want *contents.Resources) error {
	v := &validator{cluster: cluster, seen: map[string]bool{}}
	for _, q := range want.Queues {
		v.tagged(KindQueue, q.Name, slices.Contains(queueNames(cluster), q.Name), q.Tags)
		v.document(KindQueue, q.Name, q.Policy)
	}
	for _, r := range want.Rules {
		v.tagged(KindRule, r.Name, strings.HasPrefix(r.Name, cluster.RulePrefix()), r.Tags)
	}
	for _, t := range want.Targets {
		v.named(KindTarget, targetName(t), t.ID == targetID && v.seen[KindRule+t.Rule])
		if parsed, err := arn.Parse(t.QueueARN); err != nil || parsed.Service != "sqs" {
			v.fail(KindTarget, targetName(t), fmt.Sprintf("points to %q, which is not the ARN of a queue", t.QueueARN))
		}
	}
	for _, r := range want.Roles {
		v.tagged(KindRole, r.Name, r.Name == cluster.Role(), r.Tags)
		v.document(KindRole, r.Name, r.Trust)
	}
	for _, p := range want.Policies {
		v.policy(p)
	}
	if len(v.problems) > 0 {
		return &ConflictError{v.problems}
	}
	return nil
}

type validator struct {
	cluster  names.Cluster
	seen     map[string]bool
	problems []string
}

func (v *validator) fail(kind, name, problem string) {
	v.problems = append(v.problems, fmt.Sprintf("%s: %s %s %s; render the package again", addons.TasksFile, kind, name, problem))
}

func (v *validator) named(kind, name string, ours bool) {
	if !ours {
		v.fail(kind, name, "does not have one of our names for "+string(v.cluster))
	}
	if v.seen[kind+name] {
		v.fail(kind, name, "is listed twice")
	}
	v.seen[kind+name] = true
}

func (v *validator) tagged(kind, name string, ours bool, t tags) {
	v.named(kind, name, ours)
	if t[names.OwnerTag] != string(v.cluster) {
		v.fail(kind, name, fmt.Sprintf("lacks the tag %s=%s", names.OwnerTag, v.cluster))
	}
}

func (v *validator) document(kind, name string, text []byte) {
	if policy, err := iam.Parse(string(text)); err != nil {
		v.fail(kind, name, fmt.Sprintf("has a policy that cannot be read (%v)", err))
	} else if len(policy.Statements) == 0 {
		v.fail(kind, name, "has a policy that cannot be read (it has no list of statements)")
	}
}

func (v *validator) policy(p contents.Policy) {
	kind := KindInlinePolicy
	if p.Type == contents.Managed {
		kind = KindManagedPolicy
		v.tagged(kind, p.Name, strings.HasPrefix(p.Name, v.cluster.ManagedPolicyPrefix()), p.Tags)
	} else {
		v.named(kind, p.Role+"/"+p.Name, strings.HasPrefix(p.Name, names.InlinePolicyPrefix))
	}
	if !slices.Contains(v.cluster.RolesOfKops(), p.Role) && !v.seen[KindRole+p.Role] {
		v.fail(kind, p.Name, fmt.Sprintf("is for the role %s, which is neither in the package nor kops's role for Karpenter", p.Role))
	}
	v.document(kind, p.Name, p.Document)
}
