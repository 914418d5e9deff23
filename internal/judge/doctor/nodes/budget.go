package nodes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
)

// tightestBudget returns, of a pool's budgets that leave no room, the one that will go on longest.
func tightestBudget(p *check.Pass, pool *karpv1.NodePool, reason karpv1.DisruptionReason, u disruption.Usage) (worst blocker, found bool) {
	for i, budget := range pool.Spec.Disruption.Budgets {
		allowed, err := budget.GetAllowedDisruptions(disruption.ClockAt(p.Now), u.Nodes)
		if err == nil && (!disruption.Covers(budget, reason) || allowed > len(u.Spent)) {
			continue
		}
		b := blocker{code: "budget-spent", object: check.ObjectOf("NodePool", pool), cause: "its pool's disruption budget is spent"}
		name := fmt.Sprintf("Budget %d of NodePool %s", i+1, pool.Name)
		b.fixes = []check.Fix{p.ChangePool(pool, "Change the budget", "disruption.budgets")}
		if err != nil {
			b.cause = "its pool has an invalid disruption budget"
			b.evidence = []string{fmt.Sprintf("%s cannot be read (%v), and so Karpenter allows no disruption at all.", name, err)}
			return b, true
		}
		b.evidence = []string{arithmetic(name, budget, allowed, u)}
		if allowed > 0 {
			b.since = slices.SortedFunc(slices.Values(u.Began), time.Time.Compare)[allowed-1]
			b.evidence = append(b.evidence, "It is spent on "+display.Series(u.Spent)+".")
			b.fixes = []check.Fix{p.ChangePool(pool, "Free those nodes, or raise the budget", "disruption.budgets")}
		} else {
			b.cause = "its pool's disruption budget is zero"
		}
		if budget.Schedule != nil {
			addWindow(p, &b, budget)
		}
		if !found || !worst.until.IsZero() && (b.until.IsZero() || b.until.After(worst.until)) {
			worst, found = b, true
		}
	}
	return worst, found
}

func arithmetic(name string, budget karpv1.Budget, allowed int, u disruption.Usage) string {
	limit := display.Count(allowed, "node")
	if strings.HasSuffix(budget.Nodes, "%") {
		limit = fmt.Sprintf("%s of %s, rounded up: %d", budget.Nodes, display.Count(u.Nodes, "node"), allowed)
	}
	if budget.Reasons != nil {
		name += fmt.Sprintf(" (for %s)", strings.Trim(fmt.Sprint(budget.Reasons), "[]"))
	}
	return fmt.Sprintf("%s allows %s. %d allowed - %d already disrupted or not Ready leaves none.", name, limit, allowed, len(u.Spent))
}

// addWindow adds to a blocker the window of its budget, which is active.
func addWindow(p *check.Pass, b *blocker, budget karpv1.Budget) {
	b.code, b.cause = "budget-scheduled", "a scheduled disruption budget is in force"
	starts, err := cron.ParseStandard("TZ=UTC " + *budget.Schedule)
	if err != nil || budget.Duration == nil {
		return // Karpenter has already parsed it, and the CRD wants both fields
	}
	length := budget.Duration.Duration
	b.evidence = append(b.evidence, fmt.Sprintf("It applies for %s from each %q (cron, in UTC).", display.Span(length), *budget.Schedule))

	// Windows may overlap, so follow them both ways. A chain of this many has no end worth naming.
	const mostWindows = 10000
	first := starts.Next(p.Now.Add(-length))
	if first.IsZero() {
		b.evidence = append(b.evidence, "That time never comes, which Karpenter takes for always, so the budget never lifts.")
		return
	}
	last := first
	for range mostWindows {
		earlier := starts.Next(first.Add(-length - time.Second))
		if !earlier.Before(first) {
			break
		}
		first = earlier
	}
	b.since = disruption.Latest(b.since, first)
	for range mostWindows {
		next := starts.Next(last)
		if next.IsZero() || next.After(last.Add(length)) {
			b.until = last.Add(length)
			return
		}
		last = next
	}
	b.evidence = append(b.evidence, "Each window opens before the last one closes, so the budget never lifts.")
}
