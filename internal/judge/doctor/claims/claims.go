// Package claims checks that each NodeClaim, its instance and its Node agree.
package claims

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Check finds the NodeClaims that have no working instance or Node.
func Check(p *check.Pass, s *state.State) error {
	if err := errors.Join(s.Claims.Err, s.Nodes.Err); err != nil {
		return err
	}
	errs := []error{s.Instances.Err}
	for _, m := range disruption.NewCluster(s, p.Now).Machines {
		f, err := Fault(p, s, m)
		if f != nil {
			p.ReportAfter(p.MinAge, *f)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

var errUnknownInstances = errors.New("AWS: EC2 does not know the instances of nodes that are Ready; are these the credentials of the cluster's account?")

// Fault returns what is wrong between a claim, its instance and its Node, however young.
func Fault(p *check.Pass, s *state.State, m *disruption.Machine) (*check.Finding, error) {
	if m.Claim == nil || !m.Deleted().IsZero() {
		return nil, nil
	}
	if id := m.InstanceID(); id != "" && s.Instances.Err == nil {
		status := s.Instances.Value[id].State
		if ready, _ := m.Ready(); ready && status == "" {
			return nil, errUnknownInstances
		}
		if status != "pending" && status != "running" {
			return deadInstance(p, s, m), nil
		}
	}
	switch {
	case !m.Is(karpv1.ConditionTypeRegistered):
		return unregistered(p, s, m), nil
	case m.Node == nil:
		return missingNode(p, s, m), nil
	}
	return nil, nil
}

func deadInstance(p *check.Pass, s *state.State, m *disruption.Machine) *check.Finding {
	claim, instance := check.ObjectOf("NodeClaim", m.Claim), s.Instances.Value[m.InstanceID()]
	f := &check.Finding{Code: "instance-terminated", Object: claim, Since: instance.Changed}
	said := fmt.Sprintf("Instance %s is %s", m.InstanceID(), cmp.Or(instance.State, "no longer known to EC2"))
	if instance.Changed.IsZero() {
		_, changed := m.Ready()
		f.Since = disruption.Latest(m.Claim.CreationTimestamp.Time, changed)
	} else {
		said += fmt.Sprintf(", since %s (%s ago)", display.Time(instance.Changed), p.Age(instance.Changed))
	}
	if instance.Reason != "" {
		said += ". EC2's reason: " + instance.Reason
	}
	f.Evidence = []string{said + ".", NodeState(p, m), waitingPods(s, m)}

	if instance.State == "stopped" || instance.State == "stopping" {
		f.Code, f.Summary = "instance-stopped", claim.String()+" has outlived its instance, which is stopped"
		f.Evidence = append(f.Evidence, whyUnheard(s))
		f.Fixes = []check.Fix{p.KubectlOn("Delete the claim. Karpenter then terminates the instance, and starts another if pods need one:", "delete", claim)}
		return f
	}
	f.Summary = claim.String() + " has outlived its instance, which is terminated"
	f.Evidence = append(f.Evidence, "A working Karpenter removes such a claim within two minutes, once its Node is not Ready.", p.ControllerTrouble())
	f.Fixes = []check.Fix{p.KubectlOn("Delete the claim:", "delete", claim), p.ReadLog()}
	return f
}

func whyUnheard(s *state.State) string {
	const why = "Karpenter learns of a stop only from its interruption queue"
	if controller := s.Controller.Value; controller != nil && controller.Queue.Err == nil && controller.Queue.Value == "" {
		return why + ", and it has none, so the claim will stay."
	}
	return why + ", and this one did not get through."
}

// NodeState says whether a claim's Node is there and Ready.
func NodeState(p *check.Pass, m *disruption.Machine) string {
	switch ready, since := m.Ready(); {
	case m.Node == nil && m.Claim.Status.NodeName != "":
		return fmt.Sprintf("Its Node, %s, is gone.", m.Claim.Status.NodeName)
	case m.Node == nil:
		return "It has no Node."
	case ready:
		return fmt.Sprintf("Its Node, %s, says Ready.", m.Node.Name)
	case since.IsZero():
		return fmt.Sprintf("Its Node, %s, is not Ready.", m.Node.Name)
	default:
		return fmt.Sprintf("Its Node, %s, has not been Ready for %s.", m.Node.Name, p.Age(since))
	}
}

func waitingPods(s *state.State, m *disruption.Machine) string {
	if m.Node != nil {
		return ""
	}
	text := "Karpenter still counts the claim as room for pods, and starts no node for those that would fit on it."
	if n := s.Pods.Value.Unschedulable; n > 0 {
		text += fmt.Sprintf(" The cluster has %s waiting for a node.", display.Count(n, "pod"))
	}
	return text
}

func missingNode(p *check.Pass, s *state.State, m *disruption.Machine) *check.Finding {
	claim := check.ObjectOf("NodeClaim", m.Claim)
	return &check.Finding{
		Code: "node-gone", Object: claim, Summary: claim.String() + " has lost its Node",
		// Nothing records when the Node went, only that it was there at these times.
		Since:    disruption.Latest(m.Became(karpv1.ConditionTypeRegistered), m.Claim.Status.LastPodEventTime.Time),
		Evidence: []string{NodeState(p, m), InstanceState(s, m), waitingPods(s, m)},
		Fixes:    []check.Fix{p.KubectlOn("Delete the claim. Karpenter then terminates the instance:", "delete", claim)},
	}
}

// InstanceState says what EC2 reports of a machine's instance, or returns "".
func InstanceState(s *state.State, m *disruption.Machine) string {
	if instance, ok := s.Instances.Value[m.InstanceID()]; ok {
		return fmt.Sprintf("Instance %s is %s.", instance.ID, instance.State)
	}
	return ""
}

func unregistered(p *check.Pass, s *state.State, m *disruption.Machine) *check.Finding {
	claim, created := check.ObjectOf("NodeClaim", m.Claim), m.Claim.CreationTimestamp.Time
	f := &check.Finding{Code: "never-registered", Object: claim, Since: created}
	stage := karpv1.ConditionTypeRegistered
	if m.InstanceID() == "" {
		stage = karpv1.ConditionTypeLaunched
		f.Summary = fmt.Sprintf("%s has had no instance for %s", claim, p.Age(created))
		f.Evidence = []string{"While any claim waits for an instance, Karpenter neither adds nor consolidates nodes."}
		f.Fixes = []check.Fix{p.ReadLog()}
	} else {
		f.Summary = fmt.Sprintf("%s has not joined the cluster after %s", claim, p.Age(created))
		f.Evidence = []string{InstanceState(s, m), NodeState(p, m), StaleClass(s, m)}
		f.Fixes = []check.Fix{p.AWS("Read what the instance printed as it booted, or its journal for kops-configuration and kubelet:",
			"ec2", "get-console-output", "--latest", "--output", "text", "--instance-id", m.InstanceID())}
	}
	if condition := m.Condition(stage); condition.Reason != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s is %s (%s).", stage, condition.Status, check.Quoted(condition)))
	}
	if p.Lasted(created, 20*time.Minute) {
		f.Evidence = append(f.Evidence, "A working Karpenter gives up on such a claim within 15 minutes.", p.ControllerTrouble())
	}
	return f
}

// UnclaimedInstances finds the instances of the cluster's pools that have no NodeClaim.
func UnclaimedInstances(p *check.Pass, s *state.State) error {
	if err := errors.Join(s.Claims.Err, s.Instances.Err); err != nil {
		return err
	}
	claimed, launching, nodes := map[string]bool{}, map[string]bool{}, map[string]*disruption.Machine{}
	for _, m := range disruption.NewCluster(s, p.Now).Machines {
		switch id := m.InstanceID(); {
		case m.Claim == nil:
			nodes[id] = m
		case id == "":
			launching[m.Claim.Name] = true
		default:
			claimed[id] = true
		}
	}
	for id, instance := range s.Instances.Value {
		gone := instance.State == "terminated" || instance.State == "shutting-down"
		if gone || claimed[id] || launching[instance.Claim] {
			continue
		}
		f := check.Finding{
			Code: "instance-unclaimed", Object: check.Object{Kind: "Instance", Name: id}, Since: instance.Launched,
			Summary: fmt.Sprintf("Instance %s of pool %s has no NodeClaim", id, instance.Pool),
			Evidence: []string{
				fmt.Sprintf("It is %s, and was launched %s ago.", instance.State, p.Age(instance.Launched)),
				"A working Karpenter terminates such an instance within two minutes, if it has Karpenter's tags.", p.ControllerTrouble(),
			},
		}
		if m := nodes[id]; m != nil {
			f.Evidence = append(f.Evidence, NodeState(p, m))
			f.Fixes = []check.Fix{p.Kubectl("Move its pods first:", "drain", m.Node.Name, "--ignore-daemonsets")}
		}
		f.Fixes = append(f.Fixes, p.AWS("If nothing needs it, terminate it:", "ec2", "terminate-instances", "--instance-ids", id))
		p.ReportAfter(p.MinAge, f)
	}
	return nil
}

// StaleClass is evidence for a claim that does not join.
func StaleClass(s *state.State, m *disruption.Machine) string {
	if class := m.Claim.Spec.NodeClassRef; class != nil && slices.Contains(s.StaleLive.Value.In(userdata.CannotBoot), class.Name) {
		return "The user data of its class, " + class.Name + ", is stale, and no node can boot from it."
	}
	return ""
}

// OtherAutoscalers finds a cluster-autoscaler that runs beside Karpenter's pools.
func OtherAutoscalers(p *check.Pass, s *state.State) error {
	if s.Pools.Err != nil || len(s.Pools.Value) == 0 {
		return check.OrNotApplicable(s.Pools.Err)
	}
	for _, id := range s.Neighbors.Value.Autoscalers {
		namespace, name, _ := strings.Cut(id, "/")
		object := check.Object{Kind: "Deployment", Namespace: namespace, Name: name}
		p.Report(check.Finding{
			Code: "autoscaler-running", Object: object, Summary: "cluster-autoscaler runs beside Karpenter",
			Evidence: []string{
				fmt.Sprintf("%s has replicas.", object),
				"Neither knows of the nodes that the other is launching, so a pending pod that fits both gets a node from each.",
			},
			Fixes: []check.Fix{
				p.KubectlOn("Set spec.clusterAutoscaler.enabled to false, and run `"+p.Commands.Ours("apply")+"`. Then remove it, since kops leaves it running:", "delete", object),
				{Text: "If it scales groups for other pods on purpose, pass --ignore autoscaler-running."},
			},
		})
	}
	return s.Neighbors.Err
}
