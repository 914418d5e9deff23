package cloudtest

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	grouptypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// An Instance is an EC2 instance of the account.
type Instance struct {
	ID, State string
	Tags      map[string]string
}

// matches applies EC2's filters: all of them must hold, each with any of its values. It refuses one that it does not know.
func matches(filters []ec2types.Filter, tags, fields map[string]string) bool {
	for _, filter := range filters {
		name := aws.ToString(filter.Name)
		var have []string
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			if value, tagged := tags[key]; tagged {
				have = []string{value}
			}
		} else if name == "tag-key" {
			have = keys(tags)
		} else {
			value, known := fields[name]
			refuseIf(!known, "InvalidParameterValue")
			have = []string{value}
		}
		if !slices.ContainsFunc(have, func(value string) bool { return slices.Contains(filter.Values, value) }) {
			return false
		}
	}
	return true
}

func (a api) DescribeInstances(in *ec2.DescribeInstancesInput) *ec2.DescribeInstancesOutput {
	var found []ec2types.Reservation
	for _, instance := range a.Instances {
		if !matches(in.Filters, instance.Tags, map[string]string{"instance-id": instance.ID, "instance-state-name": instance.State}) {
			continue
		}
		described := ec2types.Instance{InstanceId: &instance.ID, State: &ec2types.InstanceState{Name: ec2types.InstanceStateName(instance.State)}}
		for key, value := range instance.Tags {
			described.Tags = append(described.Tags, ec2types.Tag{Key: &key, Value: &value})
		}
		found = append(found, ec2types.Reservation{Instances: []ec2types.Instance{described}})
	}
	out := &ec2.DescribeInstancesOutput{}
	out.Reservations, out.NextToken = page(found, in.NextToken)
	return out
}

func (a api) DescribeLaunchTemplates(in *ec2.DescribeLaunchTemplatesInput) *ec2.DescribeLaunchTemplatesOutput {
	out := &ec2.DescribeLaunchTemplatesOutput{}
	for _, tags := range a.LaunchTemplates {
		if matches(in.Filters, tags, nil) {
			out.LaunchTemplates = append(out.LaunchTemplates, ec2types.LaunchTemplate{})
		}
	}
	return out
}

// DescribeImages knows every image by its ID, and none by its name.
func (a api) DescribeImages(in *ec2.DescribeImagesInput) *ec2.DescribeImagesOutput {
	out := &ec2.DescribeImagesOutput{}
	ids := in.ImageIds
	for _, filter := range in.Filters {
		if *filter.Name == "image-id" && a.finds(in.Filters) {
			ids = filter.Values
		}
	}
	for _, id := range ids {
		out.Images = append(out.Images, ec2types.Image{ImageId: &id, RootDeviceName: new("/dev/sda1"), Architecture: ec2types.ArchitectureValuesX8664})
	}
	return out
}

// DescribeInstanceTypes knows every type, and none has a GPU.
func (api) DescribeInstanceTypes(in *ec2.DescribeInstanceTypesInput) *ec2.DescribeInstanceTypesOutput {
	return &ec2.DescribeInstanceTypesOutput{InstanceTypes: make([]ec2types.InstanceTypeInfo, len(in.InstanceTypes))}
}

func (api) GetEbsDefaultKmsKeyId(*ec2.GetEbsDefaultKmsKeyIdInput) *ec2.GetEbsDefaultKmsKeyIdOutput { //nolint:revive,staticcheck // The name is the operation's.
	return &ec2.GetEbsDefaultKmsKeyIdOutput{KmsKeyId: new("alias/aws/ebs")}
}

func (a api) finds(filters []ec2types.Filter) bool {
	return !slices.ContainsFunc(filters, func(filter ec2types.Filter) bool { return slices.Contains(a.Missing, filter.Values[0]) })
}

func (a api) DescribeSubnets(in *ec2.DescribeSubnetsInput) *ec2.DescribeSubnetsOutput {
	if !a.finds(in.Filters) {
		return &ec2.DescribeSubnetsOutput{}
	}
	return &ec2.DescribeSubnetsOutput{Subnets: []ec2types.Subnet{{SubnetId: new("subnet-1"), AvailabilityZone: new(Place.Region + "a")}}}
}

func (a api) DescribeSecurityGroups(in *ec2.DescribeSecurityGroupsInput) *ec2.DescribeSecurityGroupsOutput {
	if !a.finds(in.Filters) {
		return &ec2.DescribeSecurityGroupsOutput{}
	}
	return &ec2.DescribeSecurityGroupsOutput{SecurityGroups: []ec2types.SecurityGroup{{GroupId: new("sg-1")}}}
}

func (a api) DescribeAutoScalingGroups(in *autoscaling.DescribeAutoScalingGroupsInput) *autoscaling.DescribeAutoScalingGroupsOutput {
	out := &autoscaling.DescribeAutoScalingGroupsOutput{}
	for _, name := range in.AutoScalingGroupNames {
		if version, exists := a.GroupVersions[name]; exists {
			out.AutoScalingGroups = append(out.AutoScalingGroups, grouptypes.AutoScalingGroup{LaunchTemplate: &grouptypes.LaunchTemplateSpecification{Version: &version}})
		}
	}
	return out
}
