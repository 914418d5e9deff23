package cloud

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
)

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

// Image resolves any of kops's forms of spec.image to the newest match, or to a zero image.
func (c *Clients) Image(ctx context.Context, name string) (ec2types.Image, error) {
	var newest ec2types.Image
	query, err := c.imageQuery(ctx, name)
	if err != nil {
		return newest, absentIf(err, codeNoParameter)
	}
	images, err := c.images(ctx, query)
	for _, image := range images {
		if aws.ToString(image.CreationDate) >= aws.ToString(newest.CreationDate) {
			newest = image
		}
	}
	return newest, absentIf(err, "InvalidAMIID.NotFound", "InvalidAMIID.Unavailable")
}

func (c *Clients) images(ctx context.Context, query *ec2.DescribeImagesInput) ([]ec2types.Image, error) {
	return collect(ctx, ec2.NewDescribeImagesPaginator(c.EC2, query), func(page *ec2.DescribeImagesOutput) []ec2types.Image { return page.Images })
}

const codeNoParameter = "ParameterNotFound"

// parameter reads the value of an SSM parameter.
func (c *Clients) parameter(ctx context.Context, name string) (string, error) {
	out, err := c.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil || out.Parameter == nil {
		return "", cmp.Or(err, errors.New("SSM returned no parameter"))
	}
	return aws.ToString(out.Parameter.Value), nil
}

func (c *Clients) imageQuery(ctx context.Context, name string) (*ec2.DescribeImagesInput, error) {
	if parameter, ok := strings.CutPrefix(name, "ssm:"); ok {
		id, err := c.parameter(ctx, parameter)
		return &ec2.DescribeImagesInput{ImageIds: []string{id}}, err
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
