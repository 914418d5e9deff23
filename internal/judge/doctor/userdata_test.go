package doctor

import (
	"slices"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

func staleAs(state nodepool.Staleness) func(*world) {
	return func(w *world) {
		w.StaleLive.Value = nodepool.StaleClasses{{Class: "ci", State: state, Reason: "the reason"}}
	}
}

func TestUserData(t *testing.T) {
	runScenarios(t, newWorld, []scenario{
		{"it cannot boot", staleAs(nodepool.CannotBoot), "stale-user-data", "nodeupscript.sh"},
		{"it boots", staleAs(nodepool.Outdated), "outdated-user-data", "the reason"},
	})
}

func TestUnverifiedUserDataIsNoAllClear(t *testing.T) {
	w := newWorld()
	staleAs(nodepool.Unverified)(w)
	report := Examine(w.State, w.options)
	if len(report.Findings) > 0 || !slices.ContainsFunc(report.Checks, func(r Result) bool { return r.Status == NotChecked }) {
		t.Errorf("got the findings %v and the checks %v", report.Findings, report.Checks)
	}
}
