package teardown

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// poolInstances returns the instances that Karpenter has launched for some pools, or for any if none are named.
func (p *plan) poolInstances(ctx context.Context, pools []string) ([]string, error) {
	if len(pools) == 0 {
		return p.instances(ctx, awsup.NewEC2Filter("tag-key", poolKey))
	}
	return p.instances(ctx, awsup.NewEC2Filter("tag:"+poolKey, pools...))
}

// instances returns the cluster's instances that match, and are not on their way out.
func (p *plan) instances(ctx context.Context, filters ...ec2types.Filter) ([]string, error) {
	filters = append(filters,
		awsup.NewEC2Filter("tag:"+names.Cluster(p.name).OwnershipTag(), "owned"),
		awsup.NewEC2Filter("instance-state-name", "pending", "running", "stopping", "stopped"))
	var ids []string
	for pages := ec2.NewDescribeInstancesPaginator(p.aws.EC2, &ec2.DescribeInstancesInput{Filters: filters}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				ids = append(ids, aws.ToString(instance.InstanceId))
			}
		}
	}
	return ids, nil
}

// checkClusterGone keeps a mistyped --state from stripping a live cluster. Roles show it in any region.
func (p *plan) checkClusterGone(ctx context.Context) error {
	const advice = "so the cluster still exists; pass the --state that holds it, or finish `kops delete cluster`"
	for _, role := range rolesOf(names.Cluster(p.name)) {
		_, err := p.aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: &role})
		if err == nil {
			return fmt.Errorf("the role %s exists, %s", role, advice)
		}
		if !cloud.IsNotFound(err) {
			return err
		}
	}
	ids, err := p.instances(ctx)
	if err == nil && len(ids) > 0 {
		return fmt.Errorf("%s has the instance %s, %s", p.name, list(ids), advice)
	}
	return err
}

func rolesOf(cluster names.Cluster) []string {
	return []string{cluster.NodeRole(), cluster.KopsRole(), cluster.Role()}
}
