//go:build e2e

package takeover_test

import (
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

func TestFromHandWrittenPools(t *testing.T) {
	s := newScene(t)
	spec := strings.Replace(s.StandaloneSpec(), "\n  cloudProvider: aws\n", "\n  cloudProvider: aws\n  addons:\n  - manifest: "+s.ChannelURL()+"\n", 1)
	s.CreateCluster(lab.Kops137, spec)
	s.StartKubernetes()
	s.cli(0, []string{"update", "--interruption", "--yes"})
	s.ApplyChannel(s.ChannelURL())
	s.StartKarpenter()
	s.writePoolsByHand()
	hashes := s.hashes()

	config := s.cli(0, []string{"import"}, "replaces no node of these pools: batch, general", "kubectl will still own fields of the NodePool batch", "interruption:").Stdout
	s.cli(0, []string{"update", "-f", s.WriteFile("addon.yaml", config), "--fail-on", "replaces-nodes", "--yes"})
	s.ApplyChannel(s.ChannelURL())

	s.run("no node drifts", func(s scene) {
		s.expectTakenOver(hashes)
		s.cli(0, []string{"update", "--exit-code"}, "No changes")
	})
	s.run("a second import adds nothing", func(s scene) {
		if again := s.cli(0, []string{"import"}, "the NodePool batch is passed over").Stdout; again != config {
			s.t.Error("the config differs")
		}
	})
	s.run("a field goes once its other manager has", func(s scene) {
		filter := s.Tool("jq", `{metadata: {managedFields: [.metadata.managedFields[] | select(.manager != "kubectl")]}}`)
		filter.Stdin = s.Kubectl("get", "nodepool", "batch", "-o", "json", "--show-managed-fields").MustRun().Stdout
		s.Kubectl("patch", "nodepool", "batch", "--type", "merge", "--patch-file", s.WriteFile("patch.json", filter.MustRun().Stdout)).MustRun()

		unlimited := strings.ReplaceAll(config, "        limits:\n          cpu: \"100\"\n", "")
		s.cli(0, []string{"update", "-f", s.WriteFile("addon.yaml", unlimited), "--fail-on", "replaces-nodes", "--yes"})
		s.ApplyChannel(s.ChannelURL())
		if limits := s.Field("nodepool/batch", "{.spec.limits.cpu}") + s.Field("nodepool/general", "{.spec.limits.cpu}"); limits != "" {
			s.t.Errorf("the pools still have the limits %s", limits)
		}
	})
	s.run("the pools follow kops's next change", func(s scene) {
		s.ReplaceSpec(lab.Kops137, strings.Replace(spec, "MemoryQoS", "KubeletPSI", 1))
		s.UpdateCluster(lab.Kops137)
		s.cli(0, []string{"update", "--yes"}, "2 will be replaced", "`imported` has no effect now")
		s.ApplyChannel(s.ChannelURL())
		if class := s.Field("ec2nodeclass/default", "{.spec.kubelet.maxPods} {.spec.userData}"); !strings.HasPrefix(class, "110 ") || !strings.Contains(class, "\n# NodeupConfigHash") {
			s.t.Errorf("the class is not as the group gives it: %s", class)
		}
		lab.Eventually(s.t, "both nodes to drift", func() error { return s.expectDrifted(2) })
		s.cli(0, []string{"update", "--exit-code"}, "No changes")
	})
}
