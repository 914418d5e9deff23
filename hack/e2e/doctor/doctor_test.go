//go:build e2e

package doctor

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

const extendConfig = `
  interruption: {enabled: true, queue: {deadLetter: true}}
  nodePools:
    workers:
      nodePool: {limits: {cpu: "100"}}
`

// TestExtend takes a cluster of kops 1.36 from no queue to ours, and then breaks each link.
func TestExtend(t *testing.T) {
	c := newClinic(t, lab.Kops136, (*lab.Lab).ExtendSpec)
	c.ApplyBootstrap("kops-controller.addons.k8s.io")
	karpenter := c.startKarpenter()
	c.expect("queue-not-set karpenter")

	c.fault("a stopped instance, with no queue", stoppedInstance)
	busy := c.launchBusy()
	c.fault("an idle node, held by a budget", idleNode)
	// From here on nothing repairs a fault, or consumes a message, before doctor has seen it.
	karpenter.Stop()
	c.fault("the user's own queue", ownQueue)

	c.update(extendConfig)
	c.expect("queue-not-set karpenter", "not-shipped "+c.ChannelURL())
	c.UpdateCluster(lab.Kops136)
	c.expect("queue-not-set karpenter", "not-applied cluster-addons.kops.k8s.io")
	c.ApplyBootstrap()
	c.runPatcher()
	c.expect()

	chainFaults(c)
	deliveryFaults(c)
	claimFaults(c, busy)
	nodeFaults(c, busy)
	sourceFaults(c)
	c.fault("an entry in spec.addons", func(c *clinic) {
		c.ReplaceSpec(lab.Kops136, c.WithChannel(c.ExtendSpec()))
		c.UpdateCluster(lab.Kops136)
		c.ApplyBootstrap()
		c.expect("channel-not-picked-up " + c.ChannelURL())
		c.ApplyChannel(c.ChannelURL())
		c.expect()

		c.update(strings.Replace(extendConfig, "100", "200", 1))
		c.expect("not-applied patcher.kops-karpenter")
		c.ApplyChannel(c.ChannelURL())
		c.ApplyBootstrap()
		c.runPatcher()
		c.expect()
	})
}

// stoppedInstance runs beside the real controller, which leaves the claim alone and then obeys the fix.
func stoppedInstance(c *clinic) {
	m := c.launchBusy()
	c.must(c.aws.EC2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: []string{m.node}}))
	c.removePods(m.node)
	c.remove("node", m.node)
	report := c.expect("queue-not-set karpenter", "instance-stopped "+m.claim)
	c.follow(report.Findings[1])
	c.expect("queue-not-set karpenter")
}

// idleNode wants the real controller to give the same reason.
func idleNode(c *clinic) {
	m := c.launchBusy()
	c.addPod(m.node, "agent", "0", daemon)
	c.addPod(m.node, "runner", "100m")
	c.guard("runner")
	c.kubectl("delete", "pod", "work-"+m.node, "--force")
	lab.Eventually(c.t, "Karpenter to name the budget", func() error {
		for _, event := range value(c.Kube.CoreV1().Events("default").List(ctx, metav1.ListOptions{})).Items {
			if event.InvolvedObject.Name == m.claim && strings.Contains(event.Message, "default/runner") {
				return nil
			}
		}
		return errors.New("no event does")
	})
	report := c.expect("queue-not-set karpenter", "pod-disruption-budget "+m.node)
	if got := report.Findings[1].Blocker.String(); got != "PodDisruptionBudget default/runner" {
		c.t.Errorf("the blocker is %s", got)
	}
	for _, name := range []string{m.node, m.claim} {
		if result := c.CLI("doctor", "node", name).Run(); result.ExitCode != 2 || !strings.Contains(result.Stdout, "default/runner forbids") {
			c.t.Errorf("doctor node %s:\n%s", name, result)
		} else {
			c.t.Log(result.Stdout)
		}
	}
	if result := c.CLI("doctor", "node", "typo").Run(); result.ExitCode != 1 || result.Stdout != "" {
		c.t.Errorf("doctor node typo:\n%s", result)
	}
	c.removePods(m.node)
	c.kubectl("delete", "nodeclaim", m.claim, "--ignore-not-found")
}

// TestKopsQueue has nothing of ours in it.
func TestKopsQueue(t *testing.T) {
	c := newClinic(t, lab.Kops137, (*lab.Lab).ExtendSpec)
	c.ApplyBootstrap()
	c.startKarpenter().Stop()
	c.expect()

	queue := c.cluster.KopsQueue()
	ruleFaults(c, c.cluster.KopsRulePrefix()+"SpotInterruption")
	c.fault("the tag that kops's policy asks for", func(c *clinic) {
		url := c.queueURL(queue)
		c.must(c.aws.SQS.UntagQueue(ctx, &sqs.UntagQueueInput{QueueUrl: url, TagKeys: []string{"KubernetesCluster"}}))
		c.expect("role-cannot-read " + c.cluster.KopsRole())
		c.must(c.aws.SQS.TagQueue(ctx, &sqs.TagQueueInput{QueueUrl: url, Tags: map[string]string{"KubernetesCluster": c.ClusterName}}))
	})
	c.fault("the setting is removed", func(c *clinic) {
		c.unsetQueue()
		c.follow(c.expect("queue-not-set karpenter").Findings[0])
		c.ApplyBootstrap()
	})
	c.expect()

	c.update("  interruption: {enabled: true}\n")
	c.UpdateCluster(lab.Kops137)
	c.ApplyBootstrap()
	c.runPatcher()
	c.expect()
}

// TestStandalone has the node termination handler beside Karpenter, each with its own queue.
func TestStandalone(t *testing.T) {
	const config = "  interruption: {enabled: true}\n  nodePools: {workers: {}}\n"
	c := newClinic(t, lab.Kops137, (*lab.Lab).StandaloneSpec)
	ship := func() {
		c.update(config)
		c.UpdateCluster(lab.Kops137)
		c.ApplyBootstrap("node-termination-handler.aws")
	}
	ship()
	c.startKarpenter().Stop()
	c.expect()

	c.fault("the class is edited", func(c *clinic) {
		c.kubectl("patch", "ec2nodeclass", "workers", "--type=merge", "-p", `{"spec":{"instanceProfile":"other"}}`)
		c.follow(c.expect("object-differs workers").Findings[0])
		c.ApplyBootstrap()
	})
	c.fault("another queue is set", func(c *clinic) {
		c.setQueue("other")
		findings := c.examine().Findings
		i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Code == "queue-differs" })
		if i < 0 {
			c.t.Fatalf("no finding says that the queue differs: %v", findings)
		}
		c.follow(findings[i])
		c.ApplyBootstrap()
		c.expect()
	})
	c.fault("outdated user data", func(c *clinic) {
		c.ReplaceSpec(lab.Kops137, strings.Replace(c.StandaloneSpec(), `MemoryQoS: "true"`, `MemoryQoS: "false"`, 1))
		c.UpdateCluster(lab.Kops137)
		c.expect("outdated-user-data workers")
		ship()
	})
	c.expect()
}
