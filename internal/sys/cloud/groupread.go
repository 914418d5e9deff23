package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// LaunchTemplateVersions returns the version of its launch template that each of some autoscaling groups names, such as "$Latest" or "3".
// A group that does not exist has none.
func (c *Clients) LaunchTemplateVersions(ctx context.Context, groups []string) ([]string, error) {
	if len(groups) == 0 {
		return nil, nil // To name no group is to ask for all.
	}
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.AutoScaling, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: groups})
	found, err := collect(ctx, pages, func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
		return page.AutoScalingGroups
	})
	var versions []string
	for _, group := range found {
		template := group.LaunchTemplate
		if mixed := group.MixedInstancesPolicy; mixed != nil && mixed.LaunchTemplate != nil {
			template = mixed.LaunchTemplate.LaunchTemplateSpecification
		}
		if template != nil {
			versions = append(versions, aws.ToString(template.Version))
		}
	}
	return versions, err
}
