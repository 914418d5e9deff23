//go:build e2e

package update_test

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const onePool = `
  interruption: {enabled: true}
  iam: {policyType: managed}
  nodePools:
    workers: {}
`

// TestStandalone runs our own addon on kops 1.37, with delivery through spec.addons.
func TestStandalone(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.WithChannel(s.StandaloneSpec()))
	s.StartKubernetes()
	handlerQueue := s.queueAttributes(kopsQueue)

	s.expect(s.cli("update", "-f", s.config(onePool), "--yes"), 0, "blocks rolling updates", "create role "+ourRole)
	if _, found := s.ReadS3(additionalURL); found {
		t.Fatal("the objects are delivered in both ways")
	}
	s.ApplyChannel(channelURL)
	s.StartKarpenter()

	s.step("Karpenter launches from our pool and handles an interruption", func(s *scene) {
		s.expectNoChanges()
		s.expectFreshUserData("MemoryQoS")
		claim := s.Launch()
		s.Equal("the pool", "workers", claim.Labels["karpenter.sh/nodepool"])
		s.PutEvent(lab.SpotWarning(lab.InstanceID(claim)))
		s.expectTerminated(claim)
		s.Equal("the queue of the node termination handler", handlerQueue, s.queueAttributes(kopsQueue))
	})
	s.step("stale user data is found and replaced", staleUserData)
	s.step("no command drops a pool unasked", dropPool)
	s.step("delete orphans no node", deleteStandalone)
	s.step("the same package can be installed again", func(s *scene) {
		s.expect(s.cli("update", "-f", s.config(onePool), "--yes"), 0)
		s.ApplyChannel(channelURL)
		s.Equal("the setting", ourQueue, s.setting("INTERRUPTION_QUEUE"))
	})
}

func (s *scene) queueAttributes(name string) map[string]string {
	url := cloudtest.Must(s.aws.SQS.GetQueueUrl(s.t.Context(), &sqs.GetQueueUrlInput{QueueName: &name})).QueueUrl
	return cloudtest.Must(s.aws.SQS.GetQueueAttributes(s.t.Context(), &sqs.GetQueueAttributesInput{
		QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{"Policy", "MessageRetentionPeriod", "LastModifiedTimestamp"},
	})).Attributes
}

// expectFreshUserData does nodeup's check on the live class, and compares it with kops's launch template.
func (s *scene) expectFreshUserData(gate string) {
	s.t.Helper()
	config, _ := s.ReadS3(s.ConfigBase() + "/igconfig/node/workers/nodeupconfig.yaml")
	if !strings.Contains(string(config), gate+`: "true"`) {
		s.t.Fatalf("the node config lacks the gate %s:\n%s", gate, config)
	}
	sum := sha256.Sum256(config)
	userData := s.Field("ec2nodeclass/workers", "{.spec.userData}")
	if !strings.Contains(userData, "NodeupConfigHash: "+base64.StdEncoding.EncodeToString(sum[:])) {
		s.t.Fatalf("the class's user data is not for the published node config:\n%s", userData)
	}
	template := cloudtest.Must(s.aws.EC2.DescribeLaunchTemplateVersions(s.t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateName: new("workers." + s.ClusterName), Versions: []string{"$Latest"},
	})).LaunchTemplateVersions[0].LaunchTemplateData
	ofKops := strings.TrimSpace(string(cloudtest.Must(base64.StdEncoding.DecodeString(*template.UserData))))
	s.Equal("the user data", s.Edited(ofKops, "\nNodeupConfigHash", "\n# NodeupConfigHash"), userData)
}

func staleUserData(s *scene) {
	s.ReplaceSpec(lab.Kops137, s.Edited(s.WithChannel(s.StandaloneSpec()), "MemoryQoS", "KubeletPSI"))
	s.expect(s.cli("update"), 0, "kops has not applied the edits", "InstanceGroup workers", "run this command again")

	s.UpdateCluster(lab.Kops137)
	s.expect(s.cli("update", "--exit-code"), 2, "kops has changed the node config of workers")
	s.expect(s.cli("update", "--yes"), 0)
	s.ApplyChannel(channelURL)
	s.expectFreshUserData("KubeletPSI")
}

func dropPool(s *scene) {
	before, _ := s.ReadS3(channelURL)
	noPool := s.config("  interruption: {enabled: true}\n  iam: {policyType: managed}\n")
	s.expect(s.cli("update", "-f", noPool, "--yes"), 1, "NodePool workers", "--allow-pool-deletion")
	s.expect(s.cli("render", "-f", noPool, "--out", "out"), 0)
	s.expect(s.CLI("publish", "out/"+s.ClusterName, "--yes"), 1, "NodePool workers", "--allow-pool-deletion")
	s.expect(s.cli("delete", "--yes"), 1, "NodePool workers", "--allow-pool-deletion")
	after, _ := s.ReadS3(channelURL)
	s.Equal("the channel", string(before), string(after))
}

func deleteStandalone(s *scene) {
	claim := s.Launch()
	s.expect(s.cli("delete", "--cloudonly", "--allow-pool-deletion", "--yes"), 1, "orphan the instance "+lab.InstanceID(claim))

	// With no garbage collector the NodeClaim stays, as one does behind a blocked drain.
	before := s.ourResources()
	s.expect(s.cli("delete", "--allow-pool-deletion", "--yes", "--timeout", "1s"), 1, "still waiting for nodeclaim/"+claim.Name)
	s.Equal("our AWS resources while a node is left", before, s.ourResources())
	s.Equal("the setting", ourQueue, s.setting("INTERRUPTION_QUEUE"))

	s.StartControllers("garbagecollector")
	s.expect(s.cli("delete", "--yes"), 0, "Removed")
	s.expectTerminated(claim)
	s.ApplyChannel(channelURL) // it must still load, or kops would fail validation
	s.expectNothingOfOurs()
	s.Equal("the queues", []string{kopsQueue}, s.queues())
}

func TestKopsDeleteCluster(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.StandaloneSpec())
	s.expect(s.cli("update", "-f", s.config(onePool), "--yes"), 0)
	before := s.ourResources()
	leaked := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return !strings.HasPrefix(name, "managed ") })
	s.Equal("the number of queues, rules and roles", 7, len(before)-len(leaked))

	// A wrong state store must not pass for a deleted cluster.
	afterKops := func() *lab.Command {
		return s.CLI("delete", "--name", s.ClusterName, "--state", "s3://discovery", "--region", lab.Region, "--yes")
	}
	s.expect(afterKops(), 1, "the cluster still exists")

	// kops refuses to finish if it finds a file that it does not know.
	s.Kops(lab.Kops137, "delete", "cluster", "--yes").MustRun()
	s.Equal("what kops leaves of ours", leaked, s.ourResources())
	afterKops().MustRun()
	s.Equal("our AWS resources", []string(nil), s.ourResources())
	if _, found := s.ReadS3(channelURL); found {
		t.Fatal("kops has left our channel")
	}
}
