package change_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const needsFlag = "drops the NodePool workers"

func TestPackagesThatDoNotFit(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	for want, edit := range map[string]func(*addons.Package){
		"for review only":               func(p *addons.Package) { p.AssumedFacts = []string{"accountID"} },
		"does not match its hash":       func(p *addons.Package) { p.Files[contents.ManifestFile(names.PatcherAddon)] = []byte("# edited\n") },
		"is for other.example.com":      func(p *addons.Package) { p.Cluster = "other.example.com" },
		"is for account 999999999999":   func(p *addons.Package) { p.AccountID = "999999999999" },
		"in eu-west-1":                  func(p *addons.Package) { p.Region = "eu-west-1" },
		"is for standalone mode":        func(p *addons.Package) { p.Mode = addons.Standalone },
		"kops 1.36.2 has updated the c": func(p *addons.Package) { p.KopsVersion = "1.35.2" },
	} {
		p := w.Render(on)
		edit(p)
		w.refuses(p, want)
	}

	w.options.Target = plan.Existing
	w.refuses(w.Render(on), "AWS lacks what this package needs")

	w.Write(additional, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kops-karpenter-patcher, namespace: kube-system}\n")
	w.refuses(w.Render(off), "already has configmap/kops-karpenter-patcher")
}

func TestDroppingAPoolNeedsTheFlag(t *testing.T) {
	const kubectl = "delete --ignore-not-found nodepool/workers ec2nodeclass/workers\n"
	for advice, byChannel := range map[string]bool{"!kubectl": true, kubectl: false} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t, "1.35.2", byChannel)
			w.Groups["renamed"] = 110
			w.UpdateCluster("1.35.2")
			w.update(withPool)
			w.UpdateCluster("1.35.2")
			w.refuses(w.Render(off), needsFlag)
			w.refuses(w.Render("{nodePools: {renamed: {}}}"), needsFlag)

			w.options.AllowPoolDeletion = true
			w.update(off, advice)
			w.options.AllowPoolDeletion = false
			w.update(stored, advice)
		})
	}
}

func TestPoolsPassToKops(t *testing.T) {
	for name, upgrade := range map[string]func(*world) *addons.Package{
		"kops first": func(w *world) *addons.Package {
			w.UpdateCluster("1.36.2")
			return w.Render(stored)
		},
		"update first": func(w *world) *addons.Package { return w.Render(stored, forKops("1.36.2")) },
	} {
		for _, byChannel := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, "1.35.2", byChannel)
				w.update(withPool)
				w.UpdateCluster("1.35.2")
				if err := w.run(upgrade(w)); err != nil {
					t.Fatal(err)
				}
				w.expect("!kubectl")
				if strings.Contains(w.Read(channel), "NodePool") {
					t.Errorf("the channel can prune a pool:\n%s", w.Read(channel))
				}
			})
		}
	}
}

func TestAPoolThatKopsHasNotTakenYetIsStillGuarded(t *testing.T) {
	w := newWorld(t, "1.35.2", true)
	w.update(withPool)
	if err := w.run(w.Render(stored, forKops("1.36.2"))); err != nil {
		t.Fatal(err)
	}
	w.refuses(w.Render(off), needsFlag)
}

func TestAPatchGoesOnlyByItsEmptyPatch(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	withoutHistory := w.Render(off)
	w.update(withPool)
	w.UpdateCluster("1.36.2")
	w.refuses(withoutHistory, "no patch for nodepool/workers")

	w.update(off)
	w.refuses(withoutHistory, "no patch for nodepool/workers") // kops has yet to ship the empty one
	w.UpdateCluster("1.36.2")
	if err := w.run(withoutHistory); err != nil {
		t.Error(err)
	}
}

func TestAPatchGoesWithItsGroup(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(withPool)
	delete(w.Groups, "workers")
	w.UpdateCluster("1.36.2")
	w.update(off)
}

func TestPatchesAreNotForgottenInStandaloneMode(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(withPool)
	w.Extend = false
	w.Save()
	w.update(stored, "remove the patches of extend mode", "!kubectl")
	w.UpdateCluster("1.36.2")
	w.update(stored, "this needs the cluster's API", "!No changes")
}

func TestPublishElsewhere(t *testing.T) {
	w := newWorld(t, "1.35.2", false)
	to := change.Destination{Folder: t.TempDir()}
	publish := func(p *addons.Package) error {
		_, err := w.options.Publish(t.Context(), p, to)
		return err
	}
	rendered := w.Render(withPool)
	if err := publish(rendered); err != nil {
		t.Fatal(err)
	}
	other, assumed := w.Render(withPool), w.Render(withPool)
	other.Cluster, assumed.AssumedFacts = "other.example.com", []string{"accountID"}
	for want, p := range map[string]*addons.Package{needsFlag: w.Render(off), "holds the package of " + statetest.Name: other, "for review only": assumed} {
		if err := publish(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if diff := cmp.Diff(rendered, cloudtest.Must(store.ReadPackage(t.Context(), to.Folder+"/channel.yaml"))); diff != "" {
		t.Errorf("read back (-want +got):\n%s", diff)
	}
	if w.Read(channel)+w.Read(additional) != "" {
		t.Error("the cluster's own files were written")
	}
}

func TestOnlyAMoveThatHasNotBeenDeliveredCanBeCalledOff(t *testing.T) {
	const refusal = "cannot give the controller back to kops"
	for name, byChannel := range deliveries {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "1.36.2", byChannel)
			setMode := func(extend bool) {
				w.Extend = extend
				w.Save()
			}
			w.update(withPool)
			if !byChannel {
				setMode(false)
				w.update(stored)
				setMode(true)
				w.update(stored)
			}
			setMode(false)
			w.update(stored)
			w.UpdateCluster("1.36.2")
			w.Extend = true
			w.UpdateCluster("1.36.2")
			w.refuses(w.Render(stored), refusal)
		})
	}
}

func TestTheHandoverForgetsTheAddonsOfExtendMode(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(withPool)
	w.Extend = false
	w.UpdateCluster("1.36.2")
	w.update(stored)
	w.runs()
	w.api.Record("karpenter.sh", "old")
	w.api.Record("patcher.kops-karpenter", "old")
	w.api.Add(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs, managedFields: [{manager: kops-karpenter, operation: Apply}]}}`)
	w.update(stored, "!later run")
	if diff := cmp.Diff([]string{"controller.kops-karpenter", "crds.kops-karpenter", "pools.kops-karpenter"}, w.api.Recorded()); diff != "" {
		t.Errorf("kops's records (-want +got):\n%s", diff)
	}
	if kube.IsPatched(w.api.Get(kube.NodePool, "theirs")) {
		t.Error("a patch is left")
	}
	w.update(stored, "No changes")
}
