package impact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// A verdict says why a node drifts, or why it may. The zero verdict says that it does not.
type verdict struct {
	reason string
	may    bool
	// rehashed says that it is in doubt only because of a new hash version.
	rehashed bool
}

// A driftCheck is one of those that Karpenter makes of each NodeClaim, as it will come out after the change.
type driftCheck func(*disruption.Machine) verdict

// judgeNodes gives each node of the pool its fate.
func (p *pool) judgeNodes(cluster *disruption.Cluster, instances state.Part[map[string]state.Instance], change Change) {
	if len(p.nodes) == 0 {
		return
	}
	checks := append(p.driftChecks(instances), always(verdict{reason: change.Doubts[p.name], may: true}))
	for _, n := range p.nodes {
		v, drifted := judge(checks, n.Machine), n.Is(karpv1.ConditionTypeDrifted)
		switch {
		case p.after == nil:
			n.fate, n.reason = Deleted, "the NodePool is removed"
		case len(n.Workload) == 0 && n.Initialized() && cluster.KnowsPods && p.startsRemovingEmptyNodes(cluster):
			n.fate, n.reason = Deleted, "the pool no longer keeps empty nodes"
		case v.reason == "" && drifted:
			n.fate, n.reason = Restored, "the change undoes the drift"
		case v.reason == "":
		case drifted && p.lifts(cluster, karpv1.DisruptionReasonDrifted):
			n.fate, n.reason = Released, "the change lifts the budget that holds drifted nodes"
		case drifted && !change.ongoing:
			n.fate, n.reason = StillDrifted, v.reason
		case v.rehashed && change.Restarts:
			n.fate, n.reason = Replaced, v.reason
			n.restartWith, _ = drift.Hash(kube.NodeClass, kube.SpecOf(p.after.class)) // the check has hashed it
		case v.rehashed:
			n.fate, n.reason = MayBeReplaced, v.reason+", but the new Karpenter may take the old nodes for new ones, which `apply` would prevent"
		case v.may:
			n.fate, n.reason = MayBeReplaced, v.reason
		default:
			n.fate, n.reason = Replaced, v.reason
		}
	}
}

// judge returns a verdict with every reason that is sure, or else the first that is in doubt.
// One reason would not do: it could be a better default that only comes along with the user's edit.
func judge(checks []driftCheck, m *disruption.Machine) (doubt verdict) {
	var reasons []string
	var sure bool
	for _, check := range checks {
		v := check(m)
		if v.reason != "" && (!v.may || v.rehashed) {
			reasons, sure = append(reasons, v.reason), sure || !v.may
		}
		if doubt.reason == "" {
			doubt = v
		}
	}
	if sure {
		return verdict{reason: strings.Join(reasons, ", and ")}
	}
	return doubt
}

// driftChecks returns Karpenter's checks for the pool's next version, in Karpenter's order.
func (p *pool) driftChecks(instances state.Part[map[string]state.Instance]) []driftCheck {
	switch {
	case p.after == nil:
		return nil
	case p.unreadable != nil:
		return []driftCheck{always(unreadable(p.unreadable))}
	}
	checks := []driftCheck{poolHashCheck(p.before.object, p.after.object), requirementsCheck(p.after.NodePool), otherDrift}
	if before, after := p.before.class, p.after.class; before != nil && after != nil {
		checks = append(checks, classHashCheck(before, after, p.controller), always(p.controller.verdict), reservationCheck(before, after))
		checks = append(checks, selectionChecks(p.after.selected, cloud.ChangedTerms(before, after), instances)...)
	}
	return checks
}

func always(v verdict) driftCheck { return func(*disruption.Machine) verdict { return v } }

func unreadable(err error) verdict {
	return verdict{reason: fmt.Sprintf("this release cannot read the new spec (%v)", err), may: true}
}

// driftedFor reports whether Karpenter has marked a node as drifted for one of some reasons.
func driftedFor(m *disruption.Machine, reasons ...string) bool {
	return m.Is(karpv1.ConditionTypeDrifted) && slices.Contains(reasons, m.Condition(karpv1.ConditionTypeDrifted).Reason)
}

// otherDrift keeps a node drifted whose reason is not one that the other checks judge anew.
func otherDrift(m *disruption.Machine) verdict {
	judged := driftedFor(m, "NodePoolDrifted", "RequirementsDrifted", "NodeClassDrift", imageDrift, subnetDrift, securityGroupDrift)
	if m.Is(karpv1.ConditionTypeDrifted) && !judged {
		return verdict{reason: "Karpenter reports " + m.Condition(karpv1.ConditionTypeDrifted).Reason}
	}
	return verdict{}
}

// requirementsCheck holds a node's labels against the pool's requirements, so that narrowing them drifts only the nodes outside.
func requirementsCheck(next *karpv1.NodePool) driftCheck {
	required := scheduling.NewNodeSelectorRequirementsWithMinValues(next.Spec.Template.Spec.Requirements...)
	keys := slices.Sorted(maps.Keys(required))
	return func(m *disruption.Machine) verdict {
		has := scheduling.NewLabelRequirements(m.Claim.Labels)
		if !m.Is(karpv1.ConditionTypeLaunched) || has.IsCompatible(required) {
			return verdict{} // until the launch, the claim lacks the labels of an instance
		}
		key := keys[slices.IndexFunc(keys, func(key string) bool { return !has.IsCompatible(scheduling.NewRequirements(required[key])) })]
		if value, set := m.Claim.Labels[key]; set {
			return verdict{reason: fmt.Sprintf("the NodePool no longer allows %s=%s", key, value)}
		}
		return verdict{reason: "the NodePool requires the label " + key}
	}
}
