//go:build e2e

package doctor

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func claimFaults(c *clinic, busy machine) {
	c.fault("the Node is gone", func(c *clinic) {
		m := c.clone(busy)
		c.remove("node", m.node)
		c.expect("node-gone " + m.claim)
	})
	c.fault("the instance is terminated", func(c *clinic) {
		m := c.clone(busy)
		c.terminate(m.node)
		c.expect("instance-terminated " + m.claim)
	})
	c.fault("it never registered, and an instance has no claim", func(c *clinic) {
		m := c.clone(busy, condition("Registered", "Unknown", "NodeNotFound"))
		c.remove("node", m.node)
		c.expect("never-registered " + m.claim)
		c.expect("never-registered "+m.claim, "instance-unclaimed "+c.runInstance(busy))
		if report := c.examine("--min-age=1h"); len(report.Findings) > 0 {
			c.t.Errorf("young ones are reported:\n%s", textOf(report))
		}
	})
}

// handEdit is what doctor also finds after setDisruption.
const handEdit = "object-differs workers"

// setDisruption changes the pool for the length of the test.
func (c *clinic) setDisruption(fields string) {
	before := c.kubectl("get", "nodepool", "workers", "-o", "jsonpath={.spec.disruption}")
	set := func(fields string) {
		c.kubectl("patch", "nodepool", "workers", "--type=merge", "-p", `{"spec":{"disruption":`+fields+`}}`)
	}
	set(fields)
	c.t.Cleanup(func() { set(before) })
}

func nodeFaults(c *clinic, busy machine) {
	drifted := condition("Drifted", "True", "NodeClassDrift")
	c.fault("empty: unexplained", func(c *clinic) { c.expect("unexplained " + c.clone(busy).node) })
	for _, setting := range []struct{ code, fields string }{
		{"consolidation-off", `{"consolidateAfter":"Never"}`},
		{"consolidation-delay", `{"consolidateAfter":"48h"}`},
		{"budget-scheduled", `{"budgets":[{"nodes":"0","schedule":"@hourly","duration":"2h"}]}`},
	} {
		c.fault("empty: "+setting.code, func(c *clinic) {
			c.setDisruption(setting.fields)
			c.expect(handEdit, setting.code+" "+c.clone(busy).node)
		})
	}
	c.fault("a pod that is not a DaemonSet's", func(c *clinic) {
		m := c.clone(busy)
		c.addPod(m.node, "debug", "10m")
		c.expect()
		c.setDisruption(`{"consolidationPolicy":"WhenEmpty"}`)
		c.expect(handEdit, "not-empty "+m.node)
	})
	c.fault("a spent budget", func(c *clinic) {
		sick := c.clone(busy, func(_ *karpv1.NodeClaim, node *corev1.Node) {
			node.Status.Conditions[0].Status = corev1.ConditionUnknown
		})
		c.addPod(sick.node, "work", "1500m")
		c.expect("budget-spent " + c.clone(busy, drifted).node)
	})
	c.fault("marks, one after the other", func(c *clinic) {
		m := c.clone(busy, drifted)
		c.kubectl("annotate", "node", m.node, karpv1.DoNotDisruptAnnotationKey+"=true")
		c.follow(c.expect("do-not-disrupt-node " + m.node).Findings[0])
		c.addPod(m.node, "job", "1500m", marked)
		c.follow(c.expect("do-not-disrupt-pod " + m.node).Findings[0])
		c.expect("unexplained " + m.node)
	})
	c.fault("never initialised", func(c *clinic) {
		m := c.clone(busy, condition("Initialized", "Unknown", "StartupTaintsExist"), func(_ *karpv1.NodeClaim, node *corev1.Node) {
			delete(node.Labels, karpv1.NodeInitializedLabelKey)
		})
		c.expect("not-initialized " + m.node)
	})
	c.fault("expired, and draining against a budget", func(c *clinic) {
		m := c.clone(busy, func(claim *karpv1.NodeClaim, _ *corev1.Node) {
			claim.Spec.ExpireAfter = karpv1.NillableDuration{Duration: new(time.Second)}
		})
		c.addPod(m.node, "db", "1500m")
		c.guard("db")
		c.kubectl("delete", "nodeclaim/"+m.claim, "node/"+m.node, "--wait=false")
		c.follow(c.expect("pod-disruption-budget " + m.node).Findings[0])
	})
	c.fault("a finalizer", func(c *clinic) {
		m := c.clone(busy, func(_ *karpv1.NodeClaim, node *corev1.Node) { node.Finalizers = []string{"example.com/backup"} })
		c.kubectl("delete", "nodeclaim/"+m.claim, "node/"+m.node, "--wait=false")
		c.follow(c.expect("finalizer " + m.node).Findings[0])
		c.expect("finalizer " + m.claim) // Karpenter's own, since it is stopped
	})
}
