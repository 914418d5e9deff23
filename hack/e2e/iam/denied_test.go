//go:build e2e

package iam_test

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// An attempt is a call in the controller's name. The recorder withholds it, so there is no result to look at.
type attempt = func(aws.Config)

// expectVerdicts wants IAM to deny each check of an attempt whose action has the prefix, and to allow the rest.
// So a denial is for the reason in question, and no prefix means that all is allowed.
func (s *scene) expectVerdicts(try attempt, denied string) {
	s.t.Helper()
	checks := s.karpenter.ChecksOf(try)
	if !slices.ContainsFunc(checks, func(c lab.Check) bool { return strings.HasPrefix(c.Action, denied) }) {
		s.t.Fatalf("the attempt has no check of %s: %v", denied, checks)
	}
	for i, allowed := range s.Judge(checks) {
		if want := denied == "" || !strings.HasPrefix(checks[i].Action, denied); allowed != want {
			s.t.Errorf("%s: allowed is %t, want %t", checks[i], allowed, want)
		}
	}
}

// expectConfined tries the controller's rights on what is not its own, and the same calls on what is.
func (s *scene) expectConfined(own string) {
	ctx := s.t.Context()
	controlPlane := *cloudtest.Must(s.aws.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{
		Filters: []ec2types.Filter{{Name: new("tag:kops.k8s.io/instancegroup"), Values: []string{"control-plane"}}},
	})).Reservations[0].Instances[0].InstanceId
	foreign := *cloudtest.Must(s.aws.EC2.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: new(lab.Image), MinCount: new(int32(1)), MaxCount: new(int32(1)), TagSpecifications: karpenterTags("other.example.com", "instance"),
	})).Instances[0].InstanceId

	for name, c := range map[string]struct {
		try    attempt
		denied string
	}{
		"terminate its own instance":             {s.terminate(own), ""},
		"terminate the control plane":            {s.terminate(controlPlane), "ec2:"},
		"terminate another cluster's instance":   {s.terminate(foreign), "ec2:"},
		"reboot its own instance":                {s.reboot(own), ""},
		"reboot the control plane":               {s.reboot(controlPlane), "ec2:"},
		"name its own instance":                  {s.tag(own, "Name"), ""},
		"tag the control plane as a pool's":      {s.tag(controlPlane, "karpenter.sh/nodepool"), "ec2:"},
		"tag another cluster's instance as ours": {s.tag(foreign, "kubernetes.io/cluster/"+s.ClusterName), "ec2:"},
		"launch from its own template":           {s.launchFrom(s.newTemplate("own", "nodes."+s.ClusterName)), ""},
		"launch with the control plane's role":   {s.launchFrom(s.newTemplate("mighty", "masters."+s.ClusterName)), "iam:PassRole"},
		"read another cluster's queue":           {s.readOtherQueue(), "sqs:"},
		"make a template for another cluster": {func(config aws.Config) {
			_, _ = ec2.NewFromConfig(config).CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
				LaunchTemplateName: new("other"), LaunchTemplateData: &ec2types.RequestLaunchTemplateData{}, TagSpecifications: karpenterTags("other.example.com", "launch-template"),
			})
		}, "ec2:"},
		"delete the control plane's template": {func(config aws.Config) {
			_, _ = ec2.NewFromConfig(config).DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: new("control-plane.masters." + s.ClusterName)})
		}, "ec2:"},
		"put the control plane's role in the nodes' profile": {func(config aws.Config) {
			_, _ = iam.NewFromConfig(config).AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{
				InstanceProfileName: new("nodes." + s.ClusterName), RoleName: new("masters." + s.ClusterName),
			})
		}, "iam:"},
	} {
		s.run(name, func(s *scene) { s.expectVerdicts(c.try, c.denied) })
	}
}

// expectConfinedFurther has what our role denies and kops's does not.
func (s *scene) expectConfinedFurther(own string) {
	s.run("move its own instance to another cluster", func(s *scene) {
		s.expectVerdicts(s.tag(own, "kubernetes.io/cluster/other.example.com"), "ec2:")
	})
	s.run("read a parameter that no class names", func(s *scene) {
		s.expectVerdicts(func(config aws.Config) {
			_, _ = ssm.NewFromConfig(config).GetParameter(s.t.Context(), &ssm.GetParameterInput{Name: new("/shop/password")})
		}, "ssm:")
	})
	s.run("read the queue of the node termination handler", func(s *scene) { s.expectVerdicts(s.readQueue("lab-example-com-nth"), "sqs:") })
}

// karpenterTags are those that a cluster's Karpenter puts on each kind of resource.
func karpenterTags(cluster string, kinds ...ec2types.ResourceType) (specifications []ec2types.TagSpecification) {
	for _, kind := range kinds {
		specifications = append(specifications, ec2types.TagSpecification{ResourceType: kind, Tags: []ec2types.Tag{
			{Key: new("kubernetes.io/cluster/" + cluster), Value: new("owned")},
			{Key: new("KubernetesCluster"), Value: &cluster},
			{Key: new("karpenter.sh/nodepool"), Value: new("workers")},
		}})
	}
	return specifications
}

// newTemplate makes a launch template such as Karpenter's. Its own would not do, since it deletes them when they are idle.
func (s *scene) newTemplate(name, profile string, volumes ...ec2types.LaunchTemplateBlockDeviceMappingRequest) string {
	return *cloudtest.Must(s.aws.EC2.CreateLaunchTemplate(s.t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, TagSpecifications: karpenterTags(s.ClusterName, "launch-template"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: new(lab.Image), IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &profile},
			BlockDeviceMappings: volumes,
		},
	})).LaunchTemplate.LaunchTemplateName
}

func (s *scene) launchFrom(template string) attempt {
	return func(config aws.Config) {
		_, _ = ec2.NewFromConfig(config).RunInstances(s.t.Context(), &ec2.RunInstancesInput{
			LaunchTemplate: &ec2types.LaunchTemplateSpecification{LaunchTemplateName: &template}, MinCount: new(int32(1)), MaxCount: new(int32(1)),
			TagSpecifications: karpenterTags(s.ClusterName, "instance", "volume", "network-interface"),
		})
	}
}

func (s *scene) terminate(instance string) attempt {
	return func(config aws.Config) {
		_, _ = ec2.NewFromConfig(config).TerminateInstances(s.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{instance}})
	}
}

func (s *scene) reboot(instance string) attempt {
	return func(config aws.Config) {
		_, _ = ec2.NewFromConfig(config).RebootInstances(s.t.Context(), &ec2.RebootInstancesInput{InstanceIds: []string{instance}})
	}
}

func (s *scene) tag(instance, key string) attempt {
	return func(config aws.Config) {
		_, _ = ec2.NewFromConfig(config).CreateTags(s.t.Context(), &ec2.CreateTagsInput{
			Resources: []string{instance}, Tags: []ec2types.Tag{{Key: &key, Value: new("owned")}},
		})
	}
}

func (s *scene) readOtherQueue() attempt {
	const name = "other-example-com-karpenter"
	cloudtest.Must(s.aws.SQS.CreateQueue(s.t.Context(), &sqs.CreateQueueInput{QueueName: new(name), Tags: map[string]string{"KubernetesCluster": "other.example.com"}}))
	return s.readQueue(name)
}

func (s *scene) readQueue(name string) attempt {
	url := cloudtest.Must(s.aws.SQS.GetQueueUrl(s.t.Context(), &sqs.GetQueueUrlInput{QueueName: &name})).QueueUrl
	return func(config aws.Config) {
		_, _ = sqs.NewFromConfig(config).ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url})
		_, _ = sqs.NewFromConfig(config).DeleteMessage(s.t.Context(), &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: new("any")})
	}
}
