package snapshot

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
	"github.com/aws/smithy-go/middleware"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

const awsSource = "AWS"

// openAWS makes the first call. If that fails, no more are tried.
func (g *gatherer) openAWS(ctx context.Context, regions <-chan string) Part[names.Account] {
	return after(nil, awsSource, func() (account names.Account, err error) {
		if account.Region = <-regions; account.Region == "" {
			account.Region = <-regions
		}
		if account.Region == "" {
			return account, errors.New("neither the state store nor the cluster gave the region")
		}
		connect := g.AWS
		if connect == nil {
			connect = cloud.New
		}
		clients, err := within(ctx, g.Timeout, func(ctx context.Context) (*cloud.Clients, error) { return connect(ctx, account.Region) })
		if err != nil {
			return account, err
		}
		g.aws = bounded(clients, g.Timeout)
		account.ID, err = g.aws.AccountID(ctx)
		return account, err
	})
}

// bounded returns clients whose every call ends within the timeout.
func bounded(clients *cloud.Clients, timeout time.Duration) *cloud.Clients {
	limit := middleware.InitializeMiddlewareFunc("Timeout",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			out, metadata, err := next.HandleInitialize(ctx, in)
			if err != nil && ctx.Err() != nil {
				err = noAnswer(timeout)
			}
			return out, metadata, err
		})
	config := clients.Config
	config.APIOptions = append(slices.Clone(config.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(limit, middleware.Before)
	})
	limited := cloud.FromConfig(config)
	limited.Sleep = clients.Sleep
	return limited
}

func fromAWS[T any](ctx context.Context, g *gatherer, read func(context.Context) (T, error), earlier ...error) Part[T] {
	return after(cmp.Or(append([]error{g.Account.Err}, earlier...)...), awsSource, func() (T, error) { return read(ctx) })
}

// instances lists those of the cluster's pools, and then asks by ID for any claim's that is not among them.
func (g *gatherer) instances(ctx context.Context) (map[string]Instance, error) {
	found, missing := map[string]Instance{}, map[string]bool{}
	cluster := g.Snapshot.Cluster
	if controller := g.Controller.Value; controller != nil && controller.ClusterName != "" {
		cluster = names.Cluster(controller.ClusterName)
	}
	err := g.describe(ctx, found,
		ec2types.Filter{Name: new("tag:" + cluster.OwnershipTag()), Values: []string{"owned"}},
		ec2types.Filter{Name: new("tag-key"), Values: []string{karpv1.NodePoolLabelKey}})
	if err != nil {
		return nil, err
	}
	for _, claim := range g.Claims.Value {
		if id := LastSegment(claim.Status.ProviderID); id != "" && found[id].ID == "" {
			missing[id] = true
		}
	}
	const mostFilterValues = 200
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(missing)), mostFilterValues) {
		if err := g.describe(ctx, found, ec2types.Filter{Name: new("instance-id"), Values: ids}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (g *gatherer) describe(ctx context.Context, into map[string]Instance, filters ...ec2types.Filter) error {
	pages := ec2.NewDescribeInstancesPaginator(g.aws.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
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
