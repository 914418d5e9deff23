package impact

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// unscheduled returns how many nodes at a time those of a pool's budgets allow that always apply.
func unscheduled(pool *karpv1.NodePool, reason karpv1.DisruptionReason, usage disruption.Usage) int {
	allowed := math.MaxInt
	for _, budget := range pool.Spec.Disruption.Budgets {
		if budget.Schedule == nil && disruption.Covers(budget, reason) {
			allowed = min(allowed, usage.Allowed(budget))
		}
	}
	return allowed
}

// lifts reports whether the pool's budgets hold back disruptions of one reason, now or always, and no longer do after the change.
func (p *pool) lifts(cluster *disruption.Cluster, reason karpv1.DisruptionReason) bool {
	usage, before, after := cluster.Usage(p.name), p.before.NodePool, p.after.NodePool
	return !usage.HasRoom(before, reason, cluster.Clock) && usage.HasRoom(after, reason, cluster.Clock) ||
		unscheduled(before, reason, usage) == 0 && unscheduled(after, reason, usage) > 0
}

// startsRemovingEmptyNodes reports whether a budget or consolidateAfter keeps the pool's empty nodes only until the change.
func (p *pool) startsRemovingEmptyNodes(cluster *disruption.Cluster) bool {
	const reason = karpv1.DisruptionReasonEmpty
	never := func(v *version) bool {
		return v.Spec.Replicas != nil || v.Spec.Disruption.ConsolidateAfter.Duration == nil
	}
	return !never(p.after) && unscheduled(p.after.NodePool, reason, cluster.Usage(p.name)) > 0 && (never(p.before) || p.lifts(cluster, reason))
}

// pace says how fast the pool's next budgets and limits let Karpenter replace its drifted nodes.
func (p *pool) pace(cluster *disruption.Cluster) string {
	const reason = karpv1.DisruptionReasonDrifted
	usage := cluster.Usage(p.name)
	usage.Nodes = max(usage.Nodes, 1) // nodes that are still starting count once they have
	usual := unscheduled(p.after.NodePool, reason, usage)
	if usual == 0 {
		if budgets := drift.Budgets(p.after.object); len(drift.Resumed(budgets)) < len(budgets) {
			return "none while the pool is paused"
		}
		return "none, since a budget is 0"
	}
	parts := []string{atATime(usual)}
	for _, budget := range p.after.Spec.Disruption.Budgets {
		if allowed := usage.Allowed(budget); budget.Schedule != nil && budget.Duration != nil && disruption.Covers(budget, reason) && allowed < usual {
			window := fmt.Sprintf("%s for %s from each %q (UTC)", atATime(allowed), display.Span(budget.Duration.Duration), *budget.Schedule)
			if active, _ := budget.IsActive(cluster.Clock); active { // the CRD refuses a schedule that cannot be read
				window += ", which is now"
			}
			parts = append(parts, window)
		}
	}
	if len(usage.Spent) > 0 {
		parts = append(parts, "that includes "+display.Series(usage.Spent))
	}
	if full := p.limitsReached(p.after, 0); full != "" && p.after.Spec.Replicas != nil {
		parts = append(parts, "but the pool is at its limit ("+full+"), so no replacement can start until that is raised")
	} else if full != "" {
		parts = append(parts, "but the pool is at its limit ("+full+"), so a node goes only if its pods fit elsewhere")
	}
	return strings.Join(parts, "; ")
}

func atATime(n int) string {
	switch n {
	case 0:
		return "none"
	case math.MaxInt:
		return "any number at a time"
	}
	return display.Count(n, "node") + " at a time"
}

// limitsReached describes the limits of a version that today's use has reached, or with a comparison of 1, passed.
func (p *pool) limitsReached(v *version, comparison int) string {
	var use corev1.ResourceList
	if p.before != nil {
		use = p.before.Status.Resources
	}
	reached := corev1.ResourceList{}
	for name, limit := range v.Spec.Limits {
		// A limit on GPUs that is just reached leaves room for nodes without one. Any limit that is passed stops every launch.
		used := use[name]
		if order := used.Cmp(limit); order > 0 || state.EveryNodeHas(name) && (order >= comparison || limit.IsZero()) {
			reached[name] = limit
		}
	}
	return state.Use(use, reached, " of ")
}
