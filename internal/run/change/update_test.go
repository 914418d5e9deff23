package change_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func TestOnlyTheFirstRunWithYesWrites(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	w.options.Yes = false
	if writes := w.countWrites(func() { w.update(on, "create queue", "--yes", "!Next") }); writes > 0 {
		t.Errorf("the preview made %d writes", writes)
	}
	w.options.Yes = true
	w.update(on, "kops update cluster --name "+statetest.Name)
	w.update(stored, "No changes", "ship our additional objects")
	w.UpdateCluster("1.36.2")
	if writes := w.countWrites(func() { w.update(stored, "No changes", "!Next") }); writes > 0 {
		t.Errorf("a second update made %d writes", writes)
	}
}

func TestTheCRDsAreKnownAsOursToo(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	w.Extend = false
	w.UpdateCluster("1.36.2")
	w.update(on)
	w.UpdateCluster("1.36.2")
	w.update(stored, "No changes", "!Next")
	w.Channel = true
	w.Save()
	w.update(stored)
	if left := len(w.Read(additional)); left > 0 {
		t.Errorf("%d bytes are left in the additional objects", left)
	}
}

func TestAFaultAtAnyStoreWrite(t *testing.T) {
	w := newWorld(t, "1.35.2", false)
	const theirs = "kind: Theirs # untouched\n"
	w.Write(additional, theirs)
	w.update(strings.Replace(withPool, "{", "{interruption: {enabled: false}, ", 1))
	before := w.Render(stored)
	after := w.Render(strings.Replace(withPool, "{", "{interruption: {enabled: true}, ", 1))

	// Each run gets one write further than the last, and loses the reply to it.
	for faults := 0; ; faults++ {
		w.Faults = statetest.Faults{FailAt: 1, LoseReply: true}
		err := w.run(after)
		if err == nil {
			if want := len(after.Files) + 4; faults != want {
				t.Errorf("%d faults, want %d: the revision with its index, the channel, the history and the additional objects", faults, want)
			}
			break
		}
		if !errors.Is(err, statetest.ErrFault) || faults > 100 {
			t.Fatalf("after %d faults: %v", faults, err)
		}
		w.expectQueue(true)
		if got := w.Published(); !cmp.Equal(got, before) && !cmp.Equal(got, after) {
			t.Fatalf("after %d faults, the published package is neither the old nor the new", faults)
		}
	}
	w.Faults.FailAt = 0
	w.update(stored, "No changes")
	if file := w.Read(additional); !strings.HasSuffix(file, theirs) || !strings.Contains(file, "INTERRUPTION_QUEUE") {
		t.Errorf("the additional objects are:\n%s", file)
	}
}

func TestNothingIsPublishedUntilAWSHasIt(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.AWS = cloudtest.Intercept(w.AWS, func(operation string, send func() (any, error)) (any, error) {
		if operation == "PutRolePolicy" {
			return nil, cloudtest.Error("AccessDenied", "no")
		}
		return send()
	})
	if err := w.run(w.Render(on)); err == nil || w.Published() != nil || w.Read(additional) != "" {
		t.Errorf("got %v, and something is published", err)
	}
}

func TestChangeOfDelivery(t *testing.T) {
	w := newWorld(t, "1.36.2", false)
	w.update(on)
	w.UpdateCluster("1.36.2")

	w.Channel = true
	w.Save()
	w.update(stored, "stop shipping our additional objects", "kops rolling-update cluster", "!kubectl")
	if file := w.Read(additional); file != "" {
		t.Fatalf("delivered in both ways:\n%s", file)
	}
	w.UpdateCluster("1.36.2")
	w.update(stored, "No changes", "!Next")

	w.Channel = false
	w.Save()
	w.update(stored, "ship our additional objects")
	if !strings.Contains(w.Read(additional), "kind: CronJob") || !strings.Contains(w.Read(channel), "patcher.yaml") {
		t.Error("the objects are not delivered, or the channel no longer serves a control plane that still lists it")
	}
}

func TestStaleUserData(t *testing.T) {
	w := newWorld(t, "1.35.2", true)
	w.update(withPool, "!warning: kops has")
	old := w.Render(stored)

	w.Groups["workers"] = 50
	w.Save()
	w.update(stored, "kops has not applied the edits", "InstanceGroup workers", "copy the user data")

	w.UpdateCluster("1.35.2")
	w.refuses(old, "no node could boot from the EC2NodeClass workers")
	w.update(stored, "kops has changed the node config of workers", "!yet to apply")
	w.update(stored, "No changes", "!warning")
}

func TestTerraformTarget(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.options.Target, w.options.Out = plan.Terraform, t.TempDir()
	if writes := w.countWrites(func() { w.update(on, "Wrote the package", "includes the module", "publishes nothing") }); writes != 1 { // the target
		t.Fatalf("%d writes before Terraform had run", writes)
	}
	w.options.Target, w.options.SwitchTarget = plan.Direct, true // in Terraform's place
	w.update(on)

	w.options.Target, w.options.Kube.CloudOnly = plan.Terraform, true
	module := func() string {
		data, _ := os.ReadFile(filepath.Join(w.options.Out, statetest.Name, "terraform/main.tf"))
		return string(data)
	}
	whole := module()
	w.update(off, "Published", "!Remove our module")
	if got, want := strings.Count(module(), "resource "), strings.Count(whole, "resource "); got != want {
		t.Fatalf("the module keeps %d of %d resources while the cluster may use them:\n%s", got, want, module())
	}
	w.wait(time.Hour)
	if w.update(stored, "Wrote the package", "Remove our module"); module() != "" {
		t.Errorf("the module is still there:\n%s", module())
	}
	w.expectQueue(true)
}

func TestTheTerraformTargetNeverHasKopsApplyDirectly(t *testing.T) {
	w := newWorld(t, "1.35.2", false)
	w.update(withPool) // in Terraform's place
	w.options.Target, w.options.Out, w.options.SwitchTarget = plan.Terraform, t.TempDir(), true
	w.Groups["workers"] = 50
	w.Save()
	kops := w.Open().Commands.Kops("update cluster")
	w.update(stored, "has not applied the edits", kops+" --target terraform\n", "terraform apply\n", "!"+kops+" --yes", "!cluster --yes")
}

func TestAdditionalObjectsAreKeptInOrder(t *testing.T) {
	w := newWorld(t, "1.35.2", false)
	w.update(withPool)
	want := w.Read(additional)
	documents := strings.Split(want, "\n---\n")
	slices.Reverse(documents)
	w.Write(additional, strings.Join(documents, "\n---\n"))
	w.update(stored, "!No changes")
	if w.Read(additional) != want {
		t.Errorf("the file is:\n%s", w.Read(additional))
	}
}

func TestWaitingDoesNotPublishWhatDeleteHasWithdrawn(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.connect()
	w.options.Timeout = time.Minute
	w.options.Progress = writerFunc(func(line []byte) {
		if strings.HasPrefix(string(line), "Waiting") {
			w.api.Deliver()
			cloudtest.Must(0, cloudtest.Must(w.Open().Folder(t.Context())).Withdraw(t.Context()))
		}
	})
	_, err := w.options.UpdateAndWait(t.Context(), w.Open(), change.Rendered(w.Render(off)))
	if err == nil || cloudtest.Must(w.Open().Folder(t.Context())).Serving() {
		t.Errorf("got %v, and the channel is:\n%s", err, w.Read(channel))
	}
}

func TestAPackageThatWasRenderedEarlierUndoesNoRevision(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update(on)
	publish := func(dir string, p *addons.Package) func() error {
		w.options.RenderedFrom = store.Origin(dir, p)
		return func() error { return w.run(p) }
	}
	dir, early := t.TempDir(), w.Render(withPool)
	cloudtest.Must(0, store.WriteOrigin(dir, early, w.Published()))
	w.update("{controller: {replicas: 2}}")
	w.expectRefusal(publish(dir, early), "was published after this package was rendered")

	cloudtest.Must(0, store.WriteOrigin(dir, early, w.Published()))
	for range 2 { // the second time, the revision in force is its own
		cloudtest.Must(0, publish(dir, early)())
	}
}
