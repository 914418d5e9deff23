package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
)

func (c *checker) claims() error {
	if err := errors.Join(c.Claims.Err, c.Nodes.Err); err != nil {
		return err
	}
	errs := []error{c.Instances.Err}
	for _, m := range c.machines {
		f, err := c.claimFault(m)
		if f != nil {
			c.addAfter(c.MinAge, *f)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

var errUnknownInstances = errors.New("AWS: EC2 does not know the instances of nodes that are Ready; are these the credentials of the cluster's account?")

// claimFault returns what is wrong between a claim, its instance and its Node, however young.
func (c *checker) claimFault(m *machine) (*Finding, error) {
	if m.claim == nil || !m.deleted().IsZero() {
		return nil, nil
	}
	if id := m.instanceID(); id != "" && c.Instances.Err == nil {
		state := c.Instances.Value[id].State
		if ready, _ := m.ready(); ready && state == "" {
			return nil, errUnknownInstances
		}
		if state != "pending" && state != "running" {
			return c.deadInstance(m), nil
		}
	}
	switch {
	case !m.is(karpv1.ConditionTypeRegistered):
		return c.unregistered(m), nil
	case m.node == nil:
		return c.missingNode(m), nil
	}
	return nil, nil
}

func (c *checker) deadInstance(m *machine) *Finding {
	claim, instance := objectOf("NodeClaim", m.claim), c.Instances.Value[m.instanceID()]
	f := &Finding{Code: instanceTerminated, Object: claim, Since: instance.Changed}
	state := fmt.Sprintf("Instance %s is %s", m.instanceID(), cmp.Or(instance.State, "no longer known to EC2"))
	if instance.Changed.IsZero() {
		_, changed := m.ready()
		f.Since = latest(m.claim.CreationTimestamp.Time, changed)
	} else {
		state += fmt.Sprintf(", since %s (%s ago)", stamp(instance.Changed), c.age(instance.Changed))
	}
	if instance.Reason != "" {
		state += ". EC2's reason: " + instance.Reason
	}
	f.Evidence = []string{state + ".", c.nodeState(m), c.waitingPods(m)}

	if instance.State == "stopped" || instance.State == "stopping" {
		f.Code, f.Summary = instanceStopped, claim.String()+" has outlived its instance, which is stopped"
		f.Evidence = append(f.Evidence, c.whyUnheard())
		f.Fixes = []Fix{{"Delete the claim. Karpenter then terminates the instance, and starts another if pods need one:", c.kubectlOn("delete", claim)}}
		return f
	}
	f.Summary = claim.String() + " has outlived its instance, which is terminated"
	f.Evidence = append(f.Evidence, "A working Karpenter removes such a claim within two minutes, once its Node is not Ready.", c.controllerTrouble())
	f.Fixes = []Fix{{"Delete the claim:", c.kubectlOn("delete", claim)}, c.readLog()}
	return f
}

func (c *checker) whyUnheard() string {
	const why = "Karpenter learns of a stop only from its interruption queue"
	if controller := c.Controller.Value; controller != nil && controller.Queue.Err == nil && controller.Queue.Value == "" {
		return why + ", and it has none, so the claim will stay."
	}
	return why + ", and this one did not get through."
}

func (c *checker) nodeState(m *machine) string {
	switch ready, since := m.ready(); {
	case m.node == nil && m.claim.Status.NodeName != "":
		return fmt.Sprintf("Its Node, %s, is gone.", m.claim.Status.NodeName)
	case m.node == nil:
		return "It has no Node."
	case ready:
		return fmt.Sprintf("Its Node, %s, says Ready.", m.node.Name)
	case since.IsZero():
		return fmt.Sprintf("Its Node, %s, is not Ready.", m.node.Name)
	default:
		return fmt.Sprintf("Its Node, %s, has not been Ready for %s.", m.node.Name, c.age(since))
	}
}

func (c *checker) waitingPods(m *machine) string {
	if m.node != nil {
		return ""
	}
	text := "Karpenter still counts the claim as room for pods, and starts no node for those that would fit on it."
	if n := c.Pods.Value.Unschedulable; n > 0 {
		text += fmt.Sprintf(" The cluster has %s waiting for a node.", display.Count(n, "pod"))
	}
	return text
}

func (c *checker) missingNode(m *machine) *Finding {
	claim := objectOf("NodeClaim", m.claim)
	return &Finding{
		Code: nodeGone, Object: claim, Summary: claim.String() + " has lost its Node",
		// Nothing records when the Node went, only that it was there at these times.
		Since:    latest(m.became(karpv1.ConditionTypeRegistered), m.claim.Status.LastPodEventTime.Time),
		Evidence: []string{c.nodeState(m), c.instanceState(m), c.waitingPods(m)},
		Fixes:    []Fix{{"Delete the claim. Karpenter then terminates the instance:", c.kubectlOn("delete", claim)}},
	}
}

func (c *checker) instanceState(m *machine) string {
	if instance, ok := c.Instances.Value[m.instanceID()]; ok {
		return fmt.Sprintf("Instance %s is %s.", instance.ID, instance.State)
	}
	return ""
}

func (c *checker) unregistered(m *machine) *Finding {
	claim, created := objectOf("NodeClaim", m.claim), m.claim.CreationTimestamp.Time
	f := &Finding{Code: neverRegistered, Object: claim, Since: created}
	stage := karpv1.ConditionTypeRegistered
	if m.instanceID() == "" {
		stage = karpv1.ConditionTypeLaunched
		f.Summary = fmt.Sprintf("%s has had no instance for %s", claim, c.age(created))
		f.Evidence = []string{"While any claim waits for an instance, Karpenter neither adds nor consolidates nodes."}
		f.Fixes = []Fix{c.readLog()}
	} else {
		f.Summary = fmt.Sprintf("%s has not joined the cluster after %s", claim, c.age(created))
		f.Evidence = []string{c.instanceState(m), c.nodeState(m), c.staleClass(m)}
		f.Fixes = []Fix{{"Read what the instance printed as it booted, or its journal for kops-configuration and kubelet:",
			c.aws("ec2", "get-console-output", "--latest", "--output", "text", "--instance-id", m.instanceID())}}
	}
	if condition := m.condition(stage); condition.Reason != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s is %s (%s).", stage, condition.Status, quoted(condition)))
	}
	if c.lasted(created, 20*time.Minute) {
		f.Evidence = append(f.Evidence, "A working Karpenter gives up on such a claim within 15 minutes.", c.controllerTrouble())
	}
	return f
}

func (c *checker) unclaimedInstances() error {
	if err := errors.Join(c.Claims.Err, c.Instances.Err); err != nil {
		return err
	}
	claimed, launching, nodes := map[string]bool{}, map[string]bool{}, map[string]*machine{}
	for _, m := range c.machines {
		switch id := m.instanceID(); {
		case m.claim == nil:
			nodes[id] = m
		case id == "":
			launching[m.claim.Name] = true
		default:
			claimed[id] = true
		}
	}
	for id, instance := range c.Instances.Value {
		gone := instance.State == "terminated" || instance.State == "shutting-down"
		if gone || claimed[id] || launching[instance.Claim] {
			continue
		}
		f := Finding{
			Code: instanceUnclaimed, Object: Object{Kind: "Instance", Name: id}, Since: instance.Launched,
			Summary: fmt.Sprintf("Instance %s of pool %s has no NodeClaim", id, instance.Pool),
			Evidence: []string{
				fmt.Sprintf("It is %s, and was launched %s ago.", instance.State, c.age(instance.Launched)),
				"A working Karpenter terminates such an instance within two minutes, if it has Karpenter's tags.", c.controllerTrouble(),
			},
		}
		if m := nodes[id]; m != nil {
			f.Evidence = append(f.Evidence, c.nodeState(m))
			f.Fixes = []Fix{{"Move its pods first:", c.kubectl("drain", m.node.Name, "--ignore-daemonsets")}}
		}
		f.Fixes = append(f.Fixes, Fix{"If nothing needs it, terminate it:", c.aws("ec2", "terminate-instances", "--instance-ids", id)})
		c.addAfter(c.MinAge, f)
	}
	return nil
}
