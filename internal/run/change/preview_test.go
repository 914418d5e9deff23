package change_test

import (
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
)

func TestAConfigThatLeavesOutAStoredSettingIsWarnedOf(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update("{interruption: {enabled: true}, controller: {replicas: 1, featureGates: {nodeRepair: false}}}", "!leaves out")
	w.options.Yes = false
	w.update(withPool, "leaves out spec.controller.replicas, which")
	w.update("{interruption: {enabled: false}, controller: {replicas: 1}}", "!leaves out")
	w.update(stored, "!leaves out")
}

func TestAdviceFitsTheStateStore(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.Groups["new"] = 110
	w.Save()
	cluster := w.Open()
	inputs := cloudtest.Must(gather.Query{Files: gather.Scan(nil), Options: func(*generator.Input) {}}.Inputs(t.Context(), cluster))
	warnings := generator.Problems(cloudtest.Must(generator.Generate(inputs[0])).Warnings).Error()
	for text, want := range map[string]bool{"run `kops update cluster --yes` first": true, "--name and --state": false, "spec.karpenter.interruption": false} {
		if strings.Contains(warnings, text) != want {
			t.Errorf("whether they say %q: want %t, in:\n%s", text, want, warnings)
		}
	}
}

func TestOnlyTheFirstPreviewGivesTheMode(t *testing.T) {
	for says, extend := range map[string]bool{"The package installs Karpenter 1.15.3 (standalone mode)": false, "the Karpenter 1.13.0 that kops installs (extend mode)": true} {
		w := newSerialWorld(t, "1.36.2", true, extend)
		w.update(off, says)
		w.update("{interruption: {enabled: true}}", "Publish at", "!"+says)
	}
}

func TestAPreviewFitsAScreenUnlessAskedForDetails(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.options.Yes = false
	w.update(off, "Pass --details", "!+ Deployment")
	if lines := strings.Count(w.output.String(), "\n"); lines > 30 {
		t.Errorf("it has %d lines:\n%s", lines, &w.output)
	}
	w.options.Details = true
	w.update(off, "!Pass --details", "+ Deployment")
	for line := range strings.Lines(w.output.String()) {
		if strings.HasPrefix(line, "  +") && len(line) > 140 {
			t.Errorf("this line is too long to read: %s", line)
		}
	}
}
