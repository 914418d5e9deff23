package cloud

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// An Instance is an EC2 instance.
type Instance struct {
	ID, State   string
	Pool, Claim string // from its tags
	Launched    time.Time
	// Changed is when it stopped running, and Reason why, if EC2 says.
	Changed time.Time
	Reason  string

	SubnetID       string
	SecurityGroups []string // by ID
}

// Alive reports whether an instance is not yet on its way out.
func (i Instance) Alive() bool {
	return i.State != string(types.InstanceStateNameShuttingDown) && i.State != string(types.InstanceStateNameTerminated)
}

// Instances returns all the instances of a cluster, by ID.
func (c *Clients) Instances(ctx context.Context, cluster names.Cluster) (map[string]Instance, error) {
	return c.instances(ctx, ownedBy(cluster))
}

// PoolInstances returns, by ID, the instances that Karpenter has launched for a cluster, and any others that have one of the IDs.
func (c *Clients) PoolInstances(ctx context.Context, cluster names.Cluster, ids []string) (map[string]Instance, error) {
	found, err := c.instances(ctx, ownedBy(cluster), awsup.NewEC2Filter("tag-key", karpv1.NodePoolLabelKey))
	if err != nil {
		return nil, err
	}
	const mostFilterValues = 200
	for chunk := range slices.Chunk(slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id].ID != "" }), mostFilterValues) {
		more, err := c.instances(ctx, awsup.NewEC2Filter("instance-id", chunk...))
		if err != nil {
			return nil, err
		}
		maps.Copy(found, more)
	}
	return found, nil
}

func ownedBy(cluster names.Cluster) types.Filter {
	return awsup.NewEC2Filter("tag:"+cluster.OwnershipTag(), "owned")
}

func (c *Clients) instances(ctx context.Context, filters ...types.Filter) (map[string]Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(c.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	reservations, err := collect(ctx, pages, func(page *ec2.DescribeInstancesOutput) []types.Reservation { return page.Reservations })
	found := map[string]Instance{}
	for _, reservation := range reservations {
		for _, instance := range reservation.Instances {
			if instance.State == nil {
				return nil, fmt.Errorf("EC2 gave no state for %s", aws.ToString(instance.InstanceId))
			}
			found[aws.ToString(instance.InstanceId)] = instanceOf(instance)
		}
	}
	return found, err
}

// EC2 gives the time of a change only in words: "User initiated (2026-01-02 03:04:05 GMT)".
var transition = regexp.MustCompile(`\((\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (?:GMT|UTC)\)`)

func instanceOf(described types.Instance) Instance {
	instance := Instance{
		ID: aws.ToString(described.InstanceId), State: string(described.State.Name),
		Launched: aws.ToTime(described.LaunchTime), SubnetID: aws.ToString(described.SubnetId),
	}
	if match := transition.FindStringSubmatch(aws.ToString(described.StateTransitionReason)); match != nil {
		instance.Changed, _ = time.Parse(time.DateTime, match[1])
	}
	if described.StateReason != nil {
		instance.Reason = strings.TrimRight(aws.ToString(described.StateReason.Message), ".")
	}
	instance.SecurityGroups = lists.Map(described.SecurityGroups, func(g types.GroupIdentifier) string { return aws.ToString(g.GroupId) })
	instance.Pool, _ = awsup.FindEC2Tag(described.Tags, karpv1.NodePoolLabelKey)
	instance.Claim, _ = awsup.FindEC2Tag(described.Tags, "karpenter.sh/nodeclaim")
	return instance
}
