package state

import (
	"context"
	"errors"

	"github.com/kops-karpenter/kops-karpenter/addons"
)

// role returns nil if there is no controller, or if the role that it names does not exist.
func (r *reader) role(ctx context.Context) (*Role, error) {
	controller := r.Controller.Value
	if controller == nil || controller.RoleARN.Err != nil {
		return nil, nil //nolint:nilerr // the error stays with RoleARN, and is reported from there
	}
	if r.ControllerRole() == "" {
		return nil, errors.New("the controller's role is not known: it has no AWS_ROLE_ARN, and its ServiceAccount names none")
	}
	return r.aws.Role(ctx, r.ControllerRole())
}

// ControllerRole names the role of the live controller. It is empty if that is not known.
func (s *State) ControllerRole() string {
	switch controller := s.Controller.Value; {
	case controller == nil:
		return ""
	case controller.RoleARN.Value == "" && controller.UsesInstanceRole:
		return s.Cluster.ControlPlaneRole()
	default:
		return LastSegment(controller.RoleARN.Value)
	}
}

func (r *reader) readUsersRole(ctx context.Context) {
	if r.next.Files[addons.RolePolicyFile] != nil {
		r.UsersRole = fromAWS(ctx, r, func(ctx context.Context) (*Role, error) { return r.aws.Role(ctx, r.next.ControllerRole()) })
	}
}
