package change_test

import (
	"errors"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const poolAndQueue = "{interruption: {enabled: true}, nodePools: {workers: {}}}"

func (w *world) inForce(file string) string {
	return path.Join(names.PublishDir, "revisions", cloudtest.Must(store.RevisionOf(w.Published())), file)
}

func (w *world) remove(file string) { cloudtest.Must(0, os.RemoveAll(w.Path(file))) }

func (w *world) cut(file string) { w.Write(file, w.Read(file)[:len(w.Read(file))/2]) }

func TestDamageIsRefusedAndTheAdvisedRepairWorks(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(*world)
		// config is what the repair is given.
		config string
	}{
		"the channel is gone":      {func(w *world) { w.remove(channel) }, stored},
		"the channel is cut short": {func(w *world) { w.cut(channel) }, stored},
		"the config is cut short":  {func(w *world) { w.cut(w.inForce("config.yaml")) }, poolAndQueue},
		"a manifest is gone":       {func(w *world) { w.remove(w.inForce("manifests/patcher.yaml")) }, poolAndQueue},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "1.35.2", true)
			w.update(poolAndQueue)
			w.update(stored)
			want := w.Published()
			test.damage(w)
			for _, spec := range []string{stored, off, poolAndQueue} {
				w.expectRefusal(func() error { return w.tryUpdate(spec) }, "--repair")
			}
			w.refuses(want, "--repair")
			w.options.Kube.CloudOnly = true
			w.refusesToDelete("--repair")

			w.options.Repair = true
			w.expectRefusal(func() error { return w.tryUpdate(off) }, needsFlag)
			if test.config != stored {
				w.expectRefusal(func() error { return w.tryUpdate(stored) }, "-f karpenter.yaml")
			}
			w.update(test.config)
			w.expectQueue(true)
			if diff := cmp.Diff(want.Files["manifests/pools.yaml"], w.Published().Files["manifests/pools.yaml"]); diff != "" {
				t.Errorf("the pools (-want +got):\n%s", diff)
			}
			w.options.Repair = false
			w.update(stored, "No changes")
		})
	}
}

// This test is not parallel, as none is that runs kops.
func TestApplyMakesTheRepairThatItAdvises(t *testing.T) {
	for name, byChannel := range deliveries {
		t.Run(name, func(t *testing.T) {
			w := newSerialWorld(t, "1.36.2", byChannel, true)
			w.update(poolAndQueue)
			w.Apply("1.36.2")
			w.runs()
			want := w.Read(w.inForce("config.yaml"))
			w.remove(channel)
			apply := func() error {
				_, err := w.apply("1.36.2", stored)
				return err
			}
			w.expectRefusal(apply, "  kops-karpenter apply --name")

			w.options.Repair = true
			if err := apply(); err != nil || w.Read(w.inForce("config.yaml")) != want {
				t.Fatalf("got %v, or another config than before\n%s", err, &w.output)
			}
			w.options.Repair = false
			w.update(stored, "No changes")
		})
	}
}

func TestTheAdvisedRepairLeavesOurResourcesToTerraform(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(off)
	folder := cloudtest.Must(w.Open().Folder(t.Context()))
	cloudtest.Must(0, folder.SetTarget(t.Context(), store.TargetRecord{Target: store.Terraform}))
	w.remove(channel)
	w.expectRefusal(func() error { return w.tryUpdate(stored) }, "  kops-karpenter update --name")
}

func TestARepairFromAnOlderRevisionTakesNothingAwayUnseen(t *testing.T) {
	w := newWorld(t, "1.35.2", true)
	w.update(off)
	w.update(poolAndQueue)
	w.runs()
	w.cut(w.inForce("manifests/pools.yaml"))
	w.options.Repair, w.options.Kube = true, noKubeconfig
	w.expectRefusal(func() error { return w.tryUpdate(stored) }, "no longer say which pools are ours")
	w.connect()
	w.expectRefusal(func() error { return w.tryUpdate(stored) }, needsFlag)

	w.update("{interruption: {enabled: false}, nodePools: {workers: {}}}", held, "Not seen")
	w.expectQueue(true)
}

func TestAFolderThatIsLostWholeIsNotANewCluster(t *testing.T) {
	for name, byChannel := range deliveries {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "1.35.2", byChannel)
			w.update(poolAndQueue)
			w.remove(names.PublishDir)
			w.expectRefusal(func() error { return w.tryUpdate(stored) }, "pass your config with -f")
			w.update(poolAndQueue)
			w.expectQueue(true)
		})
	}
}

func TestAnEarlierRevisionIsPublishedAgainOnlyIfItIsWhole(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(off)
	first := w.inForce("")
	w.update(withPool)
	p := cloudtest.Must(store.ReadPackage(t.Context(), w.Path(first)))
	w.options.Target = plan.Existing
	if _, err := w.options.Publish(t.Context(), p, change.Destination{Folder: t.TempDir()}); err != nil {
		t.Error(err)
	}
	w.Write(first+"/config.yaml", statetest.Config("{}"))
	if _, err := store.ReadPackage(t.Context(), w.Path(first)); err == nil || !strings.Contains(err.Error(), "digest") {
		t.Errorf("got %v", err)
	}
}

func TestThePoolsOfALostChannelAreFoundInEC2(t *testing.T) {
	w := newWorld(t, "1.35.2", true)
	w.update(withPool)
	w.Account.Instances = []cloudtest.Instance{instance("i-1", statetest.Name, "workers", "running")}
	w.remove(names.PublishDir)
	for _, spec := range []string{stored, off} {
		w.expectRefusal(func() error { return w.tryUpdate(spec) }, "EC2 has nodes of the pool workers")
	}
	w.update(withPool)
}

func TestARecoveryThatWasKilledStillAsksForTheConfig(t *testing.T) {
	w := newWorld(t, "1.35.2", false)
	w.update(poolAndQueue)
	w.remove(names.PublishDir)
	w.Faults = statetest.Faults{FailAt: 3}
	if err := w.tryUpdate(poolAndQueue); !errors.Is(err, statetest.ErrFault) {
		t.Fatalf("got %v", err)
	}
	w.options.AllowPoolDeletion = true
	w.expectRefusal(func() error { return w.tryUpdate(stored) }, "pass your config with -f")
	w.update(poolAndQueue)
}
