package interruptions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

var readActions = []string{"sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"}

// Role finds a role of the controller's that is missing, or may not read the queue.
func Role(p *check.Pass, s *state.State, queue *state.Queue) error {
	controller, role := s.Controller.Value, s.Role.Value
	if controller == nil {
		return check.OrNotApplicable(s.Controller.Err)
	}
	if err := cmp.Or(controller.RoleARN.Err, s.Role.Err); err != nil {
		return err
	}
	object := check.Object{Kind: "IAMRole", Name: s.ControllerRole()}
	if role == nil {
		p.Report(missingRole(p, s, object))
		return nil
	}
	f := check.Finding{Code: "role-cannot-read", Object: object, Summary: fmt.Sprintf("Karpenter's role %s may not read queue %s", role.Name, queue.Name)}
	errs, statement := []error{s.Key.Err}, map[string]any{"Effect": "Allow", "Action": readActions, "Resource": queue.ARN}
	for _, action := range readActions {
		request := withTags(asRole(s, role, action, queue.ARN), "aws:ResourceTag/", s.QueueTags)
		why, err := roleRefusal(role, request, policyOf(queue))
		if errs = append(errs, err); why != "" {
			f.Evidence, f.Fixes = append(f.Evidence, why), []check.Fix{addStatement("a policy of the role", statement)}
		}
	}
	if len(f.Fixes) > 0 && grantsQueue(s, role, queue) {
		f.Fixes = []check.Fix{p.Apply("Remove any statement that denies it, and restore the role's policy.")}
	}
	if key := s.Key.Value; key != nil && key.Policy != "" {
		why, err := keyRefusal(s, role, key, queue)
		if errs = append(errs, err); why != "" {
			f.Evidence = append(f.Evidence, fmt.Sprintf("The queue is encrypted with %s. %s", key.ARN, why))
			f.Fixes = append(f.Fixes, addStatement("the key's policy", map[string]any{
				"Effect": "Allow", "Principal": map[string]string{"AWS": role.ARN}, "Action": "kms:Decrypt", "Resource": "*",
			}))
		}
	}
	if len(f.Evidence) > 0 {
		p.Report(f)
	}
	return errors.Join(errs...)
}

// grantsQueue reports whether the published package gives the role its right to the queue.
func grantsQueue(s *state.State, role *state.Role, queue *state.Queue) bool {
	return slices.ContainsFunc(s.Package().Resources.Policies, func(policy contents.Policy) bool {
		request := asRole(s, role, "sqs:ReceiveMessage", queue.ARN)
		return policy.Role == role.Name && iam.Evaluate(request, iam.Document{JSON: string(policy.Document)}).Allowed
	})
}

// roleRefusal applies IAM's rules within one account: the role's policies or the resource's allow, and so does any boundary.
func roleRefusal(role *state.Role, request iam.Request, resource iam.Document) (string, error) {
	why, err := refusal(request, append(slices.Clip(role.Policies), resource)...)
	if why != "" || role.Boundary == nil {
		return why, err
	}
	why, boundaryErr := refusal(request, *role.Boundary)
	if why != "" {
		return fmt.Sprintf("The role's permissions boundary is %s. %s", role.Boundary.Name, why), nil
	}
	return "", cmp.Or(err, boundaryErr)
}

// keyRefusal differs from the rest of IAM in that the role's policies count only if the key's policy lets them.
func keyRefusal(s *state.State, role *state.Role, key *state.Key, queue *state.Queue) (string, error) {
	request := throughSQS(s, asRole(s, role, "kms:Decrypt", key.ARN), queue)
	if decision := iam.Evaluate(request, keyPolicy(key)); !decision.Allowed && !decision.Delegated {
		return refusal(request, keyPolicy(key))
	}
	return roleRefusal(role, request, keyPolicy(key))
}

func missingRole(p *check.Pass, s *state.State, object check.Object) check.Finding {
	ours := slices.ContainsFunc(s.Package().Resources.Roles, func(role contents.Role) bool { return role.Name == object.Name })
	f := check.Finding{
		Code: "role-missing", Object: object, Summary: "Karpenter's role " + object.Name + " does not exist",
		Fixes:    makeAgain(p, ours, s.Spec.Value.KopsRunsKarpenter, "Create the role, or correct AWS_ROLE_ARN."),
		Evidence: []string{"The controller assumes " + cmp.Or(s.Controller.Value.RoleARN.Value, object.Name) + ", so it can do nothing in AWS."},
	}
	if object.Name == s.Cluster.KopsRole() && s.Spec.Err == nil && !s.Spec.Value.KopsRunsKarpenter {
		f.Evidence = append(f.Evidence, "When spec.karpenter.enabled is turned off, kops deletes the role and leaves the Deployment.")
		f.Fixes = []check.Fix{p.Apply("Turn it on again, or let standalone mode take over.")}
	}
	return f
}
