//go:build e2e

package converge_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// TestAKilledApplyIsFinishedByTheNext kills one run after another, each a step further than the last, and sets up a node after each.
func TestAKilledApplyIsFinishedByTheNext(t *testing.T) {
	s := newRunningScene(t, lab.Kops137, false, false)
	_, old := s.join()
	s.ReplaceSpec(s.kops, s.Edited(s.spec, "MemoryQoS", "KubeletPSI"))
	stopped := s.Edited(config, "consolidateAfter: 7m", `consolidateAfter: 7m, budgets: [{nodes: "0"}]`)
	s.WriteFile("addon.yaml", s.Edited(stopped, "{enabled: true}", "{enabled: true, queue: {deadLetter: true}}")+"  controller: {podLabels: {rolled: once}}\n")

	// Each is the first write of a step: the grant, the publishing, the staging, and the run of kops.
	for _, write := range []string{"CreateQueue", "/channel.yaml", "/clusteraddons/default", "/workers/nodeupconfig.yaml"} {
		var reached atomic.Bool
		proxy := s.Intercept(func(_ http.ResponseWriter, r *http.Request, call lab.Call) bool {
			if call.Reads() || !strings.HasSuffix(string(call), write) {
				return true
			}
			reached.Store(true)
			<-r.Context().Done()
			return false
		})
		s.kill(s.cli("apply", "-f", "addon.yaml", "--yes").Through(proxy), write, func(string) bool { return reached.Load() })
		s.Equal("the budgets, which come first", "10% 0", s.Field(pool, "{.spec.disruption.budgets[*].nodes}"))
	}
	s.kill(s.cli("apply", "-f", "addon.yaml", "--yes"), "the delivery", func(log string) bool { return strings.Contains(log, "Waiting for the control plane") })
	s.controlPlane.ApplyChannels()
	s.kill(s.cli("apply", "-f", "addon.yaml", "--yes"), "the rollout", func(log string) bool { return strings.Contains(log, "Waiting for Karpenter") })

	s.controlPlane.Run(s.cli("apply", "-f", "addon.yaml", "--yes"))
	s.expectStatus(0, "apply", "-f", "addon.yaml", "--exit-code")
	s.Equal("the budgets", "0", s.Field(pool, "{.spec.disruption.budgets[*].nodes}"))
	s.Equal("the managers of the pool", false, strings.Contains(s.Field(pool, "{.metadata.managedFields[*].manager}"), names.RestraintManager))
	node, _ := s.join()
	s.Equal("the feature gate", true, node.Kubelet.FeatureGates["KubeletPSI"])
	s.WaitUntilDrifted(old)
}

// kill ends a command, and the kops that it runs, once it has come to a step. It then sets up a node.
func (s *scene) kill(cmd *lab.Command, step string, reached func(log string) bool) {
	s.t.Helper()
	process := cmd.Start()
	lab.Eventually(s.t, "apply to come to "+step, func() error {
		if !process.Running() {
			s.t.Fatalf("it has ended before %s:\n%s", step, process.Log())
		}
		if !reached(process.Log()) {
			return errors.New("it has not")
		}
		return nil
	})
	process.Kill()
	s.DeleteS3(s.ConfigBase() + "/addons/kops-karpenter/lock.yaml") // The next run would wait 30 seconds for it to lapse.
	s.join()
}
