package doctor

import (
	"slices"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

func staleAs(state userdata.Staleness) func(*world) {
	return func(w *world) {
		w.StaleLive.Value = userdata.StaleClasses{{Class: "ci", State: state, Reason: "the reason"}}
	}
}

func TestUserData(t *testing.T) {
	runScenarios(t, newWorld, []scenario{
		{"it cannot boot", staleAs(userdata.CannotBoot), "stale-user-data", "nodeupscript.sh"},
		{"it boots", staleAs(userdata.Outdated), "outdated-user-data", "the reason"},
	})
}

func TestUnverifiedUserDataIsNoAllClear(t *testing.T) {
	w := newWorld()
	staleAs(userdata.Unverified)(w)
	report := Examine(w.State, w.options)
	if len(report.Findings) > 0 || !slices.ContainsFunc(report.Checks, func(r Result) bool { return r.Status == NotChecked }) {
		t.Errorf("got the findings %v and the checks %v", report.Findings, report.Checks)
	}
}
