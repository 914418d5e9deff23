package poolcheck

import (
	"fmt"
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
			"write Never, or set terminationGracePeriod too, after which a node's pods are killed whatever their PodDisruptionBudgets say", expiry))
	}
	if kube.Text(spec, "disruption", "consolidateAfter") == karpv1.Never && spec["replicas"] == nil {
		found = append(found, warning("no-consolidation", "disruption.consolidateAfter",
			"consolidation is off, so even empty nodes stay; to spare only busy nodes, give a duration and consolidationPolicy: WhenEmpty"))
	}
	for i, budget := range kube.Items(spec, "disruption", "budgets") {
		if strings.Trim(kube.Text(budget, "nodes"), "0%") == "" && alwaysActive(budget) {
			found = append(found, warning("budget-zero", fmt.Sprintf("disruption.budgets[%d].nodes", i),
				"this budget is always zero, so %s; raise it, or give it a schedule with gaps", blockedBy(budget)))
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

// alwaysActive reports whether a budget's windows leave no gap in a year.
func alwaysActive(budget any) bool {
	schedule, err := parseSchedule(budget)
	if schedule == nil || err != nil {
		return err == nil
	}
	duration, err := time.ParseDuration(kube.Text(budget, "duration"))
	if err != nil {
		return false
	}
	// Any year will do. The cap on steps still covers five weeks of the shortest windows.
	const maxSteps = 50_000
	start := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	for step, covered := 0, start; step < maxSteps && covered.Before(start.AddDate(1, 0, 0)); step++ {
		opens := schedule.Next(covered.Add(-duration))
		if opens.IsZero() || opens.After(covered) {
			return false
		}
		covered = opens.Add(duration)
	}
	return true
}
