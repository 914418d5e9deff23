package cloud

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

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
