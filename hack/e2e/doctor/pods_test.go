//go:build e2e

package doctor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/status"
)

// Karpenter shuns an instance type for all pools once EC2 has refused it, so the pools that fail have types of their own.
const poolsConfig = `
  interruption: {enabled: true}
  nodePoolDefaults:
    instanceGroup: workers
    nodePool: {disruption: {consolidateAfter: Never}}
  nodePools:
    workers: {}
    spare: {}
    small:
      nodePool: {limits: {cpu: "2"}, template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [t3.large, t3.xlarge]}]}}}
    tainted: {nodePool: {template: {spec: {taints: [{key: team, value: a, effect: NoSchedule}]}}}}
    dry:
      nodePool: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [c5.large]}]}}}
      nodeClass: {tags: {lab.example.com/fleet-error: InsufficientInstanceCapacity}}
    capped:
      nodePool: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [r5.large]}]}}}
      nodeClass: {tags: {lab.example.com/fleet-error: VcpuLimitExceeded}}
`

const farVolume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: far}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1f]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: far, namespace: default, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], volumeName: far, resources: {requests: {storage: 1Gi}}}
`

// wait makes a pod that only a new node of the pool can take.
func (c *clinic) wait(name, pool string, edits ...func(*corev1.Pod)) {
	c.t.Helper()
	c.PendingPod(name, append(edits, func(pod *corev1.Pod) {
		if pod.Spec.NodeSelector == nil {
			pod.Spec.NodeSelector = map[string]string{}
		}
		pod.Spec.NodeSelector[karpv1.NodePoolLabelKey] = pool
	})...)
	c.t.Cleanup(func() { c.kubectl("delete", "pod", name, "--force", "--ignore-not-found") })
}

// expectCause waits for a finding on a pod, since Karpenter answers in its own time.
func (c *clinic) expectCause(pod string, code check.Code, words ...string) (found check.Finding) {
	c.t.Helper()
	lab.Eventually(c.t, "doctor to name the cause for "+pod, func() error {
		report := c.examine()
		i := slices.IndexFunc(report.Findings, func(f check.Finding) bool { return f.Object.Name == pod && f.Code == code })
		if i < 0 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.Join(report.Findings[i].Evidence, " "), word) }) {
			return fmt.Errorf("want %s with %q:\n%s", code, words, textOf(report))
		}
		found = report.Findings[i]
		return nil
	})
	return found
}

// expectNode sees that a fix has worked: an instance is on its way. It then takes the pod and the instance away.
func (c *clinic) expectNode(pod, pool string) {
	c.t.Helper()
	c.expectCause(pod, "nodes-not-joining", "has not joined")
	c.kubectl("delete", "pod", pod, "--force")
	c.kubectl("delete", "nodeclaims", "--selector", karpv1.NodePoolLabelKey+"="+pool)
}

func (c *clinic) status(exitCode int) status.Report {
	c.t.Helper()
	result := c.CLI("status", "-o", "json", "--exit-code", "--timeout=2m").Run()
	var report status.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.ExitCode != exitCode {
		c.t.Fatalf("want JSON and the exit status %d:\n%s", exitCode, c.CLI("status", "--exit-code").Run())
	}
	return report
}

func TestPodsThatWait(t *testing.T) {
	t.Parallel()
	c := newClinic(t, lab.Kops137, func(l *lab.Lab) string {
		return strings.Replace(l.StandaloneSpec(), "spec:\n", "spec:\n  addons:\n  - manifest: "+l.ConfigBase()+"/addons/kops-karpenter/channel.yaml\n", 1)
	})
	c.ApplyBootstrap()
	c.update("  interruption: {enabled: true}\n")
	c.ApplyChannel(c.ChannelURL())
	c.NewControlPlane().RollOut()

	c.fault("no pool", func(c *clinic) {
		c.wait("first", "workers")
		c.expectCause("first", "no-pool")
		c.update(poolsConfig)
		c.status(2)
		c.ApplyChannel(c.ChannelURL())
		c.kubectl("wait", "--for=condition=Ready", "--timeout=5m", "ec2nodeclasses,nodepools", "--all")
		c.status(0)
		c.expectNode("first", "workers")
	})
	c.fault("a healthy, busy cluster", healthyAndBusy)
	c.fault("a limit", func(c *clinic) {
		c.wait("limited", "small", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("3") })
		c.expectCause("limited", "pool-at-limit", "cpu 0 of 2")
		stored := c.CLI("status", "--config").MustRun().Stdout
		c.CLI("update", "--yes", "-f", c.WriteFile("config.yaml", strings.Replace(stored, `cpu: "2"`, `cpu: "8"`, 1))).MustRun()
		c.ApplyChannel(c.ChannelURL())
		c.expectNode("limited", "small")
	})
	c.fault("a taint", func(c *clinic) {
		c.wait("intolerant", "tainted")
		fix := c.expectCause("intolerant", "no-pool-matches", "does not tolerate the taint team=a:NoSchedule").Fixes[0].Text
		c.kubectl("patch", "pod", "intolerant", "--type=json", "-p", `[{"op":"add","path":"/spec/tolerations/-","value":`+strings.Trim(fix[strings.Index(fix, "["):], "[]")+`}]`)
		c.expectNode("intolerant", "tainted")
	})
	c.fault("a pool is missing", func(c *clinic) {
		c.kubectl("delete", "nodepool", "spare")
		c.wait("orphan", "spare")
		c.follow(c.expectCause("orphan", "no-pool", "NodePool spare should exist"))
		c.ApplyChannel(c.ChannelURL())
		c.expectNode("orphan", "spare")
	})
	c.fault("what no pool can give", noPoolCanGive)
	for pool, code := range map[string]check.Code{"dry": "no-capacity", "capped": "quota-exceeded"} {
		c.fault(string(code), func(c *clinic) {
			c.wait("for-"+pool, pool)
			c.expectCause("for-"+pool, code, "The lab refuses this launch")
		})
	}
}

// healthyAndBusy has a node at work, one that is starting, a pod that waits for that, and a pod that waits for something else.
func healthyAndBusy(c *clinic) {
	c.launchBusy()
	c.kubectl("run", "gated", "--image=pause", `--overrides={"spec":{"schedulingGates":[{"name":"example.com/wait"}]}}`)
	c.wait("next", "spare")
	c.expectCause("next", "nodes-not-joining", "has not joined")

	result := c.CLI("doctor", "--timeout=2m").MustRun()
	for _, want := range []string{"No problems found", "a scheduling gate holds it", "nodes-not-joining"} {
		if !strings.Contains(result.Stdout, want) {
			c.t.Errorf("want %q:\n%s", want, result)
		}
	}
	if result := c.CLI("doctor", "pod", "next", "--timeout=2m").MustRun(); !strings.Contains(result.Stdout, "on its way") {
		c.t.Errorf("doctor pod:\n%s", result)
	}
	var nodes status.Nodes
	for _, pool := range c.status(0).Pools {
		nodes.Total, nodes.Ready = nodes.Total+pool.Nodes.Total, nodes.Ready+pool.Nodes.Ready
	}
	if nodes.Total != 2 || nodes.Ready != 1 {
		c.t.Errorf("status counts %+v", nodes)
	}
	c.t.Log(c.CLI("status", "--timeout=2m").MustRun().Stdout)
	c.expectNode("next", "spare")
}

func noPoolCanGive(c *clinic) {
	c.Apply(farVolume)
	c.wait("huge", "workers", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("500") })
	c.wait("selector", "workers", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"disk": "fast"} })
	c.wait("affinity", "workers", func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: "In", Values: []string{"m5.large"}}}}},
		}}}
	})
	c.wait("volume", "workers", func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "far"}}}}
	})
	c.expectCause("huge", "pod-too-large", "cpu 500")
	c.expectCause("selector", "no-pool-matches", "NodePool workers: the pod needs disk In [fast], and the pool sets no such label")
	c.expectCause("affinity", "no-pool-matches", "NodePool workers: the pod needs node.kubernetes.io/instance-type In [m5.large]")
	c.expectCause("volume", "volume-zone", "us-east-1f")

	// doctor has worked those out by itself. Karpenter must agree.
	for _, pod := range []string{"selector", "affinity", "volume"} {
		lab.Eventually(c.t, "Karpenter to refuse the pod "+pod, func() error {
			if result := c.CLI("doctor", "pod", pod, "--timeout=2m").Run(); result.ExitCode != 2 || !strings.Contains(strings.Join(strings.Fields(result.Stdout), " "), "Failed to schedule pod") {
				return fmt.Errorf("%s", result)
			}
			return nil
		})
	}
}
