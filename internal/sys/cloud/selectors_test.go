package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/smithy-go/middleware"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// answerSelectors answers the queries that it knows by their owners and filters, and finds nothing for any other.
func answerSelectors(_ context.Context, in middleware.InitializeInput, _ middleware.InitializeHandler) (out middleware.InitializeOutput, _ middleware.Metadata, err error) {
	query := func(filters []ec2types.Filter, words ...string) string {
		for _, filter := range filters {
			words = append(words, *filter.Name+"="+filter.Values[0])
		}
		return strings.Join(words, " ")
	}
	image := func(id, architecture, made, deprecated string) ec2types.Image {
		return ec2types.Image{ImageId: &id, Architecture: ec2types.ArchitectureValues(architecture), CreationDate: &made, DeprecationTime: &deprecated}
	}
	switch in := in.Parameters.(type) {
	case *ssm.GetParameterInput:
		out.Result = &ssm.GetParameterOutput{Parameter: &ssmtypes.Parameter{Value: new("ami-old")}}
		err = map[string]error{"/absent": &ssmtypes.ParameterNotFound{}, "/denied": errors.New("denied")}[*in.Name]
	case *ec2.DescribeImagesInput:
		old := image("ami-old", "x86_64", "2024", "")
		out.Result = &ec2.DescribeImagesOutput{Images: map[string][]ec2types.Image{
			"image-id=ami-old state=available": {old},
			"self amazon name=base-* state=available": {
				old, image("ami-new", "x86_64", "2025", ""), image("ami-deprecated", "x86_64", "2026", "2001-01-01T00:00:00Z"), image("ami-arm", "arm64", "2023", ""),
			},
		}[query(in.Filters, in.Owners...)]}
	case *ec2.DescribeSubnetsInput:
		out.Result = &ec2.DescribeSubnetsOutput{Subnets: map[string][]ec2types.Subnet{
			"tag:Name=a tag-key=team": {{SubnetId: new("subnet-a"), AvailabilityZone: new("us-east-1a")}},
		}[query(in.Filters)]}
	case *ec2.DescribeSecurityGroupsInput:
		out.Result = &ec2.DescribeSecurityGroupsOutput{SecurityGroups: map[string][]ec2types.SecurityGroup{
			"group-name=nodes": {{GroupId: new("sg-1")}}, "group-id=sg-2": {{GroupId: new("sg-2")}},
		}[query(in.Filters)]}
	}
	return out, middleware.Metadata{}, err
}

func selectingClients() *cloud.Clients {
	return cloud.FromConfig(aws.Config{Region: "us-east-1", APIOptions: []func(*middleware.Stack) error{func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Answer", answerSelectors), middleware.After)
	}}})
}

// A class is pinned to this image, which drifts no node only if Karpenter has chosen the same.
func TestAnImageIsTheOneThatKarpenterWouldChoose(t *testing.T) {
	for want, term := range map[string]awsv1.AMISelectorTerm{"ami-new": {Name: "base-*"}, "ami-old": {SSMParameter: "/current"}, "": {SSMParameter: "/absent"}} {
		if image, err := selectingClients().Image(t.Context(), term); aws.ToString(image.ImageId) != want || err != nil {
			t.Errorf("%+v: got %q and %v, want %q", term, aws.ToString(image.ImageId), err, want)
		}
	}
}

func TestSelectedAsksAboutChangedTerms(t *testing.T) {
	clients := selectingClients()
	class := func(spec string) []*kube.Object {
		return cloudtest.Must(kube.Parse([]byte("{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {" + spec + "}}")))
	}
	for spec, want := range map[string]string{
		"":                                   "[] [] false",
		"amiSelectorTerms: [{id: ami-old}]":  "[ami-old] [] false",
		"amiSelectorTerms: [{name: base-*}]": "[ami-new ami-arm] [] false",
		"amiSelectorTerms: [{name: base-*, owner: other}]":                    "[] [amiSelectorTerms] false",
		"amiSelectorTerms: [{ssmParameter: /current}]":                        "[ami-old] [] false",
		"amiSelectorTerms: [{ssmParameter: /absent}]":                         "[] [amiSelectorTerms] false",
		"amiSelectorTerms: [{id: ami-old}, {ssmParameter: /denied}]":          "[] [] true",
		"amiSelectorTerms: [{alias: al2023@latest}]":                          "[] [] true",
		"subnetSelectorTerms: [{tags: {Name: a, team: '*'}}, {id: subnet-b}]": "[subnet-a us-east-1a] [subnetSelectorTerms] false",
		"securityGroupSelectorTerms: [{name: nodes}, {id: sg-2}]":             "[sg-1 sg-2] [] false",
	} {
		s := clients.Selected(t.Context(), class(""), class(spec))["a"]
		var found []string
		for _, image := range s.Images {
			found = append(found, image.ID)
		}
		for _, subnet := range s.Subnets {
			found = append(found, subnet.ID, subnet.Zone)
		}
		for _, group := range s.SecurityGroups {
			found = append(found, group.ID)
		}
		if got := fmt.Sprint(found, s.Unmatched, s.Err != nil); got != want {
			t.Errorf("%s: got %s, want %s (%v)", spec, got, want, s.Err)
		}
		if same := clients.Selected(t.Context(), class(spec), class(spec))["a"]; same.Err != nil || len(same.Images)+len(same.Subnets)+len(same.SecurityGroups) > 0 {
			t.Errorf("%s: terms that stay were asked about: %+v", spec, same)
		}
	}
}
