package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

var readActions = []string{"sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"}

func (c *checker) role(queue *state.Queue) error {
	controller, role := c.Controller.Value, c.Role.Value
	if controller == nil {
		return orNotApplicable(c.Controller.Err)
	}
	if err := cmp.Or(controller.RoleARN.Err, c.Role.Err); err != nil {
		return err
	}
	object := Object{Kind: "IAMRole", Name: c.ControllerRole()}
	if role == nil {
		c.add(c.missingRole(object))
		return nil
	}
	f := Finding{Code: roleCannotRead, Object: object, Summary: fmt.Sprintf("Karpenter's role %s may not read queue %s", role.Name, queue.Name)}
	errs, statement := []error{c.Key.Err}, map[string]any{"Effect": "Allow", "Action": readActions, "Resource": queue.ARN}
	for _, action := range readActions {
		request := withTags(c.asRole(role, action, queue.ARN), "aws:ResourceTag/", queue.Tags)
		why, err := roleRefusal(role, request, iam.Evaluate(request, policyOf(queue)))
		if errs = append(errs, err); why != "" {
			f.Evidence, f.Fixes = append(f.Evidence, why), []Fix{addStatement("a policy of the role", statement)}
		}
	}
	if len(f.Fixes) > 0 && c.grantsQueue(role, queue) {
		f.Fixes = []Fix{c.update("Remove any statement that denies it, and restore the role's policy.")}
	}
	if key := c.Key.Value; key != nil && key.Policy != "" {
		why, err := c.keyRefusal(role, key, queue)
		if errs = append(errs, err); why != "" {
			f.Evidence = append(f.Evidence, fmt.Sprintf("The queue is encrypted with %s. %s", key.ARN, why))
			f.Fixes = append(f.Fixes, addStatement("the key's policy", map[string]any{
				"Effect": "Allow", "Principal": map[string]string{"AWS": role.ARN}, "Action": "kms:Decrypt", "Resource": "*",
			}))
		}
	}
	if len(f.Evidence) > 0 {
		c.add(f)
	}
	return errors.Join(errs...)
}

// grantsQueue reports whether the published package gives the role its right to the queue.
func (c *checker) grantsQueue(role *state.Role, queue *state.Queue) bool {
	return slices.ContainsFunc(c.wanted().Policies, func(p contents.Policy) bool {
		request := c.asRole(role, "sqs:ReceiveMessage", queue.ARN)
		return p.Role == role.Name && iam.Evaluate(request, iam.Document{JSON: string(p.Document)}).Allowed
	})
}

// roleRefusal applies IAM's rules within one account: the role's policies or the resource's allow, and so does any boundary.
func roleRefusal(role *state.Role, request iam.Request, resource iam.Decision) (string, error) {
	why, err := refusal(request.Action, iam.Evaluate(request, role.Policies...), resource)
	if why != "" || role.Boundary == nil {
		return why, err
	}
	why, boundaryErr := refusal(request.Action, iam.Evaluate(request, *role.Boundary))
	if why != "" {
		return fmt.Sprintf("The role's permissions boundary is %s. %s", role.Boundary.Name, why), nil
	}
	return "", cmp.Or(err, boundaryErr)
}

// keyRefusal differs from the rest of IAM in that the role's policies count only if the key's policy lets them.
func (c *checker) keyRefusal(role *state.Role, key *state.Key, queue *state.Queue) (string, error) {
	request := c.throughSQS(c.asRole(role, "kms:Decrypt", key.ARN), queue)
	decision := iam.Evaluate(request, keyPolicy(key))
	if !decision.Allowed && !decision.Delegated {
		return refusal(request.Action, decision)
	}
	return roleRefusal(role, request, decision)
}

func (c *checker) missingRole(object Object) Finding {
	fix := Fix{Text: "Create the role, or correct AWS_ROLE_ARN."}
	if slices.ContainsFunc(c.wanted().Roles, func(role contents.Role) bool { return role.Name == object.Name }) {
		fix = c.update("Make it again.")
	} else if c.Spec.Value.KopsRunsKarpenter {
		fix = c.kopsUpdate("Have kops make it again.")
	}
	f := Finding{
		Code: roleMissing, Object: object, Summary: "Karpenter's role " + object.Name + " does not exist", Fixes: []Fix{fix},
		Evidence: []string{"The controller assumes " + cmp.Or(c.Controller.Value.RoleARN.Value, object.Name) + ", so it can do nothing in AWS."},
	}
	if object.Name == c.Cluster.KopsRole() && c.Spec.Err == nil && !c.Spec.Value.KopsRunsKarpenter {
		f.Evidence = append(f.Evidence, "When spec.karpenter.enabled is turned off, kops deletes the role and leaves the Deployment.")
		f.Fixes = []Fix{c.update("Turn it on again, or let standalone mode take over.")}
	}
	return f
}
