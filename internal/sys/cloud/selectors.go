package cloud

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// The fields of an EC2NodeClass's spec that select things in AWS.
const (
	ImageTerms         = "amiSelectorTerms"
	SubnetTerms        = "subnetSelectorTerms"
	SecurityGroupTerms = "securityGroupSelectorTerms"
)

// A Selection is what the selector terms of an EC2NodeClass find, in the form of the class's status.
type Selection struct {
	Images         []awsv1.AMI           `json:"amis"`
	Subnets        []awsv1.Subnet        `json:"subnets"`
	SecurityGroups []awsv1.SecurityGroup `json:"securityGroups"`
	// Unmatched names each field with a term that finds nothing, which may be a thing that kops has yet to make.
	Unmatched []string `json:"-"`
	// Err says why a field is not known. Its list is then empty.
	Err error `json:"-"`
}

// Selected returns what each class among some objects will select, by its name.
// It asks only about the terms that differ from those of the live class, whose status has the answer for the others.
func (c *Clients) Selected(ctx context.Context, live, objects []*kube.Object) map[string]Selection {
	classes, selected := kube.OfKind(objects, kube.NodeClass), map[string]Selection{}
	selections, _ := parallel.Calls(classes, func(class *kube.Object) (Selection, error) {
		return c.Selects(ctx, class, ChangedTerms(kube.Find(live, class), class)...), nil // each has its own error
	})
	for i, selection := range selections {
		selected[classes[i].GetName()] = selection
	}
	return selected
}

// ChangedTerms names the selecting fields in which a class differs from the live one, which may be nil.
func ChangedTerms(live, class *kube.Object) []string {
	return slices.DeleteFunc([]string{ImageTerms, SubnetTerms, SecurityGroupTerms}, func(field string) bool {
		return live != nil && reflect.DeepEqual(kube.SpecOf(live)[field], kube.SpecOf(class)[field])
	})
}

// Selects resolves some of a class's selecting fields, by Karpenter's rules.
func (c *Clients) Selects(ctx context.Context, class *kube.Object, fields ...string) (s Selection) {
	for _, field := range fields {
		var unmatched bool
		var err error
		switch terms := kube.SpecOf(class)[field]; field {
		case ImageTerms:
			var images []ec2types.Image
			images, unmatched, err = findEach(ctx, terms, c.imagesOf)
			s.Images = newestImages(images)
		case SubnetTerms:
			s.Subnets, unmatched, err = findEach(ctx, terms, c.subnetsOf)
		case SecurityGroupTerms:
			s.SecurityGroups, unmatched, err = findEach(ctx, terms, c.securityGroupsOf)
		}
		if s.Err = cmp.Or(s.Err, err); unmatched {
			s.Unmatched = append(s.Unmatched, field)
		}
	}
	return s
}

// A selectorTerm has the fields of each kind of term.
type selectorTerm = awsv1.AMISelectorTerm

// findEach returns all that a list of terms finds, and whether one of them finds nothing.
func findEach[T any](ctx context.Context, list any, find func(context.Context, selectorTerm) ([]T, error)) (all []T, unmatched bool, _ error) {
	var terms []selectorTerm
	if err := kube.Convert(list, &terms); err != nil {
		return nil, false, err
	}
	for _, term := range terms {
		found, err := find(ctx, term)
		if err != nil {
			return nil, false, err
		}
		all, unmatched = append(all, found...), unmatched || len(found) == 0
	}
	return all, unmatched, nil
}

// filtersOf turns a term into EC2's filters, given what the filters for an ID and a name are called.
func filtersOf(term selectorTerm, id, name string) (filters []ec2types.Filter) {
	if term.ID != "" {
		return []ec2types.Filter{awsup.NewEC2Filter(id, term.ID)}
	}
	if term.Name != "" {
		filters = append(filters, awsup.NewEC2Filter(name, term.Name))
	}
	for _, key := range kube.SortedKeys(term.Tags) {
		if value := term.Tags[key]; value == "*" {
			filters = append(filters, awsup.NewEC2Filter("tag-key", key))
		} else {
			filters = append(filters, awsup.NewEC2Filter("tag:"+key, value))
		}
	}
	return filters
}

func (c *Clients) subnetsOf(ctx context.Context, term selectorTerm) ([]awsv1.Subnet, error) {
	pages := ec2.NewDescribeSubnetsPaginator(c.EC2, &ec2.DescribeSubnetsInput{Filters: filtersOf(term, "subnet-id", "")})
	return collect(ctx, pages, func(page *ec2.DescribeSubnetsOutput) (subnets []awsv1.Subnet) {
		for _, subnet := range page.Subnets {
			subnets = append(subnets, awsv1.Subnet{ID: aws.ToString(subnet.SubnetId), Zone: aws.ToString(subnet.AvailabilityZone)})
		}
		return subnets
	})
}

func (c *Clients) securityGroupsOf(ctx context.Context, term selectorTerm) ([]awsv1.SecurityGroup, error) {
	pages := ec2.NewDescribeSecurityGroupsPaginator(c.EC2, &ec2.DescribeSecurityGroupsInput{Filters: filtersOf(term, "group-id", "group-name")})
	return collect(ctx, pages, func(page *ec2.DescribeSecurityGroupsOutput) (groups []awsv1.SecurityGroup) {
		for _, group := range page.SecurityGroups {
			groups = append(groups, awsv1.SecurityGroup{ID: aws.ToString(group.GroupId), Name: aws.ToString(group.GroupName)})
		}
		return groups
	})
}

func (c *Clients) imagesOf(ctx context.Context, term selectorTerm) ([]ec2types.Image, error) {
	if term.Alias != "" {
		return nil, errors.New("only Karpenter resolves the image alias " + term.Alias)
	}
	if term.SSMParameter != "" {
		out, err := c.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &term.SSMParameter})
		if err != nil || out.Parameter == nil {
			return nil, absentIf(cmp.Or(err, errors.New("SSM returned no parameter")), "ParameterNotFound")
		}
		term.ID = aws.ToString(out.Parameter.Value)
	}
	query := &ec2.DescribeImagesInput{Filters: filtersOf(term, "image-id", "name"), IncludeDeprecated: new(true)}
	switch {
	case len(query.Filters) == 0:
		return nil, nil // it would list every public image
	case term.Owner != "":
		query.Owners = []string{term.Owner}
	case term.Name != "":
		query.Owners = []string{"self", "amazon"}
	}
	query.Filters = append(query.Filters, awsup.NewEC2Filter("state", string(ec2types.ImageStateAvailable)))
	return collect(ctx, ec2.NewDescribeImagesPaginator(c.EC2, query), func(page *ec2.DescribeImagesOutput) []ec2types.Image { return page.Images })
}

// Image returns the image that Karpenter prefers among those that a term selects, or a zero image.
func (c *Clients) Image(ctx context.Context, term awsv1.AMISelectorTerm) (ec2types.Image, error) {
	images, err := c.imagesOf(ctx, term)
	return first(byPreference(images)), err
}

// byPreference sorts images as Karpenter does: the newest first, and those that are deprecated last.
func byPreference(images []ec2types.Image) []ec2types.Image {
	rank := func(image ec2types.Image) string {
		if at, err := time.Parse(time.RFC3339, aws.ToString(image.DeprecationTime)); err == nil && at.Before(time.Now()) {
			return "0" + aws.ToString(image.CreationDate) + aws.ToString(image.Name)
		}
		return "1" + aws.ToString(image.CreationDate) + aws.ToString(image.Name)
	}
	slices.SortFunc(images, func(a, b ec2types.Image) int { return cmp.Compare(rank(b), rank(a)) })
	return images
}

// newestImages keeps the preferred image of each architecture.
func newestImages(images []ec2types.Image) (newest []awsv1.AMI) {
	seen := map[string]bool{"": true}
	for _, image := range byPreference(images) {
		if architecture := awsv1.AWSToKubeArchitectures[string(image.Architecture)]; !seen[architecture] {
			requirement := corev1.NodeSelectorRequirement{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{architecture}}
			newest = append(newest, awsv1.AMI{ID: aws.ToString(image.ImageId), Requirements: []corev1.NodeSelectorRequirement{requirement}})
			seen[architecture] = true
		}
	}
	return newest
}
