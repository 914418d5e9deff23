package cloud

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
)

// absentIf drops an error that has one of the codes.
func absentIf(err error, codes ...string) error {
	if slices.Contains(codes, awsup.AWSErrorCode(err)) {
		return nil
	}
	return err
}

// HasLaunchTemplates reports whether kops has made any launch template for a cluster.
func (c *Clients) HasLaunchTemplates(ctx context.Context, cluster string) (bool, error) {
	pages := ec2.NewDescribeLaunchTemplatesPaginator(c.EC2, &ec2.DescribeLaunchTemplatesInput{
		Filters: []ec2types.Filter{awsup.NewEC2Filter("tag:"+awsup.TagClusterName, cluster)},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil || len(page.LaunchTemplates) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// LaunchTemplate returns the version that kops last wrote, or nil.
func (c *Clients) LaunchTemplate(ctx context.Context, name string) (*ec2types.ResponseLaunchTemplateData, error) {
	out, err := c.EC2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateName: &name, Versions: []string{"$Latest"},
	})
	if err != nil || len(out.LaunchTemplateVersions) == 0 {
		return nil, absentIf(err, "InvalidLaunchTemplateName.NotFoundException")
	}
	return out.LaunchTemplateVersions[0].LaunchTemplateData, nil
}

// Image resolves any of kops's forms of spec.image to the newest match, or to a zero image.
func (c *Clients) Image(ctx context.Context, name string) (ec2types.Image, error) {
	var newest ec2types.Image
	query, err := c.imageQuery(ctx, name)
	if err != nil {
		return newest, absentIf(err, "ParameterNotFound")
	}
	for pages := ec2.NewDescribeImagesPaginator(c.EC2, query); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return newest, absentIf(err, "InvalidAMIID.NotFound", "InvalidAMIID.Unavailable")
		}
		for _, image := range page.Images {
			if aws.ToString(image.CreationDate) >= aws.ToString(newest.CreationDate) {
				newest = image
			}
		}
	}
	return newest, nil
}

func (c *Clients) imageQuery(ctx context.Context, name string) (*ec2.DescribeImagesInput, error) {
	if parameter, ok := strings.CutPrefix(name, "ssm:"); ok {
		out, err := c.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
		if err != nil {
			return nil, err
		}
		if out.Parameter == nil {
			return nil, errors.New("SSM returned no parameter")
		}
		return &ec2.DescribeImagesInput{ImageIds: []string{aws.ToString(out.Parameter.Value)}}, nil
	}
	if strings.HasPrefix(name, "ami-") {
		return &ec2.DescribeImagesInput{ImageIds: []string{name}}, nil
	}
	owner, pattern, found := strings.Cut(name, "/")
	if !found {
		owner, pattern = "self", name
	}
	return &ec2.DescribeImagesInput{
		Owners:            []string{awsup.ResolveImageOwnerAlias(owner)},
		Filters:           []ec2types.Filter{awsup.NewEC2Filter("name", pattern)},
		IncludeDeprecated: new(true),
	}, nil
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
		return "", absentIf(err, "NoSuchEntity")
	}
	return aws.ToString(out.InstanceProfile.Roles[0].Arn), nil
}
