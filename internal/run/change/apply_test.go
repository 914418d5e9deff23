package change_test

import (
	"bufio"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

// apply runs Apply with a version of kops, and returns the order of what happened.
func (w *world) apply(version, spec string, flags ...string) (events string, err error) {
	program := kopscli.Program{Path: w.Kops(version, !w.unrehearsed), Flags: flags}
	var order []string
	run := w.options
	run.Timeout = time.Minute
	run.Results = writerFunc(func(data []byte) {
		if line := string(data); strings.HasPrefix(line, "kops: ") && strings.Contains(line, "--yes") {
			order = append(order, "kops")
			w.Apply(version)
		}
		_, _ = w.output.Write(data)
	})
	run.Progress = writerFunc(func(data []byte) {
		for lines := bufio.NewScanner(strings.NewReader(string(data))); lines.Scan(); {
			switch word, _, _ := strings.Cut(lines.Text(), " "); word {
			case "Published", "Restored", "Deleted", "Stored":
				order = append(order, strings.ToLower(word))
			case "Set":
				order = append(order, "restrained")
			case "Patched":
				order = slices.Compact(append(order, "patched"))
			case "Waiting":
				w.api.Deliver()
			}
		}
		_, _ = w.output.Write(data)
	})
	w.output.Reset()
	w.shown, err = run.Apply(w.t.Context(), w.Open(), w.Renderer(statetest.Files(spec)), program, nil)
	return strings.Join(order, " "), err
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func (w *world) expectApply(version, spec, want string) {
	w.t.Helper()
	if got, err := w.apply(version, spec); err != nil || got != want {
		w.t.Fatalf("got %q and %v, want %q\n%s", got, err, want, &w.output)
	}
}

// These tests are not parallel: a program that one has just written can be "busy" in a process that another forks.

func TestApplyRunsKopsOnceIfItCanBeRehearsed(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", false, true)
	w.runs()
	w.expectApply("1.36.2", on, "published kops patched")
	w.expectQueue(true)
	w.expectApply("1.36.2", stored, "kops")

	w.Groups["workers"], w.unrehearsed = 50, true
	w.Save()
	w.expectApply("1.36.2", off, "kops published kops patched")
	if kube.IsPatched(w.api.Get(kube.Deployment, "karpenter")) {
		t.Error("the setting is still there")
	}
}

func TestApplyRevokesOnceTheClusterHasTheChange(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, false)
	w.connect()
	w.expectApply("1.36.2", on, "kops published")
	w.expectApply("1.36.2", off, "kops published")
	w.expectQueue(false)
}

func TestApplyCopiesTheUserDataThatKopsWrites(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, false)
	w.update(off)
	w.runs()
	w.Groups["workers"], w.Groups["new"] = 50, 110
	w.Save()
	w.expectApply("1.36.2", stored, "kops published")
	w.update(stored, "No changes", "!warning", "!Next")
}

func TestApplyPublishesFirstWhereKopsWouldTakeSomethingAway(t *testing.T) {
	t.Run("the pools pass to kops", func(t *testing.T) {
		w := newSerialWorld(t, "1.35.2", true, true)
		w.update(withPool)
		if got, err := w.apply("1.36.2", stored); err != nil || !strings.HasPrefix(got, "published kops") {
			t.Errorf("got %q and %v\n%s", got, err, &w.output)
		}
	})
	t.Run("the move to standalone mode", func(t *testing.T) {
		w := newSerialWorld(t, "1.36.2", true, true)
		w.update(withPool)
		w.runs()
		w.Extend = false
		w.Save()
		w.expectApply("1.36.2", stored, "published kops")
		w.update(stored, "No changes")
	})
}

func TestApplyRefusesBeforeKopsHasRun(t *testing.T) {
	w := newSerialWorld(t, "1.35.2", true, true)
	w.update(withPool)
	refuses := func(text, version, spec string, flags ...string) {
		t.Helper()
		w.expectRefusal(func() error {
			events, err := w.apply(version, spec, flags...)
			if events != "" {
				t.Errorf("this happened first: %s", events)
			}
			return err
		}, text)
	}
	refuses(needsFlag, "1.35.2", off)
	refuses("kops 1.99.0 is not supported", "1.99.0", stored)
	refuses("noSuchField", "1.35.2", "{noSuchField: 1}")
	for _, flag := range []string{"--instance-group=a", "--instance-group-roles", "--phase=network", "--target=terraform", "-y", "--state=s3://other"} {
		refuses(strings.Split(flag, "=")[0]+" is not passed to kops", "1.35.2", stored, flag)
	}
	w.connect()
	w.api.Identify("other.example.com")
	refuses("leads to other.example.com", "1.35.2", stored)
}

func TestApplyKeepsNodesBehindAControlPlaneThatKopsCannotSee(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, false)
	w.update(off)
	const nodeConfig, flag = "igconfig/node/workers/nodeupconfig.yaml", "--ignore-kubelet-version-skew"
	refused := func(running string, flags ...string) bool {
		t.Helper()
		w.Write(nodeConfig, "KubernetesVersion: "+running+"\n") // The spec has 1.34.3.
		events, err := w.apply("1.36.2", stored, flags...)
		if err != nil && (events != "" || !strings.Contains(err.Error(), flag)) {
			t.Fatalf("got %q and %v", events, err)
		}
		return err != nil
	}
	if !refused("1.33.5") || !refused("1.33.5", flag+"=false") || refused("1.33.5", flag) || refused("1.34.1") {
		t.Error("without a kubeconfig, only a new minor version without the flag must be refused")
	}
	if w.runs(); !refused("1.33.5") {
		t.Error("not refused although kops finds no node of the control plane")
	}
	w.api.Add(`{apiVersion: v1, kind: Node, metadata: {name: first, labels: {node-role.kubernetes.io/control-plane: ""}}}`)
	if refused("1.33.5") {
		t.Error("refused with the cluster's own context")
	}
	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[r.URL.Path == "/api/v1/nodes"]
	}
	if !refused("1.33.5") || refused("1.34.1") {
		t.Error("with credentials that may not list nodes, only a new minor version must be refused")
	}
	w.api.Refuse = nil
	if w.options.Kube.Config.Host = "tunnel"; !refused("1.33.5") {
		t.Error("not refused with a context that kops does not use")
	}
}

func TestApplyDeletesThePoolThatNothingPrunesOrNamesIt(t *testing.T) {
	for _, connected := range []bool{false, true} {
		w := newSerialWorld(t, "1.36.2", false, false)
		w.Groups["old"] = 110
		w.Save()
		w.expectApply("1.36.2", off, "published kops")
		if connected {
			w.runs()
		}
		delete(w.Groups, "old")
		w.Save()
		w.options.AllowPoolDeletion = true
		if connected {
			w.expectApply("1.36.2", stored, "published kops deleted")
			w.expect("!delete --ignore-not-found")
		} else {
			w.expectApply("1.36.2", stored, "published kops")
			w.expect("delete --ignore-not-found nodepool/old ec2nodeclass/old")
		}
		if w.api.Get(kube.NodePool, "old") != nil || w.api.Get(kube.NodeClass, "old") != nil {
			t.Error("the pool or its class is still there")
		}
	}
}

func TestWaitingOutlastsAnAPIServerThatIsAway(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.connect()
	var away atomic.Bool
	w.api.Refuse = func(*http.Request) int { return map[bool]int{true: http.StatusForbidden}[away.Load()] }
	w.options.Timeout = time.Minute
	var waits int
	w.options.Progress = writerFunc(func(data []byte) {
		if strings.HasPrefix(string(data), "Waiting") {
			waits++
			away.Store(waits == 1)
			w.api.Deliver()
		}
	})
	if _, err := w.options.UpdateAndWait(t.Context(), w.Open(), w.Renderer(statetest.Files(on))); err != nil || waits != 2 {
		t.Errorf("got %v after %d waits", err, waits)
	}
}

func TestApplyWithoutYesShowsBothPreviews(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", false, false)
	w.options.Yes, w.Groups["new"] = false, 110
	w.Save()
	if writes := w.countWrites(func() { w.expectApply("1.36.2", on, "") }); writes > 0 {
		t.Errorf("%d writes", writes)
	}
	w.expect("~ ManagedFile/igconfig/node/new/nodeupconfig.yaml", "create queue", "!a secret")
	w.options.Details = true
	w.expectApply("1.36.2", on, "")
	w.expect("a secret")
}

func TestWaitingNeedsEvidenceAndAnEnd(t *testing.T) {
	w := newStandaloneWorld(t, false)
	wait := func(text string) {
		t.Helper()
		_, err := w.options.UpdateAndWait(t.Context(), w.Open(), w.Renderer(statetest.Files(on)))
		if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want %q", err, text)
		}
	}
	wait("it is not known whether")
	w.connect()
	wait("until you run `kops update cluster")
	w.UpdateCluster("1.36.2")
	wait("still waiting for the control plane")

	w.api.Deliver()
	controller := w.api.Get(kube.Deployment, "karpenter")
	delete(controller.Object, "status")
	w.api.Put(controller)
	wait("still waiting for Karpenter")
	w.api.Deliver()
	wait("")

	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[strings.HasSuffix(r.URL.Path, "/nodepools")]
	}
	if _, err := w.options.UpdateAndWait(t.Context(), w.Open(), w.Renderer(nil)); err == nil {
		t.Errorf("with the pools unknown: got %v", err)
	}
}
