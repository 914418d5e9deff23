package poolcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// checkDisruption finds the settings under which nodes never go away, or go when no one expects it.
func checkDisruption(p pool) (found []finding) {
	spec, template := p.spec, kube.Entries(p.spec, "template", "spec")
	// A pool that only keeps Karpenter's default until its nodes are replaced has a note.
	_, chosen := kube.Entries(p.Config, "template", "spec")["expireAfter"]
	chosen = chosen || kube.Lookup(kube.SpecOf(p.Final), "template", "spec", "expireAfter") != nil
	if expiry := kube.Text(template, "expireAfter"); chosen && expiry != karpv1.Never && template["terminationGracePeriod"] == nil {
		found = append(found, warning("expiry-can-hang", "template.spec.expireAfter", "nodes expire after %s, and one pod that cannot be evicted then holds a node for ever; "+
			"write Never, or set terminationGracePeriod too, after which a node's pods are killed whatever their PodDisruptionBudgets say. Either edit replaces the pool's nodes", expiry))
	}
	if kube.Text(spec, "disruption", "consolidateAfter") == karpv1.Never && spec["replicas"] == nil {
		found = append(found, warning("no-consolidation", "disruption.consolidateAfter",
			"consolidation is off, so even empty nodes stay; to spare only busy nodes, give a duration and consolidationPolicy: WhenEmpty"))
	}
	for i, budget := range kube.Items(spec, "disruption", "budgets") {
		if isZero(kube.Text(budget, "nodes")) && alwaysActive(budget) {
			found = append(found, warning("budget-zero", fmt.Sprintf("disruption.budgets[%d].nodes", i),
				"this budget is always zero, so %s; raise it, or give it a schedule with gaps and add {nodes: 10%%} for the other times", blockedBy(budget)))
		}
	}
	return found
}

func blockedBy(budget any) string {
	reasons := kube.Items(budget, "reasons")
	if len(reasons) == 0 {
		return "no node is ever consolidated or replaced for drift"
	}
	return fmt.Sprintf("no node ever goes for the reasons %v", reasons)
}

// parseSchedule reads a budget's schedule as Karpenter does. It returns nil for a budget without one.
func parseSchedule(budget any) (cron.Schedule, error) {
	if kube.Lookup(budget, "schedule") == nil {
		return nil, nil
	}
	return cron.ParseStandard("TZ=UTC " + kube.Text(budget, "schedule"))
}

// alwaysActive reports whether the windows of some budgets leave no gap in a year.
func alwaysActive(budgets ...any) bool {
	var windows []window
	for _, budget := range budgets {
		if kube.Lookup(budget, "schedule") == nil {
			return true
		} else if w, valid := windowOf(budget); valid {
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

func windowOf(budget any) (w window, valid bool) {
	schedule, err := parseSchedule(budget)
	duration, durationErr := time.ParseDuration(kube.Text(budget, "duration"))
	return window{schedule, duration}, schedule != nil && err == nil && durationErr == nil
}

// checkBudgetGaps finds a reason or a time for which no budget applies. Karpenter's default of 10% goes with the first budget
// that a pool lists, and it then disrupts every node at once. That is harmless only for empty nodes.
func checkBudgetGaps(p pool) []finding {
	const at, noLimit = "disruption.budgets", ", so Karpenter may then disrupt every node at once; "
	reasons := []any{string(karpv1.DisruptionReasonDrifted)}
	if disruption := p.spec["disruption"]; p.spec["replicas"] == nil && kube.Text(disruption, "consolidateAfter") != karpv1.Never &&
		kube.Text(disruption, "consolidationPolicy") != string(karpv1.ConsolidationPolicyWhenEmpty) {
		reasons = append(reasons, string(karpv1.DisruptionReasonUnderutilized))
	}
	budgets := kube.Lookup(p.spec, "disruption", "budgets")
	for _, reason := range reasons {
		applying := slices.DeleteFunc(slices.Clone(kube.Items(budgets)), func(budget any) bool {
			return len(kube.Items(budget, "reasons")) > 0 && !slices.Contains(kube.Items(budget, "reasons"), reason)
		})
		switch {
		case budgets == nil || alwaysActive(applying...):
		case len(applying) == 0:
			return []finding{warning("budget-gap", at, "no budget applies to the reason %s"+noLimit+"add {nodes: 10%%, reasons: [%[1]s]}", reason)}
		default:
			return []finding{warning("budget-gap", at, "outside the schedules no budget applies to the reason %s"+noLimit+"%s", reason, adviceForGap(applying))}
		}
	}
	return nil
}

// adviceForGap gives the budget that closes the gap. A lone window that allows some nodes was likely meant as the only time for it.
func adviceForGap(budgets []any) string {
	nodes := kube.Text(budgets[0], "nodes")
	if isZero(nodes) {
		return "add {nodes: 10%}"
	}
	advice := fmt.Sprintf("to have a limit at all times, add {nodes: %q}", nodes)
	if w, valid := windowOf(budgets[0]); valid && len(budgets) == 1 {
		if schedule, duration := w.opposite(); schedule != "" {
			reasons := ""
			if listed := kube.Items(budgets[0], "reasons"); len(listed) > 0 {
				reasons = ", reasons: " + strings.ReplaceAll(fmt.Sprint(listed), " ", ", ")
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
