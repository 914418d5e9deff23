package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
)

// usage is the two numbers that Karpenter holds against a pool's budgets.
type usage struct {
	nodes int
	// spent describes the nodes that count as disrupted, and began has the times since which they do.
	spent []string
	began []time.Time
	// blockers has the outcome for each reason, which is the same for every node of the pool.
	blockers map[karpv1.DisruptionReason][]blocker
}

func (f *nodeIndex) usageOf(pool string) *usage {
	if f.usage[pool] == nil {
		f.usage[pool] = &usage{blockers: map[karpv1.DisruptionReason][]blocker{}}
	}
	return f.usage[pool]
}

// countUsage follows Karpenter's NodePoolStats.
func (f *nodeIndex) countUsage(m *machine) {
	rebooting := m.is(karpv1.ConditionTypeRebooting)
	if m.claim == nil || m.node == nil || !m.initialized() && !rebooting || m.is(karpv1.ConditionTypeInstanceTerminating) {
		return
	}
	u := f.usageOf(m.poolName())
	u.nodes++
	ready, since := m.ready()
	state := "not Ready"
	switch {
	case rebooting:
		state, since = "rebooting", m.disrupted()
	case !m.disrupted().IsZero():
		state, since = "being removed", m.disrupted()
	case ready:
		return
	}
	u.spent = append(u.spent, fmt.Sprintf("%s (%s)", m.node.Name, state))
	u.began = append(u.began, since)
}

func (c *checker) budgetBlockers(pool *karpv1.NodePool, reason karpv1.DisruptionReason) []blocker {
	u := c.usageOf(pool.Name)
	if _, done := u.blockers[reason]; !done {
		u.blockers[reason] = nil
		if b, blocks := c.tightestBudget(pool, reason, u); blocks {
			u.blockers[reason] = []blocker{b}
		}
	}
	return u.blockers[reason]
}

// tightestBudget returns, of the budgets that leave no room, the one that will go on longest.
func (c *checker) tightestBudget(pool *karpv1.NodePool, reason karpv1.DisruptionReason, u *usage) (worst blocker, found bool) {
	for i, budget := range pool.Spec.Disruption.Budgets {
		allowed, err := budget.GetAllowedDisruptions(c.clock, u.nodes)
		if err == nil && (!covers(budget, reason) || allowed > len(u.spent)) {
			continue
		}
		b := blocker{code: budgetSpent, object: objectOf("NodePool", pool), cause: "its pool's disruption budget is spent"}
		name := fmt.Sprintf("Budget %d of NodePool %s", i+1, pool.Name)
		b.fixes = []Fix{{Text: "Change " + poolSetting(pool, "disruption.budgets") + "."}}
		if err != nil {
			b.cause = "its pool has an invalid disruption budget"
			b.evidence = []string{fmt.Sprintf("%s cannot be read (%v), and so Karpenter allows no disruption at all.", name, err)}
			return b, true
		}
		b.evidence = []string{arithmetic(name, budget, allowed, u)}
		if allowed > 0 {
			b.since = slices.SortedFunc(slices.Values(u.began), time.Time.Compare)[allowed-1]
			b.evidence = append(b.evidence, "It is spent on "+listed(u.spent)+".")
			b.fixes = []Fix{{Text: "Free those nodes, or raise the budget in " + poolSetting(pool, "disruption.budgets") + "."}}
		} else {
			b.cause = "its pool's disruption budget is zero"
		}
		if budget.Schedule != nil {
			c.schedule(&b, budget)
		}
		if !found || !worst.until.IsZero() && (b.until.IsZero() || b.until.After(worst.until)) {
			worst, found = b, true
		}
	}
	return worst, found
}

func covers(budget karpv1.Budget, reason karpv1.DisruptionReason) bool {
	return budget.Reasons == nil || slices.Contains(budget.Reasons, reason)
}

func arithmetic(name string, budget karpv1.Budget, allowed int, u *usage) string {
	limit := display.Count(allowed, "node")
	if strings.HasSuffix(budget.Nodes, "%") {
		limit = fmt.Sprintf("%s of %s, rounded up: %d", budget.Nodes, display.Count(u.nodes, "node"), allowed)
	}
	if budget.Reasons != nil {
		name += fmt.Sprintf(" (for %s)", strings.Trim(fmt.Sprint(budget.Reasons), "[]"))
	}
	return fmt.Sprintf("%s allows %s. %d allowed - %d already disrupted or not Ready leaves none.", name, limit, allowed, len(u.spent))
}

// schedule adds to a blocker the window of its budget, which is active.
func (c *checker) schedule(b *blocker, budget karpv1.Budget) {
	b.code, b.cause = budgetScheduled, "a scheduled disruption budget is in force"
	starts, err := cron.ParseStandard("TZ=UTC " + *budget.Schedule)
	if err != nil || budget.Duration == nil {
		return // Karpenter has already parsed it, and the CRD wants both fields
	}
	length := budget.Duration.Duration
	b.evidence = append(b.evidence, fmt.Sprintf("It applies for %s from each %q (cron, in UTC).", span(length), *budget.Schedule))

	// Windows may overlap, so follow them both ways. A chain of this many has no end worth naming.
	const mostWindows = 10000
	first := starts.Next(c.Now.Add(-length))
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
	b.since = latest(b.since, first)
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

// windowClosed returns the time of the report if a scheduled budget held the pool MinAge ago, or else the zero time.
func (c *checker) windowClosed(m *machine, reason karpv1.DisruptionReason) time.Time {
	then, u := stoppedClock{now: c.Now.Add(-c.MinAge)}, c.usageOf(m.poolName())
	if m.disrupted().IsZero() && c.poolByName[m.poolName()].MustGetAllowedDisruptions(then, u.nodes, reason) <= len(u.spent) {
		return c.Now
	}
	return time.Time{}
}
