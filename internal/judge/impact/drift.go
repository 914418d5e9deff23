package impact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A verdict says why a node drifts, or why it may. The zero verdict says that it does not.
type verdict struct {
	reason string
	may    bool
	// rehashed says that it is in doubt only because of a new hash version.
	rehashed bool
}

// judgeNodes gives each node of the pool its fate.
func (p *pool) judgeNodes(s *state.State, cluster *disruption.Cluster, change Change) {
	if len(p.nodes) == 0 {
		return
	}
	checks := p.driftChecks(s, change)
	for _, n := range p.nodes {
		v, drifted := combine(checks(n.Machine)), n.Is(karpv1.ConditionTypeDrifted)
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

// combine returns a verdict with every reason that is sure, or else the first that is in doubt.
// One reason would not do: it could be a better default that only comes along with the user's edit.
func combine(verdicts []verdict) verdict {
	if !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.reason != "" && !v.may }) {
		return lists.First(verdicts, func(v verdict) bool { return v.reason != "" })
	}
	reasons := lists.Filter(verdicts, func(v verdict) bool { return v.reason != "" && (!v.may || v.rehashed) })
	return verdict{reason: strings.Join(lists.Map(reasons, func(v verdict) string { return v.reason }), ", and ")}
}

// driftChecks returns a function that makes Karpenter's checks of a NodeClaim, in Karpenter's order, as they will come out after the change.
func (p *pool) driftChecks(s *state.State, change Change) func(*disruption.Machine) []verdict {
	before, after := p.before, cmp.Or(p.after, p.before)
	poolHash, classHash := hashChangeOf(before.object, after.object), hashChangeOf(before.class, after.class)
	ofController, doubt := controllerDrift(s, change), verdict{reason: change.Doubts[p.name], may: true}
	return func(m *disruption.Machine) []verdict {
		if p.unreadable != nil {
			return []verdict{unreadable(p.unreadable)}
		}
		verdicts := []verdict{poolHashDrift(poolHash, m), requirementsDrift(after, m), otherDrift(m)}
		if before.class != nil && after.class != nil {
			verdicts = append(verdicts, classHashDrift(classHash, change.rehashes(before.class), m), ofController, reservationDrift(before, after, m))
			verdicts = append(verdicts, selectionDrift(before, after, m, s.Instances)...)
		}
		return append(verdicts, doubt)
	}
}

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

// requirementsDrift holds a node's labels against the pool's requirements, so that narrowing them drifts only the nodes outside.
func requirementsDrift(next *version, m *disruption.Machine) verdict {
	required := scheduling.NewNodeSelectorRequirementsWithMinValues(next.Spec.Template.Spec.Requirements...)
	has := scheduling.NewLabelRequirements(m.Claim.Labels)
	key, unmet := lists.Find(kube.SortedKeys(required), func(key string) bool { return !has.IsCompatible(scheduling.NewRequirements(required[key])) })
	switch value, set := m.Claim.Labels[key]; {
	case !unmet || !m.Is(karpv1.ConditionTypeLaunched): // until the launch, the claim lacks the labels of an instance
		return verdict{}
	case set:
		return verdict{reason: fmt.Sprintf("the NodePool no longer allows %s=%s", key, value)}
	}
	return verdict{reason: "the NodePool requires the label " + key}
}
