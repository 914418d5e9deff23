package state

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const awsSource = "AWS"

// fromAWS reads a part of the account, if that has proved to be the cluster's and the earlier reads went well.
func fromAWS[T any](ctx context.Context, r *reader, read func(context.Context) (T, error), earlier ...error) Part[T] {
	return after(cmp.Or(append([]error{r.Account.Err}, earlier...)...), awsSource, func() (T, error) { return read(ctx) })
}

// openAWS makes the first call. If that fails, no more are tried.
func (r *reader) openAWS(ctx context.Context, region string) Part[names.Account] {
	return after(nil, awsSource, func() (account names.Account, err error) {
		if account.Region = region; region == "" {
			return account, errors.New("neither the state store nor the cluster gave the region")
		}
		if r.aws, err = r.connectAWS(ctx, region); err != nil {
			return account, err
		}
		account.ID, err = r.aws.AccountID(ctx)
		return account, err
	})
}

func (r *reader) connectAWS(ctx context.Context, region string) (*cloud.Clients, error) {
	if r.sources.Stored != nil {
		return r.sources.Stored.Connect(ctx)
	}
	connect := r.sources.AWS
	if connect == nil {
		connect = cloud.New
	}
	clients, err := connect(ctx, region)
	if err == nil {
		clients.Timeout = r.sources.Timeout
	}
	return clients, err
}

// readResources compares our resources with those of the package that is to come, or else of the published one.
func (r *reader) readResources(ctx context.Context) {
	want, unknown := r.next, error(nil)
	if want == nil {
		want, unknown = r.Package(), r.Published.Err
	}
	r.Resources = fromAWS(ctx, r, func(ctx context.Context) (_ Resources, err error) {
		var byKops []string
		if r.Coming.Value.MakesResources {
			byKops = []string{r.Cluster.KopsRole(), r.Cluster.KopsQueue()}
		}
		if r.awsPlan, err = cloud.NewPlan(ctx, r.aws, r.Cluster, &want.Resources, byKops...); err != nil {
			return Resources{}, err
		}
		return Resources{r.awsPlan.Changes, r.awsPlan.Warnings, r.awsPlan.Granted, r.awsPlan.Revokes(), r.awsPlan.RevokedIssuers}, nil
	}, unknown)
}

func (r *reader) readRemains(ctx context.Context) { r.Remains = fromAWS(ctx, r, r.remains) }

// remains looks for signs of a cluster that is not in the state store. Roles show it in any region.
func (r *reader) remains(ctx context.Context) ([]string, error) {
	var remains []string
	for _, role := range []string{r.Cluster.NodeRole(), r.Cluster.KopsRole(), r.Cluster.Role()} {
		if exists, err := r.aws.HasRole(ctx, role); err != nil {
			return nil, err
		} else if exists {
			remains = append(remains, "the role "+role)
		}
	}
	instances, err := r.aws.Instances(ctx, r.Cluster)
	for _, id := range slices.Sorted(maps.Keys(instances)) {
		if instances[id].Alive() {
			remains = append(remains, "the instance "+id)
		}
	}
	return remains, err
}

func (r *reader) readInstances(ctx context.Context) { r.Instances = fromAWS(ctx, r, r.instances) }

// instances lists those of the cluster's pools, and any others that claims name.
func (r *reader) instances(ctx context.Context) (map[string]Instance, error) {
	cluster := r.Cluster
	if controller := r.Controller.Value; controller != nil && controller.ClusterName != "" {
		cluster = names.Cluster(controller.ClusterName)
	}
	ids := lists.Map(r.Claims.Value, func(claim *karpv1.NodeClaim) string { return LastSegment(claim.Status.ProviderID) })
	return r.aws.PoolInstances(ctx, cluster, lists.Without(ids, []string{""}))
}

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

// readTargets finds out whether Terraform manages the cluster, and has the suggested commands follow that and our own target.
func (r *reader) readTargets(ctx context.Context) {
	r.KopsTarget = fromAWS(ctx, r, r.kopsTarget, r.Spec.Err)
	r.Commands = r.CommandsFor(r.Folder.Value.Target.Target)
}

// CommandsFor returns the writer of commands for a target of our AWS resources. Where kops's own was not seen, it is taken to be the same.
func (s *State) CommandsFor(ours store.Target) shell.Commands {
	commands := s.Commands
	commands.UsesTerraform, commands.KopsUsesTerraform = ours == store.Terraform, cmp.Or(s.KopsTarget.Value, ours) == store.Terraform
	commands.ApplyKnowsTerraform = s.Folder.Value.Target.KopsOut != ""
	return commands
}

// kopsTarget tells by the control plane's autoscaling groups, since nothing in the state store differs.
// kops has them follow the latest version of their launch template, and its Terraform output gives that version's number.
func (r *reader) kopsTarget(ctx context.Context) (store.Target, error) {
	var groups []string
	for _, group := range r.stored.Groups {
		if group.IsControlPlane() {
			groups = append(groups, group.Name+".masters."+r.stored.Name)
		}
	}
	versions, err := r.aws.LaunchTemplateVersions(ctx, groups)
	switch {
	case len(versions) == 0:
		return "", err
	case slices.ContainsFunc(versions, isNumber):
		return store.Terraform, nil
	}
	return store.Direct, nil
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}
