//go:build e2e

package apply_test

import (
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// TestExtend has kops's own controller and pool. The patcher's CronJob never runs.
func TestExtend(t *testing.T) {
	s := newScene(t, lab.Kops136)
	s.CreateCluster(s.kops, s.ExtendSpec())
	s.boot()
	s.join()
	expectPatches := func(queue string) {
		s.Equal("the setting", queue, s.queueSetting())
		s.Equal("the budget", "0", s.Field("nodepool/workers", "{.spec.disruption.budgets[*].nodes}"))
	}

	r := s.follow(s.apply("-f", "addon.yaml", "--interruption", "--yes"), 0, func(_ *run, m moment) {
		if m == beforeRollout {
			expectPatches(ourQueue)
			s.join()
		}
	})
	s.Equal("the steps", withRollout, r.moments)
	s.expectNothingLeft(r)
	_, claim := s.join()
	s.expectInterruptionsHandled(claim)

	s.kops = lab.Kops137
	r = s.follow(s.apply("--yes"), 0, func(_ *run, m moment) {
		s.Equal("whether our queue is there "+string(m), true, s.hasOurQueue())
	})
	// Our rule can point at kops's queue only once kops has made that.
	s.Equal("the steps", append([]moment{beforeKops, afterKops}, withRollout...), r.moments)
	s.Equal("whether our queue is there", false, s.hasOurQueue())
	s.expectNothingLeft(r)
	expectPatches(kopsQueue)
	node, claim := s.join()
	s.Equal("the release of nodeup", lab.Kops137, node.Nodeup)
	s.expectInterruptionsHandled(claim)
}
