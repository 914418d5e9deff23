//go:build e2e

package update_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const theirObjects = `# The platform team's. Keep this comment.
kind:   ConfigMap
apiVersion: v1
metadata: {name: theirs, namespace: kube-system}
data:
  motd: |
    hello
`

const poolPatch = `
  interruption: {enabled: true}
  nodePools:
    workers:
      nodePool:
        disruption: {consolidateAfter: 7m}
`

// TestExtend follows one cluster from kops 1.36 to 1.37, with delivery as additional objects.
func TestExtend(t *testing.T) {
	s := newScene(t)
	s.CreateCluster(lab.Kops136, s.ExtendSpec())
	s.WriteS3(additionalURL, []byte(theirObjects))
	s.StartKubernetes()

	s.step("without the flag a spot warning goes unheard", withoutTheFlag)
	s.step("with the flag each event removes its node", withTheFlag)
	s.step("a second update changes nothing", secondUpdate)
	s.step("changes by hand are reported and repaired", changesByHand)
	s.step("the queue outlives the flag until the controller lets go", flagTurnedOff)
	s.step("patches survive a change to the addon of kops", addonChanges)
	s.step("kops 1.37 takes over the queue", upgradeKops)
	s.step("delete removes all that is ours", deleteExtend)
}

func withoutTheFlag(s *scene) {
	s.expect(s.cli("update", "--yes"), 0, "kops update cluster")
	s.ship(lab.Kops136)
	s.runPatcher()
	s.Equal("the setting", "", s.setting("INTERRUPTION_QUEUE"))
	s.StartKarpenter()
	claim := s.Launch()
	s.PutEvent(lab.SpotWarning(lab.InstanceID(claim)))
	lab.Consistently(s.t, 8*time.Second, "the NodeClaim stays", func() error {
		if claims := s.NodeClaims(); len(claims) != 1 || claims[0].DeletionTimestamp != nil {
			return fmt.Errorf("the NodeClaims are %v", claims)
		}
		return nil
	})
	s.Kubectl("delete", "nodeclaim", claim.Name, "--wait=false").MustRun()
	s.WaitUntilGone(claim)
}

// poolState has the hashes by which Karpenter judges drift, and the generations, which count any change of a spec.
func (s *scene) poolState() string {
	state := s.Field("nodepool/workers", `{.metadata.annotations.karpenter\.sh/nodepool-hash} {.metadata.generation} `) +
		s.Field("ec2nodeclass/workers", `{.metadata.annotations.karpenter\.k8s\.aws/ec2nodeclass-hash} {.metadata.generation}`)
	s.Equal("the number of hashes and generations", 4, len(strings.Fields(state)))
	return state
}

func withTheFlag(s *scene) {
	before := s.poolState()
	s.expect(s.cli("update", "--interruption"), 0, "create queue "+ourQueue, "--yes")
	s.Equal("the queues after a preview", []string(nil), s.queues())

	s.expect(s.cli("update", "--interruption", "--yes"), 0, "kops update cluster")
	s.ship(lab.Kops136)
	s.runPatcher()
	s.Equal("the setting", ourQueue, s.setting("INTERRUPTION_QUEUE"))

	s.StartKarpenter()
	s.interrupt(lab.SpotWarning)
	s.interrupt(func(id string) lab.Event { return lab.StateChange(id, "stopped") })
	s.interrupt(lab.ScheduledRetirement)
	s.Equal("the pool", before, s.poolState())

	if file, _ := s.ReadS3(additionalURL); !bytes.HasSuffix(file, []byte(theirObjects)) {
		s.t.Fatalf("the other objects have changed:\n%s", file)
	}
}

func secondUpdate(s *scene) {
	proxy := s.startProxy()
	result := s.expect(proxy.serve(s.cli("update", "--yes")), 0, "No changes")
	s.Equal("the writes", []string(nil), proxy.writes())
	s.expectNoLock()
	if strings.Contains(result.Stdout, "Next") {
		s.t.Fatalf("there is nothing to do next, yet: %s", result)
	}
}

func changesByHand(s *scene) {
	ctx := s.t.Context()
	url := cloudtest.Must(s.aws.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new(ourQueue)})).QueueUrl
	spot, health := new(ourRules+"Spot"), new(ourRules+"Health")
	state := func() []any {
		queue := cloudtest.Must(s.aws.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{"Policy"}}))
		rule := cloudtest.Must(s.aws.EventBridge.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: spot}))
		targets := cloudtest.Must(s.aws.EventBridge.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: health}))
		return []any{queue.Attributes["Policy"], rule.State, *rule.EventPattern, len(targets.Targets)}
	}
	before := state()

	cloudtest.Must(s.aws.SQS.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: url, Attributes: map[string]string{
		"Policy": `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"sqs:*","Resource":"*"}]}`,
	}}))
	cloudtest.Must(s.aws.EventBridge.PutRule(ctx, &eventbridge.PutRuleInput{Name: spot, State: "DISABLED", EventPattern: new(`{"source":["aws.s3"]}`)}))
	cloudtest.Must(s.aws.EventBridge.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: health, Ids: []string{"kops-karpenter"}}))

	s.expect(s.cli("update", "--exit-code"), 2, "update queue "+ourQueue, "update rule "+*spot, "create target "+*health)
	s.expect(s.cli("update", "--yes"), 0)
	s.Equal("the queue, rule and target", before, state())
	s.expectNoChanges()
}

func flagTurnedOff(s *scene) {
	s.expect(s.cli("update", "--interruption=false", "--yes"), 0, "shipped uses the queue "+ourQueue)
	s.ship(lab.Kops136)
	s.expect(s.cli("update", "--yes"), 0, "the cluster still uses the queue "+ourQueue)
	s.Equal("the queues", []string{ourQueue}, s.queues())

	s.runPatcher()
	s.expect(s.cli("update", "--yes"), 0, "delete queue "+ourQueue)
	s.Equal("our AWS resources", []string(nil), s.ourResources())
}

func (s *scene) expectPatches(queue string) {
	s.t.Helper()
	s.Equal("the setting", queue, s.setting("INTERRUPTION_QUEUE"))
	s.Equal("consolidateAfter", "7m", s.Field("nodepool/workers", "{.spec.disruption.consolidateAfter}"))
}

func addonChanges(s *scene) {
	s.expect(s.cli("update", "-f", s.config(poolPatch), "--yes"), 0)
	s.ship(lab.Kops136)
	s.runPatcher()
	s.expectPatches(ourQueue)

	s.ReplaceSpec(lab.Kops136, s.Edited(s.ExtendSpec(), "    enabled: true\n", "    enabled: true\n    logLevel: error\n"))
	s.ship(lab.Kops136)
	s.Equal("kops's own change", "error", s.setting("LOG_LEVEL"))
	s.expectPatches(ourQueue)
}

func upgradeKops(s *scene) {
	s.ship(lab.Kops137)
	// moto does not keep all that kops writes, so kops never finds a cluster unchanged there.
	before := s.kopsPreview()

	s.expect(s.cli("update", "--yes"), 0, "delete queue "+ourQueue)
	s.Equal("the queues", []string{kopsQueue}, s.queues())
	s.ship(lab.Kops137)
	s.runPatcher()
	s.expectPatches(kopsQueue)
	s.expectNoChanges()
	s.Equal("what kops would change", before, s.kopsPreview())

	s.StartKarpenter()
	s.interrupt(lab.SpotWarning)
}

var kopsTask = regexp.MustCompile(`(?m)^  ([A-Z]\w+[/ \t]+\S+)`)

// kopsPreview lists the tasks in the preview of `kops update cluster`, of which none may concern us.
func (s *scene) kopsPreview() []string {
	s.t.Helper()
	preview := s.Kops(lab.Kops137, "update", "cluster", "--create-kube-config=false").MustRun().Stdout
	var tasks []string
	for _, match := range kopsTask.FindAllStringSubmatch(preview, -1) {
		if regexp.MustCompile(`(?i)karpenter|cluster-addons|bootstrap|^SQS|^EventBridge`).MatchString(match[1]) {
			s.t.Fatalf("kops would change %s:\n%s", match[1], preview)
		}
		tasks = append(tasks, match[1])
	}
	if len(tasks) == 0 && !strings.Contains(preview, "No changes need to be applied") {
		s.t.Fatalf("cannot read this preview:\n%s", preview)
	}
	return tasks
}

func deleteExtend(s *scene) {
	before := s.ourResources()
	s.expect(s.cli("delete"), 0, "Remove our patches from ec2nodeclass/workers, nodepool/workers")
	s.expect(s.cli("delete", "--yes"), 1, "kops update cluster")
	s.Equal("our AWS resources while kops still ships the patcher", before, s.ourResources())

	s.ship(lab.Kops137)
	s.expect(s.cli("delete", "--yes"), 0, "Removed")
	s.expectNothingOfOurs()
	s.expectUnpatched("deployment/karpenter", "nodepool/workers", "ec2nodeclass/workers")
	s.Equal("consolidateAfter", "0s", s.Field("nodepool/workers", "{.spec.disruption.consolidateAfter}"))
	s.Equal("kops's setting", kopsQueue, s.setting("INTERRUPTION_QUEUE"))
	file, _ := s.ReadS3(additionalURL)
	s.Equal("the additional objects", theirObjects, string(file))
	s.expect(s.cli("delete", "--yes"), 0, "Nothing to delete")
}
