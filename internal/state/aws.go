package state

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const awsSource = "AWS"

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
		want, unknown = cmp.Or(r.Published.Value, &contents.Package{}), r.Published.Err
	}
	r.Resources = fromAWS(ctx, r, func(ctx context.Context) (_ Resources, err error) {
		var byKops []string
		if r.Coming.Value.MakesResources {
			byKops = []string{r.Cluster.KopsRole(), r.Cluster.KopsQueue()}
		}
		if r.awsPlan, err = cloud.NewPlan(ctx, r.aws, r.Cluster, &want.Resources, byKops...); err != nil {
			return Resources{}, err
		}
		return Resources{r.awsPlan.Changes, r.awsPlan.Warnings, r.awsPlan.Granted, r.awsPlan.Revokes(), r.awsPlan.RevokedIssuers()}, nil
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

func fromAWS[T any](ctx context.Context, r *reader, read func(context.Context) (T, error), earlier ...error) Part[T] {
	return after(cmp.Or(append([]error{r.Account.Err}, earlier...)...), awsSource, func() (T, error) { return read(ctx) })
}

func (r *reader) readInstances(ctx context.Context) { r.Instances = fromAWS(ctx, r, r.instances) }

// instances lists those of the cluster's pools, and any others that claims name.
func (r *reader) instances(ctx context.Context) (map[string]Instance, error) {
	cluster := r.Cluster
	if controller := r.Controller.Value; controller != nil && controller.ClusterName != "" {
		cluster = names.Cluster(controller.ClusterName)
	}
	var ids []string
	for _, claim := range r.Claims.Value {
		if id := LastSegment(claim.Status.ProviderID); id != "" {
			ids = append(ids, id)
		}
	}
	return r.aws.PoolInstances(ctx, cluster, ids)
}
