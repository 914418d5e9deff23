package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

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
		if r.awsPlan, err = cloud.NewPlan(ctx, r.aws, r.Cluster, &want.Resources); err != nil {
			return Resources{}, err
		}
		return Resources{r.awsPlan.Changes, r.awsPlan.Warnings, r.awsPlan.Revokes(), r.awsPlan.RevokedIssuers()}, nil
	}, unknown)
}

func (r *reader) readRemains(ctx context.Context) { r.Remains = fromAWS(ctx, r, r.remains) }

// remains looks for signs of a cluster that is not in the state store. Roles show it in any region.
func (r *reader) remains(ctx context.Context) ([]string, error) {
	var remains []string
	for _, role := range []string{r.Cluster.NodeRole(), r.Cluster.KopsRole(), r.Cluster.Role()} {
		if _, err := r.aws.IAM.GetRole(ctx, &awsiam.GetRoleInput{RoleName: &role}); err == nil {
			remains = append(remains, "the role "+role)
		} else if !cloud.IsNotFound(err) {
			return nil, err
		}
	}
	instances := map[string]Instance{}
	err := r.describe(ctx, instances, ec2types.Filter{Name: new("tag:" + r.Cluster.OwnershipTag()), Values: []string{"owned"}})
	for _, id := range slices.Sorted(maps.Keys(instances)) {
		if instances[id].Alive() {
			remains = append(remains, "the instance "+id)
		}
	}
	return remains, err
}

// Alive reports whether an instance is not yet on its way out.
func (i Instance) Alive() bool {
	return i.State != string(ec2types.InstanceStateNameShuttingDown) && i.State != string(ec2types.InstanceStateNameTerminated)
}

func fromAWS[T any](ctx context.Context, r *reader, read func(context.Context) (T, error), earlier ...error) Part[T] {
	return after(cmp.Or(append([]error{r.Account.Err}, earlier...)...), awsSource, func() (T, error) { return read(ctx) })
}

func (r *reader) readInstances(ctx context.Context) { r.Instances = fromAWS(ctx, r, r.instances) }

// instances lists those of the cluster's pools, and then asks by ID for any claim's that is not among them.
func (r *reader) instances(ctx context.Context) (map[string]Instance, error) {
	found, missing := map[string]Instance{}, map[string]bool{}
	cluster := r.Cluster
	if controller := r.Controller.Value; controller != nil && controller.ClusterName != "" {
		cluster = names.Cluster(controller.ClusterName)
	}
	err := r.describe(ctx, found,
		ec2types.Filter{Name: new("tag:" + cluster.OwnershipTag()), Values: []string{"owned"}},
		ec2types.Filter{Name: new("tag-key"), Values: []string{karpv1.NodePoolLabelKey}})
	if err != nil {
		return nil, err
	}
	for _, claim := range r.Claims.Value {
		if id := LastSegment(claim.Status.ProviderID); id != "" && found[id].ID == "" {
			missing[id] = true
		}
	}
	const mostFilterValues = 200
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(missing)), mostFilterValues) {
		if err := r.describe(ctx, found, ec2types.Filter{Name: new("instance-id"), Values: ids}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (r *reader) describe(ctx context.Context, into map[string]Instance, filters ...ec2types.Filter) error {
	pages := ec2.NewDescribeInstancesPaginator(r.aws.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if instance.State == nil {
					return fmt.Errorf("EC2 gave no state for %s", aws.ToString(instance.InstanceId))
				}
				into[aws.ToString(instance.InstanceId)] = instanceOf(instance)
			}
		}
	}
	return nil
}

// EC2 gives the time of a change only in words: "User initiated (2026-01-02 03:04:05 GMT)".
var transition = regexp.MustCompile(`\((\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (?:GMT|UTC)\)`)

func instanceOf(described ec2types.Instance) Instance {
	instance := Instance{ID: aws.ToString(described.InstanceId), State: string(described.State.Name), Launched: aws.ToTime(described.LaunchTime)}
	if match := transition.FindStringSubmatch(aws.ToString(described.StateTransitionReason)); match != nil {
		instance.Changed, _ = time.Parse(time.DateTime, match[1])
	}
	if described.StateReason != nil {
		instance.Reason = strings.TrimRight(aws.ToString(described.StateReason.Message), ".")
	}
	for _, tag := range described.Tags {
		switch aws.ToString(tag.Key) {
		case karpv1.NodePoolLabelKey:
			instance.Pool = aws.ToString(tag.Value)
		case "karpenter.sh/nodeclaim":
			instance.Claim = aws.ToString(tag.Value)
		}
	}
	return instance
}
