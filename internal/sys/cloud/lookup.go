package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	grouptypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
)

// HasLaunchTemplates reports whether kops has made any launch template for a cluster.
func (c *Clients) HasLaunchTemplates(ctx context.Context, cluster string) (bool, error) {
	pages := ec2.NewDescribeLaunchTemplatesPaginator(c.EC2, &ec2.DescribeLaunchTemplatesInput{
		Filters: []ec2types.Filter{awsup.NewEC2Filter("tag:"+awsup.TagClusterName, cluster)},
	})
	templates, err := collect(ctx, pages, func(page *ec2.DescribeLaunchTemplatesOutput) []ec2types.LaunchTemplate { return page.LaunchTemplates })
	return len(templates) > 0, err
}

// LaunchTemplate returns the image and the encoded user data of the version that kops last wrote. Both are empty if there is none.
func (c *Clients) LaunchTemplate(ctx context.Context, name string) (image, userData string, err error) {
	out, err := c.EC2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateName: &name, Versions: []string{"$Latest"},
	})
	if err != nil || len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return "", "", absentIf(err, "InvalidLaunchTemplateName.NotFoundException")
	}
	data := out.LaunchTemplateVersions[0].LaunchTemplateData
	return aws.ToString(data.ImageId), aws.ToString(data.UserData), nil
}

// HasGPU returns nil for a type that the region does not have.
func (c *Clients) HasGPU(ctx context.Context, machineType string) (*bool, error) {
	out, err := c.EC2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{
		InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(machineType)},
	})
	if err != nil || len(out.InstanceTypes) == 0 {
		return nil, absentIf(err, "InvalidInstanceType", "InvalidInstanceType.NotFound")
	}
	return new(out.InstanceTypes[0].GpuInfo != nil), nil
}

// ProfileRole returns the ARN of an instance profile's role, or "" if there is none.
func (c *Clients) ProfileRole(ctx context.Context, profile string) (string, error) {
	out, err := c.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &profile})
	if err != nil || len(out.InstanceProfile.Roles) == 0 {
		return "", ignoreNotFound(err)
	}
	return aws.ToString(out.InstanceProfile.Roles[0].Arn), nil
}

// LaunchTemplateVersions returns the version of its launch template that each of some autoscaling groups names, such as "$Latest" or "3".
// A group that does not exist has none.
func (c *Clients) LaunchTemplateVersions(ctx context.Context, groups []string) ([]string, error) {
	if len(groups) == 0 {
		return nil, nil // To name no group is to ask for all.
	}
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.AutoScaling, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: groups})
	found, err := collect(ctx, pages, func(page *autoscaling.DescribeAutoScalingGroupsOutput) []grouptypes.AutoScalingGroup {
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

// AWSKeyAlias is the key that AWS manages for SQS, which EventBridge cannot use.
const AWSKeyAlias = "alias/aws/sqs"

// A Key is the KMS key of a queue.
type Key struct {
	ARN, State string
	AWSManaged bool
	// Policy is read only for a customer key that is enabled.
	Policy string
}

// Key reads the key that a queue names. It returns nil if the queue names none, and a Key without an ARN if there is no such key.
func (c *Clients) Key(ctx context.Context, id string) (*Key, error) {
	switch id {
	case "":
		return nil, nil
	case AWSKeyAlias:
		return &Key{ARN: id, AWSManaged: true}, nil
	}
	described, err := c.KMS.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &id})
	if hasCode(err, "NotFoundException") {
		return &Key{}, nil
	} else if err != nil {
		return nil, err
	}
	about := described.KeyMetadata
	key := &Key{ARN: aws.ToString(about.Arn), State: string(about.KeyState), AWSManaged: about.KeyManager == kmstypes.KeyManagerTypeAws}
	if key.AWSManaged || about.KeyState != kmstypes.KeyStateEnabled {
		return key, nil
	}
	document, err := c.KMS.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: about.Arn, PolicyName: new("default")})
	if err != nil {
		return nil, err
	}
	key.Policy = aws.ToString(document.Policy)
	return key, nil
}

// DefaultVolumeKey returns the account's default key for EBS volumes, or "" if that is the one that AWS manages, which needs no permission.
func (c *Clients) DefaultVolumeKey(ctx context.Context) (string, error) {
	out, err := c.EC2.GetEbsDefaultKmsKeyId(ctx, &ec2.GetEbsDefaultKmsKeyIdInput{})
	if err != nil || strings.HasSuffix(aws.ToString(out.KmsKeyId), "alias/aws/ebs") {
		return "", err
	}
	return aws.ToString(out.KmsKeyId), nil
}
