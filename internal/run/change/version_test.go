package change_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
)

// updateTo is an update to a release of Karpenter, with its CRDs among the files.
func (w *world) updateTo(version string, texts ...string) {
	w.t.Helper()
	files := statetest.Files("{controller: {version: " + version + "}}")
	dir := cloudtest.Must(cloudtest.Must(modcache.ReleaseOf(version)).CRDs())
	for _, name := range cloudtest.Must(filepath.Glob(filepath.Join(dir, "*.yaml"))) {
		files = append(files, generator.Source{Name: name, Data: cloudtest.Must(os.ReadFile(name))})
	}
	if err := w.runWith(w.Renderer(files)); err != nil {
		w.t.Fatalf("%v\n%s", err, &w.output)
	}
	w.expect(texts...)
}

func TestLaterRunsNeedNoCRDs(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.updateTo("1.13.0")
	w.update(stored, "No changes")
	w.update("{controller: {version: 1.13.1}}", "1.13.0 to 1.13.1", "!CustomResourceDefinition")
	if err := w.tryUpdate("{controller: {version: 1.14.0}}"); err == nil || !strings.Contains(err.Error(), "needs its own CRDs") {
		t.Fatalf("got %v", err)
	}
}

func TestADowngradeKeepsThePermissionsOfTheRunningController(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update(off)
	w.runs()
	w.api.Add(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs}, spec: {disruption: {consolidationPolicy: Balanced}}}`)
	w.updateTo("1.11.0", "the cluster still uses the permission ec2:DescribeInstanceStatus", "pool theirs: its NodePool uses what Karpenter 1.11 lacks")
	w.runs()
	w.update(stored, "!No changes", "!Nothing is deleted or narrowed")
	w.update(stored, "No changes")
}
