package poolcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// checkDisruption finds the settings under which nodes never go away, or go when no one expects it.
func checkDisruption(p pool, found *findings) {
	spec, template := p.spec, kube.Entries(p.spec, "template", "spec")
	// A pool that only keeps Karpenter's default until its nodes are replaced has a note.
	_, chosen := kube.Entries(p.Config, "template", "spec")["expireAfter"]
	chosen = chosen || kube.Lookup(kube.SpecOf(p.Final), "template", "spec", "expireAfter") != nil
	if expiry := kube.Text(template, "expireAfter"); chosen && expiry != karpv1.Never && template["terminationGracePeriod"] == nil {
		found.warn("expiry-can-hang", "template.spec.expireAfter", "nodes expire after %s, and one pod that cannot be evicted then holds a node for ever; "+
			"write Never, or set terminationGracePeriod too, after which a node's pods are killed whatever their PodDisruptionBudgets say. Either edit replaces the pool's nodes", expiry)
	}
	if kube.Text(spec, "disruption", "consolidateAfter") == karpv1.Never && spec["replicas"] == nil {
		found.warn("no-consolidation", "disruption.consolidateAfter",
			"consolidation is off, so even empty nodes stay; to spare only busy nodes, give a duration and consolidationPolicy: WhenEmpty")
	}
}

// checkBudgets finds the budgets that keep Karpenter from ever disrupting a node, and the gaps between them.
func checkBudgets(p pool, found *findings) {
	var budgets []karpv1.Budget
	if err := kube.Convert(kube.Lookup(p.spec, "disruption", "budgets"), &budgets); err != nil {
		found.reject("karpenter-rejects", budgetsField, "Karpenter cannot read this: %v", err)
	}
	for i, budget := range budgets {
		at := fmt.Sprintf("%s[%d]", budgetsField, i)
		if _, err := windowOf(budget); err != nil && budget.Schedule != nil {
			found.reject("invalid-schedule", at+".schedule", "this is not a cron schedule, and Karpenter would then disrupt nothing: %v", err)
		}
		blocked := fmt.Sprintf("no node ever goes for the reasons %v", budget.Reasons)
		if budget.Reasons == nil {
			blocked = "no node is ever consolidated or replaced for drift"
		}
		if coversSome := budget.Reasons == nil || len(budget.Reasons) > 0; coversSome && isZero(budget.Nodes) && alwaysActive(budget) {
			found.warn("budget-zero", at+".nodes", "this budget is always zero, so %s; raise it, or give it a schedule with gaps and add {nodes: 10%%} for the other times", blocked)
		}
	}
	if budgets != nil {
		checkBudgetGaps(p, budgets, found)
	}
}

const budgetsField = "disruption.budgets"

// alwaysActive reports whether the windows of some budgets leave no gap in a year.
func alwaysActive(budgets ...karpv1.Budget) bool {
	var windows []window
	for _, budget := range budgets {
		if budget.Schedule == nil {
			return true
		} else if w, err := windowOf(budget); err == nil {
			windows = append(windows, w)
		}
	}
	// The cap on steps still covers five weeks of the shortest windows.
	const maxSteps = 50_000
	for step, covered := 0, anyYear; step < maxSteps && covered.Before(anyYear.AddDate(1, 0, 0)); step++ {
		before := covered
		for _, w := range windows {
			if opens := w.Next(covered.Add(-w.duration)); !opens.IsZero() && !opens.After(covered) {
				covered = opens.Add(w.duration)
			}
		}
		if covered.Equal(before) {
			return false
		}
	}
	return true
}

var anyYear = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// A window is the time in which a budget with a schedule applies.
type window struct {
	cron.Schedule
	duration time.Duration
}

// windowOf reads a budget's schedule as Karpenter does. It fails for a budget without one.
func windowOf(budget karpv1.Budget) (window, error) {
	schedule, err := cron.ParseStandard("TZ=UTC " + ptr.Deref(budget.Schedule, ""))
	return window{schedule, ptr.Deref(budget.Duration, metav1.Duration{}).Duration}, err
}

// checkBudgetGaps finds a reason or a time for which no budget applies. Karpenter's default of 10% goes with the first budget
// that a pool lists, and it then disrupts every node at once. That is harmless only for empty nodes.
func checkBudgetGaps(p pool, budgets []karpv1.Budget, found *findings) {
	const noLimit = ", so Karpenter may then disrupt every node at once; "
	reasons := []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted}
	if disruption := p.spec["disruption"]; p.spec["replicas"] == nil && kube.Text(disruption, "consolidateAfter") != karpv1.Never &&
		kube.Text(disruption, "consolidationPolicy") != string(karpv1.ConsolidationPolicyWhenEmpty) {
		reasons = append(reasons, karpv1.DisruptionReasonUnderutilized)
	}
	for _, reason := range reasons {
		applying := lists.Filter(budgets, func(budget karpv1.Budget) bool {
			return budget.Reasons == nil || slices.Contains(budget.Reasons, reason)
		})
		if len(applying) == 0 {
			found.warn("budget-gap", budgetsField, "no budget applies to the reason %s"+noLimit+"add {nodes: 10%%, reasons: [%[1]s]}", reason)
			return
		} else if !alwaysActive(applying...) {
			found.warn("budget-gap", budgetsField, "outside the schedules no budget applies to the reason %s"+noLimit+"%s", reason, adviceForGap(applying))
			return
		}
	}
}

// adviceForGap gives the budget that closes the gap. A lone window that allows some nodes was likely meant as the only time for it.
func adviceForGap(budgets []karpv1.Budget) string {
	first := budgets[0]
	if isZero(first.Nodes) {
		return "add {nodes: 10%}"
	}
	advice := fmt.Sprintf("to have a limit at all times, add {nodes: %q}", first.Nodes)
	if w, err := windowOf(first); err == nil && len(budgets) == 1 {
		if schedule, duration := w.opposite(); schedule != "" {
			reasons := ""
			if first.Reasons != nil {
				reasons = ", reasons: " + strings.ReplaceAll(fmt.Sprint(first.Reasons), " ", ", ")
			}
			advice += fmt.Sprintf(`. To disrupt only within the schedule, add {nodes: "0", schedule: %q, duration: %s%s}`, schedule, duration, reasons)
		}
	}
	return advice
}

// opposite returns the schedule and duration of all the time outside a daily or weekly window. They are empty for any other.
func (w window) opposite() (schedule, duration string) {
	const day = 24 * time.Hour
	first := w.Next(anyYear)
	period := w.Next(first).Sub(first)
	for opens := first; opens.Before(anyYear.AddDate(1, 0, 0)); opens = opens.Add(period) {
		if period != day && period != 7*day || w.Next(opens).Sub(opens) != period {
			return "", ""
		}
	}
	closes, weekday := first.Add(w.duration), "*"
	if period != day {
		weekday = strings.ToLower(closes.Weekday().String()[:3])
	}
	return fmt.Sprintf("%d %d * * %s", closes.Minute(), closes.Hour(), weekday), strings.Replace(strings.TrimSuffix((period-w.duration).String(), "0s"), "h0m", "h", 1)
}

func isZero(nodes string) bool { return strings.Trim(nodes, "0%") == "" }
