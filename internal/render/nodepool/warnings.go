package nodepool

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

func warning(path, format string, args ...any) finding {
	return finding{path: path, message: fmt.Sprintf(format, args...), warning: true}
}

const expiryField = "template.spec.expireAfter"

// poolWarnings finds the settings under which nodes never go away, or go when no one expects it.
func (c checker) poolWarnings(spec map[string]any) []finding {
	var found []finding
	template := kube.Entries(spec, "template", "spec")
	if expiry := kube.Text(template, "expireAfter"); expiry != karpv1.Never && template["terminationGracePeriod"] == nil {
		found = append(found, warning(expiryField,
			"nodes expire after %s, and one pod that cannot be evicted then holds a node for ever; set nodePool.template.spec.terminationGracePeriod, or expireAfter: Never", expiry))
	}
	if kube.Text(spec, "disruption", "consolidateAfter") == karpv1.Never && spec["replicas"] == nil {
		found = append(found, warning("disruption.consolidateAfter",
			"consolidation is off, so even empty nodes stay; to spare only busy nodes, give a duration and consolidationPolicy: WhenEmpty"))
	}
	for i, budget := range kube.Items(spec, "disruption", "budgets") {
		if strings.Trim(kube.Text(budget, "nodes"), "0%") == "" && alwaysActive(budget) {
			found = append(found, warning(fmt.Sprintf("disruption.budgets[%d].nodes", i),
				"this budget is always zero, so %s; raise it, or give it a schedule with gaps", blockedBy(budget)))
		}
	}
	if _, said := c.pool.Pool.config["replicas"]; spec["replicas"] != nil && !said {
		found = append(found, warning("replicas",
			"minSize makes a static pool of exactly %v nodes, not a floor; remove it for a pool that scales", spec["replicas"]))
	}
	limits := kube.Entries(spec, "limits")
	if limits["nodes"] != nil && limits["cpu"] == nil && limits["memory"] == nil && spec["replicas"] == nil && !c.decided.Karpenter.Version.AtLeast(release.NodeLimitSince) {
		found = append(found, warning(`limits["nodes"]`,
			"Karpenter %s does not count nodes when it schedules, so this does not cap the pool; set nodePool.limits.cpu or memory too", c.decided.Karpenter.Version.Short()))
	}
	if !c.decided.Interruption.InterruptionsHandled && admits(kube.Items(template, "requirements"), karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot) {
		found = append(found, warning("template.spec.requirements",
			"the pool takes spot instances, and nothing hears their two-minute warning, so pods are killed without a drain; pass --interruption"))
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

// A parameter is pinned by a date in its name, or by :version.
var pinnedParameter = regexp.MustCompile(`20\d{6}|:\d+$`)

func classWarnings(spec map[string]any) []finding {
	var found []finding
	for i, term := range kube.Items(spec, "amiSelectorTerms") {
		parameter := kube.Text(term, "ssmParameter")
		if strings.HasSuffix(kube.Text(term, "alias"), "@latest") || strings.ContainsAny(kube.Text(term, "name"), "*?") ||
			kube.Lookup(term, "tags") != nil || (parameter != "" && !pinnedParameter.MatchString(parameter)) {
			found = append(found, warning(fmt.Sprintf("amiSelectorTerms[%d]", i),
				"this image moves: whenever a new one is published, Karpenter replaces every node of the pool; name one by id or by its full name"))
		}
	}
	if family := kube.Text(spec, "amiFamily"); family != "Custom" {
		found = append(found, warning("amiFamily", "with any family but Custom, Karpenter adds EKS's bootstrap, and nodes do not join a kops cluster; remove this"))
	}
	if !strings.Contains(kube.Text(spec, "userData"), "nodeup") && strings.TrimSpace(kube.Text(spec, "userData")) != "" {
		found = append(found, warning("userData", "this replaces kops's script, without which no node joins; use additionalUserData or hooks on the InstanceGroup"))
	}
	return found
}
