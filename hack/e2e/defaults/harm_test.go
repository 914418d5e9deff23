//go:build e2e

package defaults_test

import (
	"regexp"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	autoscalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// These tests use only flags that b7d3748 has, and look for the harm before they look at a message.
// So with KOPS_KARPENTER_BINARY they show what that release did. No control plane runs, so apply gets a short time-out.

func TestNothingOfTerraformsIsChangedDirectly(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	spec := l.WithChannel(l.StandaloneSpec())
	l.CreateCluster(lab.Kops136, spec)

	t.Run("our resources", func(t *testing.T) {
		l := l.With(t)
		l.CLI("update", "--name", l.ClusterName, "--cloudonly", "--target", "terraform", "--yes").MustRun()
		l.CLI("update", "--name", l.ClusterName, "--cloudonly", "--interruption", "--yes").MustRun()
		l.Equal("the queues", []string(nil), queues(t, l))
		l.Contains(l.Command("grep", "-r", "aws_sqs_queue", "out").MustRun().Stdout, "resource")
	})
	t.Run("the cluster's", func(t *testing.T) {
		l := l.With(t)
		client := autoscaling.NewFromConfig(l.AWS)
		group := func(name string) autoscalingtypes.AutoScalingGroup {
			named := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name + "." + l.ClusterName}}
			return cloudtest.Must(client.DescribeAutoScalingGroups(t.Context(), named)).AutoScalingGroups[0]
		}
		// Terraform names the launch template's version by its number, where kops writes $Latest.
		controlPlane := group("control-plane.masters")
		cloudtest.Must(client.UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: controlPlane.AutoScalingGroupName,
			LaunchTemplate:       &autoscalingtypes.LaunchTemplateSpecification{LaunchTemplateId: controlPlane.LaunchTemplate.LaunchTemplateId, Version: new("1")},
		}))
		l.ReplaceSpec(lab.Kops136, l.Edited(spec, "maxSize: 0", "maxSize: 3"))

		result := l.CLI("apply", "--cloudonly", "--timeout=1s", "--yes").WithKops(lab.Kops136).Run()
		l.Equal("the workers' largest size", int32(0), *group("workers").MaxSize)
		l.Equal("the exit status", 1, result.ExitCode)
		l.Contains(result.Stderr, "Terraform manages "+l.ClusterName)
	})
}

func TestNoHarmComesUnasked(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	spec := l.WithChannel(withMovingImage((*lab.Lab).StandaloneSpec)(l))
	l.CreateCluster(lab.Kops136, spec)

	t.Run("a queue that a file leaves out", func(t *testing.T) {
		l := l.With(t)
		update := func(fields string) *lab.Command {
			return l.CLI("update", "--name", l.ClusterName, "-f", l.WriteFile("addon.yaml", header+fields), "--cloudonly", "--yes")
		}
		update("  interruption: {enabled: true, queue: {deadLetter: true}}\n").MustRun()
		published, _ := l.ReadS3(l.ChannelURL())
		result := update("  controller: {settings: {logLevel: debug}}\n").Run()
		after, _ := l.ReadS3(l.ChannelURL())
		l.Equal("whether a package without the queue was published", false, string(after) != string(published))
		l.Equal("the number of queues", 2, len(queues(t, l)))
		l.Equal("the exit status", 1, result.ExitCode)
		l.Contains(result.Stderr, "To keep things as they are", "deadLetter: true", "To really make that change", "enabled: false")
	})
	t.Run("an image that moves", func(t *testing.T) {
		l := l.With(t)
		config := l.WriteFile("addon.yaml", header+"  interruption: {enabled: true, queue: {deadLetter: true}}\n  nodePools: {workers: {}}\n")
		l.CLI("update", "--name", l.ClusterName, "-f", config, "--cloudonly", "--yes").MustRun()

		next := cloudtest.Must(ec2.NewFromConfig(l.AWS).CopyImage(t.Context(), &ec2.CopyImageInput{Name: new("next"), SourceImageId: new(lab.Image), SourceRegion: new(lab.Region)}))
		cloudtest.Must(ssm.NewFromConfig(l.AWS).PutParameter(t.Context(), &ssm.PutParameterInput{Name: new("/images/current"), Type: "String", Value: next.ImageId, Overwrite: new(true)}))
		l.Contains(l.CLI("update", "--name", l.ClusterName, "--cloudonly").MustRun().Stdout, "replaces nodes", lab.Image, *next.ImageId)
	})
	t.Run("an upgrade by someone who may not list nodes", func(t *testing.T) {
		l := l.With(t)
		l.StartKubernetes()
		l.Apply(allButNodes)
		l.Kubectl("patch", "node/first", "--subresource=status", "--patch", `{"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}`).MustRun()
		l.ReplaceSpec(lab.Kops136, l.Edited(spec, "kubernetesVersion: 1.34.3", "kubernetesVersion: 1.35.0"))

		apply := l.CLI("apply", "--timeout=1s", "--yes").WithKops(lab.Kops136)
		apply.Env["KUBECONFIG"] = l.KubeconfigFor("default", "operator")
		result := apply.Run()
		config, _ := l.ReadS3(l.ConfigBase() + "/igconfig/node/workers/nodeupconfig.yaml")
		l.Equal("the workers' Kubernetes", "KubernetesVersion: 1.34.3", regexp.MustCompile(`KubernetesVersion: .*`).FindString(string(config)))
		l.Equal("the exit status", 1, result.ExitCode)
		l.Contains(result.Stderr, "may list nodes")
	})
}

// allButNodes has a node of the control plane, and an operator who may read everything that apply does but nodes.
const allButNodes = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: first, labels: {node-role.kubernetes.io/control-plane: ""}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: default}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: operator}
  rules:
  - apiGroups: [""]
    resources: [configmaps, events, namespaces, persistentvolumeclaims, persistentvolumes, pods, podtemplates, serviceaccounts, services]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io, apps, autoscaling.x-k8s.io, batch, karpenter.k8s.aws, karpenter.sh,
      monitoring.coreos.com, policy, rbac.authorization.k8s.io, scheduling.k8s.io, storage.k8s.io]
    resources: ["*"]
    verbs: [get, list]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: operator}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: operator}
  subjects: [{kind: ServiceAccount, name: operator, namespace: default}]
`

// queues returns the URLs of our queues.
func queues(t *testing.T, l *lab.Lab) []string {
	return append([]string(nil), cloudtest.Must(sqs.NewFromConfig(l.AWS).ListQueues(t.Context(), &sqs.ListQueuesInput{QueueNamePrefix: new("lab-example-com-karpenter")})).QueueUrls...)
}
