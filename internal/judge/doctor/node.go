package doctor

import (
	"errors"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// ExamineNode explains one node, named as a Node, a NodeClaim or an instance.
// It reports all that holds the node, however young, and whether or not the node is due to go.
func ExamineNode(s *state.State, name string, options Options) (*Report, error) {
	c := newChecker(s, options)
	unread := errors.Join(c.Claims.Err, c.Nodes.Err)
	m := c.find(name)
	if m == nil && unread == nil {
		return nil, fmt.Errorf("cluster %s has no Node or NodeClaim named %q, nor one with that instance ID; `%s` lists them",
			s.Cluster, name, c.kubectl("get", "nodes,nodeclaims"))
	}
	c.run(check{"nodes", "nodes", func(c *checker) error {
		if err := errors.Join(unread, c.Pods.Err, c.Pools.Err); err != nil {
			return err
		}
		return c.explain(m)
	}})
	return c.report, nil
}

func (c *checker) find(name string) *machine {
	var byInstance *machine
	for _, m := range c.machines {
		switch {
		case m.object().Name == name, m.claim != nil && m.claim.Name == name:
			return m
		case name != "" && (m.instanceID() == name || m.claim != nil && m.claim.Status.NodeName == name):
			byInstance = m
		}
	}
	return byInstance
}

func (c *checker) explain(m *machine) error {
	e := &Explanation{Object: m.object(), Details: c.details(m)}
	c.report.Node = e
	fault, err := c.claimFault(m)
	motives := c.motives(m)
	errs := []error{err, c.Instances.Err, c.PDBs.Err, c.DisruptionBlockers.Err}
	switch {
	case fault != nil:
		e.Summary = m.object().String() + ofPool(m) + " is not a working node."
		c.add(*fault)
		return errors.Join(errs...)
	case len(motives) > 0:
		e.Summary = c.situation(m, motives[0]) + "."
	case m.claim == nil:
		e.Summary = m.object().String() + " has no NodeClaim, so Karpenter will never remove it."
		return nil
	case c.static(m):
		e.Summary = fmt.Sprintf("%s%s stays because its pool is static: it keeps %s, used or not.",
			m.object(), ofPool(m), display.Count(int(*c.poolByName[m.poolName()].Spec.Replicas), "node"))
		return errors.Join(errs...)
	default:
		e.Summary = m.object().String() + ofPool(m) + " is in use: it is not empty, expired, drifted or being deleted."
		motives = []motive{{state: stateInUse, since: m.claim.CreationTimestamp.Time, method: karpv1.DisruptionReasonUnderutilized}}
	}
	blockers, err := c.blockers(m, motives)
	for _, b := range blockers {
		if f := c.held(m, motives, b); b.code == unexplained {
			c.addAfter(c.MinAge, f)
		} else {
			c.add(f)
		}
	}
	if len(c.found) == 0 && c.PDBs.Err == nil {
		if motives[0].method == karpv1.DisruptionReasonUnderutilized {
			e.Summary += " Nothing forbids its removal, which comes once its pods fit elsewhere for less."
		} else {
			e.Summary += " Nothing forbids its removal."
		}
	}
	return errors.Join(append(errs, err)...)
}

func (c *checker) details(m *machine) []string {
	var lines []string
	if m.claim != nil {
		made := fmt.Sprintf("NodeClaim %s was made %s ago", m.claim.Name, c.age(m.claim.CreationTimestamp.Time))
		if after := m.claim.Spec.ExpireAfter.Duration; after != nil {
			made += ", to expire on " + stamp(m.claim.CreationTimestamp.Add(*after))
		} else {
			made += ", and never expires"
		}
		lines = append(lines, made+".", c.nodeState(m))
		if verdict := c.DisruptionBlockers.Value[m.claim.Name]; verdict != "" {
			lines = append(lines, "Karpenter's last word on it: "+verdict)
		}
	}
	return filter(append(lines, c.instanceState(m), podCensus(m), c.controllerTrouble()), func(line string) bool { return line != "" })
}
