package nodes

import (
	"cmp"
	"errors"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/claims"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Find returns the machine that has a name, as a Node, a NodeClaim or an instance, or nil.
func Find(cluster *disruption.Cluster, name string) *disruption.Machine {
	return cmp.Or(cluster.Named[name], lists.First(cluster.Machines, func(m *disruption.Machine) bool {
		return name != "" && (m.InstanceID() == name || m.Claim != nil && m.Claim.Status.NodeName == name)
	}))
}

// Explain describes one machine, and reports all that holds it, however young and whether or not it is due to go.
func Explain(p *check.Pass, s *state.State, cluster *disruption.Cluster, m *disruption.Machine) error {
	if err := errors.Join(s.Claims.Err, s.Nodes.Err, s.Pods.Err, s.Pools.Err); err != nil {
		return err
	}
	e := &check.Explanation{Object: check.MachineObject(m), Details: details(p, s, m)}
	p.Explanation = e
	fault, err := claims.Fault(p, s, m)
	motives := motivesOf(p, cluster, m)
	errs := []error{err, s.Instances.Err, s.PDBs.Err, s.DisruptionBlockers.Err}
	switch {
	case fault != nil:
		e.Summary = check.MachineObject(m).String() + check.OfPool(m) + " is not a working node."
		p.Report(*fault)
		return errors.Join(errs...)
	case len(motives) > 0:
		e.Summary = situation(p, m, motives[0]) + "."
	case m.Claim == nil:
		e.Summary = check.MachineObject(m).String() + " has no NodeClaim, so Karpenter will never remove it."
		return nil
	case m.Static():
		e.Summary = fmt.Sprintf("%s%s stays because its pool is static: it keeps %s, used or not.",
			check.MachineObject(m), check.OfPool(m), display.Count(int(*m.Pool.Spec.Replicas), "node"))
		return errors.Join(errs...)
	default:
		e.Summary = check.MachineObject(m).String() + check.OfPool(m) + " is in use: it is not empty, expired, drifted or being deleted."
		motives = []motive{{state: stateInUse, since: m.Claim.CreationTimestamp.Time, method: karpv1.DisruptionReasonUnderutilized}}
	}
	blockers, err := blockersOf(p, s, cluster, m, motives)
	for _, b := range withoutPodHolds(blockers, reportKilled(p, cluster, m)) {
		if f := held(p, m, motives, b); b.code == unexplained {
			p.ReportAfter(p.MinAge, f)
		} else {
			p.Report(f)
		}
	}
	if len(p.Findings) == 0 && s.PDBs.Err == nil {
		if motives[0].method == karpv1.DisruptionReasonUnderutilized {
			e.Summary += " Nothing forbids its removal, which comes once its pods fit elsewhere for less."
		} else {
			e.Summary += " Nothing forbids its removal."
		}
	}
	return errors.Join(append(errs, err)...)
}

func details(p *check.Pass, s *state.State, m *disruption.Machine) []string {
	var lines []string
	if m.Claim != nil {
		made := fmt.Sprintf("NodeClaim %s was made %s ago", m.Claim.Name, p.Age(m.Claim.CreationTimestamp.Time))
		if expiry := expiryOf(m); !expiry.IsZero() {
			made += ", to expire on " + display.Time(expiry)
		} else {
			made += ", and never expires"
		}
		lines = append(lines, made+".", claims.NodeState(p, m))
		if verdict := s.DisruptionBlockers.Value[m.Claim.Name]; verdict != "" {
			lines = append(lines, "Karpenter's last word on it: "+verdict)
		}
	}
	return lists.Without(append(lines, claims.InstanceState(s, m), podCensus(m), p.ControllerTrouble()), []string{""})
}
