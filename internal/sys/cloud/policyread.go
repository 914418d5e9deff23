package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
)

// livePolicies is what IAM holds.
type livePolicies struct {
	ours   policySet
	arns   map[policyID]string
	others map[string]otherPolicies // by role
	// otherHolders are the users, groups and other roles that hold a managed policy of ours.
	otherHolders map[policyID][]string
}

// otherPolicies are those on a role that are not ours, and that count against its quotas.
type otherPolicies struct {
	usage
	names []string
}

func (p *planner) findPolicies(ctx context.Context, roles []string) (*livePolicies, error) {
	live := &livePolicies{policySet{}, map[policyID]string{}, map[string]otherPolicies{}, map[policyID][]string{}}
	// A role's attachments are not enough: a stopped run, or `kops delete cluster`, leaves policies that no role holds.
	pages := awsiam.NewListPoliciesPaginator(p.clients.IAM, &awsiam.ListPoliciesInput{Scope: types.PolicyScopeTypeLocal, MaxItems: aws.Int32(1000)})
	managed, err := collect(ctx, pages, func(page *awsiam.ListPoliciesOutput) []types.Policy { return page.Policies })
	if err != nil {
		return nil, err
	}
	for _, listed := range managed {
		if !strings.HasPrefix(aws.ToString(listed.PolicyName), p.cluster.ManagedPolicyPrefix()) {
			continue
		}
		if err := p.readManaged(ctx, live, listed.Arn, roles); ignoreNotFound(err) != nil {
			return nil, err
		}
	}
	if role := p.cluster.ControlPlaneRole(); live.takeHolder(role) {
		roles = append(roles, role)
	}
	for _, role := range roles {
		if err := p.readInline(ctx, live, role); err != nil {
			return nil, err
		}
		if err := p.readAttachments(ctx, live, role); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// takeHolder reports whether a role is among the other holders of our policies, and removes it from them.
func (live *livePolicies) takeHolder(role string) (found bool) {
	for id, holders := range live.otherHolders {
		if i := slices.Index(holders, "role "+role); i >= 0 {
			live.otherHolders[id], found = slices.Delete(holders, i, i+1), true
		}
	}
	return found
}

func (p *planner) readManaged(ctx context.Context, live *livePolicies, arn *string, roles []string) error {
	api := p.clients.IAM
	out, err := api.GetPolicy(ctx, &awsiam.GetPolicyInput{PolicyArn: arn})
	if err != nil {
		return err
	}
	id := policyID{path: aws.ToString(out.Policy.Path), name: aws.ToString(out.Policy.PolicyName)}
	found := heldPolicy{tags: tagsFromIAM(out.Policy.Tags)}
	wanted := slices.ContainsFunc(p.want.Policies, func(w contents.Policy) bool { return w.Type == contents.Managed && w.Name == id.name })
	if !p.owns(KindManagedPolicy, id.name, found.tags, wanted) {
		return nil
	}
	text, err := p.clients.policyVersion(ctx, arn, out.Policy.DefaultVersionId)
	if err != nil {
		return err
	}
	if found.doc, err = iam.Parse(text); err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	holders, err := collect(ctx, awsiam.NewListEntitiesForPolicyPaginator(api, &awsiam.ListEntitiesForPolicyInput{PolicyArn: arn}), holdersInPage)
	if err != nil {
		return err
	}
	live.otherHolders[id] = slices.DeleteFunc(holders, func(holder string) bool {
		role, isRole := strings.CutPrefix(holder, "role ")
		return isRole && slices.Contains(roles, role)
	})
	live.ours[id], live.arns[id] = found, aws.ToString(arn)
	return nil
}

func holdersInPage(page *awsiam.ListEntitiesForPolicyOutput) []string {
	var holders []string
	for _, role := range page.PolicyRoles {
		holders = append(holders, "role "+aws.ToString(role.RoleName))
	}
	for _, user := range page.PolicyUsers {
		holders = append(holders, "user "+aws.ToString(user.UserName))
	}
	for _, group := range page.PolicyGroups {
		holders = append(holders, "group "+aws.ToString(group.GroupName))
	}
	return holders
}

// readInline knows our inline policies by name alone, since they have no tags.
func (p *planner) readInline(ctx context.Context, live *livePolicies, role string) error {
	policies, err := p.clients.inlinePolicies(ctx, role)
	if err != nil {
		return err
	}
	others := live.others[role]
	for _, policy := range policies {
		id := policyID{role: role, name: policy.Name}
		doc, err := iam.Parse(policy.JSON)
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		if strings.HasPrefix(id.name, names.InlinePolicyPrefix) {
			live.ours[id] = heldPolicy{doc: doc, roles: []string{role}}
		} else {
			others.inlineSize += doc.Size()
			others.names = append(others.names, id.name)
		}
	}
	live.others[role] = others
	return nil
}

func (p *planner) readAttachments(ctx context.Context, live *livePolicies, role string) error {
	attached, err := p.clients.attachedPolicies(ctx, role)
	if err != nil {
		return err
	}
	others := live.others[role]
	for _, a := range attached {
		if id, ok := live.ours.managedNamed(aws.ToString(a.PolicyName)); ok && live.arns[id] == aws.ToString(a.PolicyArn) {
			live.ours = live.ours.after(edit{verb: attach, id: id, role: role})
		} else {
			others.attachments++
			others.names = append(others.names, aws.ToString(a.PolicyName))
		}
	}
	live.others[role] = others
	return nil
}
