//go:build e2e

package apply_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// oneRunOfKops is the course of a change to additional objects. Our update comes first, from the rehearsal.
var oneRunOfKops = []moment{beforeKops, afterKops, delivered}

// withRollout is that of a change to the controller.
var withRollout = append(oneRunOfKops, beforeRollout)

// TestStandalone has a group of size 0 and additional objects, for which the copy of the user data is stale the longest.
// Each part ends with a node, which is also the one before the next part.
func TestStandalone(t *testing.T) {
	s := newScene(t, lab.Kops136)
	s.Kops(s.kops, "create", "-f", s.WriteFile("cluster.yaml", s.StandaloneSpec())).MustRun()
	created := s.follow(s.apply("-f", "addon.yaml", "--interruption=false", "--yes"), 0, nil) // There is no kubeconfig yet.
	s.Equal("whether it warns of facts that kops then supplies", false, strings.Contains(created.Log(), "for review only"))
	s.boot()
	s.join()

	turnInterruptionsOn(s)
	changeKubeletSetting(s)
	upgradeKops(s)
	stopAndRunAgain(s)
}

func turnInterruptionsOn(s *scene) {
	r := s.follow(s.apply("--interruption", "--yes"), 0, func(*run, moment) { s.join() })
	s.Equal("the steps", withRollout, r.moments)
	s.expectNothingLeft(r)
	_, claim := s.join()
	s.expectInterruptionsHandled(claim)
}

func changeKubeletSetting(s *scene) {
	s.ReplaceSpec(s.kops, s.Edited(s.StandaloneSpec(), "MemoryQoS", "KubeletPSI"))
	previewAndRefusal(s)
	before, claim := s.join()
	s.Equal("the feature gate before", false, before.Kubelet.FeatureGates["KubeletPSI"])

	expectGate := func(_ *run, m moment) {
		node, _ := s.join()
		s.Equal("the feature gate", m != beforeKops, node.Kubelet.FeatureGates["KubeletPSI"])
	}
	r := s.follow(s.apply("--yes"), 0, expectGate)
	s.Equal("the steps", oneRunOfKops, r.moments)
	s.expectNothingLeft(r)
	expectGate(r, "")
	s.WaitUntilDrifted(claim)
}

// previewAndRefusal runs while an edit is pending for kops, and asks for a change of ours.
func previewAndRefusal(s *scene) {
	stored := func() (files []string) {
		for _, url := range []string{s.ChannelURL(), s.ConfigBase() + "/clusteraddons/default", s.ConfigBase() + "/igconfig/node/workers/nodeupconfig.yaml"} {
			data, found := s.ReadS3(url)
			s.Equal("whether there is "+url, true, found)
			files = append(files, string(data))
		}
		return files
	}
	before := stored()
	preview := s.follow(s.apply("--interruption=false", "--details"), 0, nil)
	s.Contains(preview.Log(), "KubeletPSI", "delete queue "+ourQueue)
	refused := s.follow(s.apply("--interruption=false", "--yes", "--", "--instance-group-roles=control-plane"), 1, nil)
	s.Contains(refused.Log(), "--instance-group-roles")
	s.Equal("the runs of kops --yes", 0, len(preview.moments)+len(refused.moments))
	s.Equal("the state store", before, stored())
	s.Equal("whether the queue is there", true, s.hasOurQueue())
}

func upgradeKops(s *scene) {
	// apply rolls nothing, so the control plane keeps its kops-controller.
	s.kops, s.KopsControllerVersion = lab.Kops137, lab.Kops136
	var releases []lab.KopsVersion
	join := func(*run, moment) {
		node, _ := s.join()
		releases = append(releases, node.Nodeup)
	}
	r := s.follow(s.apply("--yes"), 0, join)
	s.Equal("the steps", oneRunOfKops, r.moments)
	s.expectNothingLeft(r)
	s.KopsControllerVersion = lab.Kops137
	join(r, "")
	s.Equal("the releases of nodeup", []lab.KopsVersion{lab.Kops136, lab.Kops136, lab.Kops137, lab.Kops137}, releases)
}

func stopAndRunAgain(s *scene) {
	s.follow(s.apply("--interruption=false", "--yes"), 1, func(r *run, m moment) {
		if m == beforeKops { // Our update has published, and kops has yet to ship that.
			r.Signal(syscall.SIGTERM)
			_, exited := r.Wait(lab.Patience)
			s.Equal("whether it has stopped", true, exited)
		}
	})
	_, locked := s.ReadS3(s.ConfigBase() + "/addons/kops-karpenter/lock.yaml")
	s.Equal("whether the lock has stayed", false, locked)

	r := s.follow(s.apply("--yes"), 0, func(_ *run, m moment) {
		if m == beforeRollout {
			s.join()
		}
		s.Equal("whether the queue is there "+string(m), true, s.hasOurQueue())
	})
	s.Equal("the steps", withRollout, r.moments)
	s.Equal("the setting", "", s.queueSetting())
	s.Equal("whether the queue is there", false, s.hasOurQueue())
	s.expectNothingLeft(r)
	s.join()
}
