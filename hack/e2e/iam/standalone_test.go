//go:build e2e

package iam_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// standaloneConfig turns on every statement that we have.
const standaloneConfig = `
  interruption: {enabled: true, queue: {kmsKeyARN: %q}}
  controller: {featureGates: {rebootForRepair: true}}
  nodePools:
    workers:
      nodePool:
        template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}
      nodeClass:
        amiSelectorTerms: [{ssmParameter: /images/workers}]
    batch:
      nodeClass:
        {role: batch, %s, blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {snapshotID: %s, encrypted: true}}]}
`

func TestStandalone(t *testing.T) {
	s := newScene(t)
	ctx, volumeKey, queueKey := t.Context(), s.newKey(), s.newKey()
	cloudtest.Must(s.aws.SSM.PutParameter(ctx, &ssm.PutParameterInput{Name: new("/images/workers"), Value: new(lab.Image), Type: "String"}))
	// A class names its role without the path, which the role's ARN has.
	cloudtest.Must(s.aws.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("batch"), Path: new("/teams/"), AssumeRolePolicyDocument: new(cloudtest.OpenTrust)}))
	volume := cloudtest.Must(s.aws.EC2.CreateVolume(ctx, &ec2.CreateVolumeInput{AvailabilityZone: new(lab.Region + "a"), Size: new(int32(8))}))
	snapshot := *cloudtest.Must(s.aws.EC2.CreateSnapshot(ctx, &ec2.CreateSnapshotInput{VolumeId: volume.VolumeId})).SnapshotId
	config := fmt.Sprintf(standaloneConfig, queueKey, s.reservedClass(), snapshot)

	spec := s.WithChannel(s.StandaloneSpec())
	batch := s.Edited(spec[strings.LastIndex(spec, "---\n"):], "name: workers", "name: batch")
	s.CreateCluster(lab.Kops137, s.withVolumeKey(spec, volumeKey)+batch)
	s.StartKubernetes()
	operator := s.RecordCalls(operatorPolicies(s, lookUp, readResources, writeResources, diagnose))
	asOperator := func(cmd *lab.Command) *lab.Command {
		cmd.Env["AWS_ENDPOINT_URL"] = operator.Endpoint
		return cmd
	}
	asOperator(s.update(config)).MustRun()
	s.ApplyChannel(s.ChannelURL())
	s.karpenter = s.StartRecordedKarpenter()

	s.interrupt(s.launch("workers", karpv1.CapacityTypeSpot), lab.SpotWarning)
	s.interrupt(s.launch("batch", karpv1.CapacityTypeReserved), lab.ReservationWarning)
	own := s.launch("workers", karpv1.CapacityTypeOnDemand)
	s.run("what the controller may not do", func(s *scene) {
		s.expectConfined(lab.InstanceID(own))
		s.expectConfinedFurther(lab.InstanceID(own))
	})
	s.run("a customer key as the account's default", func(s *scene) { defaultVolumeKey(s, config) })

	// Karpenter names an instance once its node is there.
	s.RegisterNode(own)
	s.waitForCalls("ec2:CreateTags", "ec2:DescribeInstanceStatus", "ec2:DescribeSpotPriceHistory", "pricing:GetProducts")
	if result := asOperator(s.cli("doctor")).Run(); result.ExitCode == 1 {
		t.Errorf("doctor could not make its checks: %s", result)
	}

	// Karpenter needs its rights until the last class has gone. It runs on here after its Deployment has, so later calls do not count.
	s.StartControllers("garbagecollector")
	asOperator(s.cli("delete", "--allow-pool-deletion", "--yes")).MustRun()
	checks := s.karpenter.Checks()
	for i, check := range slices.Backward(checks) {
		if check.Call == "ec2:DeleteLaunchTemplate" || check.Call == "iam:DeleteInstanceProfile" {
			checks = checks[:i+1]
			break
		}
	}

	s.run("every call of Karpenter is allowed", func(s *scene) {
		s.expectAllowed(checks, volumeKey, queueKey, snapshot, ":spot-instances-request/", ":capacity-reservation/", ":placement-group/", ":role/teams/batch")
	})
	s.run("every part of our policies is needed", func(s *scene) {
		s.expectNeeded(checks, map[string]string{
			"RemoveOwn ec2:RebootInstances":                                      "node repair calls it only after a node has been unhealthy for many minutes",
			"ReadImageParameters arn:aws:ssm:us-east-1::parameter/aws/service/*": "it serves a class of the user's own that selects its image by alias",
			"PassNodeRoles arn:aws:iam::123456789012:role/batch":                 "it serves a role that has no path, which the config does not say",
		})
	})
	s.run("every call of ours is allowed by docs/permissions.md", func(s *scene) {
		s.expectAllowed(operator.Checks(), ":role/", ":rule/", ":sqs:")
	})
}

// defaultVolumeKey has a launch whose volume names no key. The statement that docs/iam.md gives allows it, and so does an update that finds the key.
func defaultVolumeKey(s *scene, config string) {
	setDefault := func(key string) {
		cloudtest.Must(s.aws.EC2.ModifyEbsDefaultKmsKeyId(s.t.Context(), &ec2.ModifyEbsDefaultKmsKeyIdInput{KmsKeyId: &key}))
	}
	key := s.newKey()
	template := s.newTemplate("encrypted", "nodes."+s.ClusterName, ec2types.LaunchTemplateBlockDeviceMappingRequest{
		DeviceName: new("/dev/sda1"), Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{Encrypted: new(true)},
	})
	// Karpenter launches nothing meanwhile, so none of its own calls meets this key.
	setDefault(key)
	defer setDefault("alias/aws/ebs")
	s.expectVerdicts(s.launchFrom(template), "kms:")

	examples := blocks("iam.md", "yaml")
	example := examples[slices.IndexFunc(examples, func(block string) bool { return strings.Contains(block, "kms:CreateGrant") })]
	setDefault("alias/aws/ebs")
	example = regexp.MustCompile(`arn:aws:kms:\S+`).ReplaceAllString(strings.ReplaceAll(example, "eu-west-1", lab.Region), key)
	for _, more := range []string{strings.TrimPrefix(example, "spec:\n"), "  iam: {statements: []}\n"} {
		s.update(config + more).MustRun()
		setDefault(key)
		s.expectAllowed(s.karpenter.ChecksOf(s.launchFrom(template)), key)
	}
}
