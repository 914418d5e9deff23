package change_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const everything = "{interruption: {enabled: true}, iam: {policyType: managed}, controller: {serviceMonitor: {enabled: true}}, nodePools: {workers: {}}}"

// newRunningWorld is a cluster that has applied our channel, and has more objects.
func newRunningWorld(t *testing.T, extend bool, more string) *world {
	t.Parallel()
	w := newSerialWorld(t, "1.35.2", true, extend)
	w.update(everything)
	w.runs()
	w.api.Add(more)
	w.options.AllowPoolDeletion = true
	return w
}

func (w *world) delete() error {
	w.output.Reset()
	return w.options.Delete(w.t.Context(), w.Open())
}

func (w *world) resources() int {
	return len(cloudtest.Must(cloud.NewPlan(w.t.Context(), w.AWS, statetest.Name, nil)).Changes)
}

func (w *world) deleted() []string {
	var resources []string
	for _, write := range w.api.Writes {
		if object, ok := strings.CutPrefix(write, "delete "); ok {
			resources = append(resources, strings.Split(object, "/")[0])
		}
	}
	return resources
}

// stops expects delete to fail with a text, and AWS and the published package to be as they were.
func (w *world) stops(text string) {
	w.t.Helper()
	before := w.resources()
	if err := w.delete(); err == nil || !strings.Contains(err.Error(), text) {
		w.t.Fatalf("got %v, want %q", err, text)
	}
	if w.Published() == nil || w.resources() != before {
		w.t.Fatalf("%d of %d AWS resources are left, or the package is gone", w.resources(), before)
	}
}

func (w *world) refusesToDelete(text string) {
	w.t.Helper()
	w.expectRefusal(w.delete, text)
}

func instance(id, cluster, pool, state string) cloudtest.Instance {
	tags := map[string]string{"kubernetes.io/cluster/" + cluster: "owned"}
	if pool != "" {
		tags["karpenter.sh/nodepool"] = pool
	}
	return cloudtest.Instance{ID: id, State: state, Tags: tags}
}

func claim(pool string) string {
	return "{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: node, labels: {karpenter.sh/nodepool: " + pool + "}}, spec: {nodeClassRef: {kind: EC2NodeClass}}}"
}

func TestEverythingGoesDespiteAFaultAtEachStoreWrite(t *testing.T) {
	for name, extend := range map[string]bool{"extend": true, "standalone": false} {
		t.Run(name, func(t *testing.T) {
			w := newRunningWorld(t, extend, "")
			shipped := lists.Filter(cloudtest.Must(w.Render("").Objects()), func(o *kube.Object) bool { return o.GetKind() != kube.CRD })
			for faults := 0; ; faults++ {
				w.Faults = statetest.Faults{FailAt: 1, LoseReply: true}
				err := w.delete()
				if err == nil && faults > 2 {
					break
				}
				if !errors.Is(err, statetest.ErrFault) || faults > 100 {
					t.Fatalf("after %d faults: %v", faults, err)
				}
			}
			if deleted := w.deleted(); len(deleted) != len(shipped) || deleted[0] != "nodepools" || deleted[1] != "ec2nodeclasses" {
				t.Errorf("deleted %v, want the pool, its class and then the rest of %v", deleted, kube.Names(shipped))
			}
			if w.Published() != nil || w.resources() > 0 {
				t.Errorf("%d AWS resources are left, or the package is", w.resources())
			}
			if w.Read("addons/kops-karpenter/channel.yaml") == "" {
				t.Error("the channel that spec.addons lists is gone")
			}
		})
	}
}

func TestNothingGoesUnasked(t *testing.T) {
	w := newRunningWorld(t, false, "")
	w.options.Yes = false
	if writes := w.countWrites(func() { cloudtest.Must(0, w.delete()) }); writes > 0 {
		t.Errorf("the preview made %d writes", writes)
	}
	w.options.Yes, w.options.AllowPoolDeletion = true, false
	w.refusesToDelete("--allow-pool-deletion")
}

func TestNoNodeIsOrphaned(t *testing.T) {
	for want, objects := range map[string]string{
		"of pools that are not ours": claim("theirs"),
		"uses our EC2NodeClass":      "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs}, spec: {template: {spec: {nodeClassRef: {name: workers}}}}}",
	} {
		t.Run(want, func(t *testing.T) { newRunningWorld(t, false, objects).refusesToDelete(want) })
	}
	t.Run("a node that does not drain", func(t *testing.T) {
		w := newRunningWorld(t, false, claim("workers"))
		w.stops("still waiting for nodeclaim/node")
		w.stops("still waiting for nodeclaim/node") // with its pool gone
		if deleted := w.deleted(); !slices.Equal(deleted, []string{"nodepools"}) {
			t.Errorf("deleted %v", deleted)
		}
	})
	t.Run("an instance without its NodeClaim", func(t *testing.T) {
		w := newRunningWorld(t, false, "")
		w.Account.Instances = []cloudtest.Instance{instance("i-1", statetest.Name, "workers", "stopped")}
		w.options.Kube.CloudOnly = true
		w.refusesToDelete("would orphan the instance i-1")
		w.connect()
		w.stops("still waiting for i-1")
		if slices.Contains(w.deleted(), "deployments") {
			t.Error("the controller is gone")
		}
	})
}

func TestTheQueueOutlivesItsLastReader(t *testing.T) {
	newRunningWorld(t, true, statetest.ControllerPod("INTERRUPTION_QUEUE", "test-example-com-karpenter")).stops("to stop using the queue")
}

func TestOtherInstancesDoNotHoldDeleteBack(t *testing.T) {
	w := newRunningWorld(t, true, "")
	w.Account.Instances = []cloudtest.Instance{
		instance("i-1", "other.example.com", "workers", "running"), instance("i-2", statetest.Name, "theirs", "running"),
		instance("i-3", statetest.Name, "", "running"), instance("i-4", statetest.Name, "workers", "terminated"),
	}
	if err := w.delete(); err != nil || w.resources() > 0 {
		t.Errorf("got %v, with %d AWS resources left", err, w.resources())
	}
}

func TestOnlyAClusterThatProvesItsIdentityIsTakenAtItsWord(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*statetest.API)
		refusal string
		isOther bool
	}{
		"another cluster":        {func(a *statetest.API) { a.Identify("other.example.com") }, "leads to other.example.com", true},
		"a cluster with no name": {func(a *statetest.API) { a.Identify("") }, "nothing in the context", false},
		"404 for everything":     {func(a *statetest.API) { a.Refuse = func(*http.Request) int { return http.StatusNotFound } }, "nothing in the context", false},
		"404 for each list": {func(a *statetest.API) {
			a.Refuse = func(r *http.Request) int { return map[bool]int{true: http.StatusNotFound}[r.URL.Query().Has("limit")] }
		}, "Not Found", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRunningWorld(t, false, "")
			w.api = w.NewAPI()
			w.connect()
			w.api.Add("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs, labels: {app.kubernetes.io/managed-by: kops-karpenter}}}")
			test.change(w.api)
			w.refusesToDelete(test.refusal)
			if test.isOther {
				w.refuses(w.Render(off), test.refusal)
			} else {
				w.update("{interruption: {enabled: false}, iam: {policyType: managed}}", held, test.refusal)
			}
			w.expectQueue(true)
		})
	}
}

func TestAPoolThatIsPassingToKopsStays(t *testing.T) {
	w := newRunningWorld(t, true, claim("workers"))
	w.UpdateCluster("1.36.2")
	if err := w.delete(); err != nil || slices.Contains(w.deleted(), "nodepools") || slices.Contains(w.deleted(), "ec2nodeclasses") {
		t.Errorf("got %v, and deleted %v", err, w.deleted())
	}
}

func TestItWaitsForKopsToStopShipping(t *testing.T) {
	w := newRunningWorld(t, true, "")
	w.Channel = false
	w.Save()
	w.update("")
	w.UpdateCluster("1.35.2")
	w.SetKopsTarget(store.Terraform)
	w.stops("--target terraform` and then `terraform apply`")
	w.SetKopsTarget(store.Direct)
	w.stops("first run `" + w.Open().Commands.Kops("update cluster", "--yes"))
	if deleted := w.deleted(); len(deleted) > 0 {
		t.Fatalf("deleted %v, which the control plane could make again", deleted)
	}
	w.UpdateCluster("1.35.2")
	if err := w.delete(); err != nil || w.resources() > 0 {
		t.Errorf("got %v, with %d AWS resources left", err, w.resources())
	}
}

func TestACopyOfTheChannelMustGoFirst(t *testing.T) {
	w := newRunningWorld(t, true, "")
	w.Write("config", strings.Replace(w.Read("config"), w.Path("addons"), "https://example.com", 1))
	w.refusesToDelete("your copy of the channel")
}

func TestLeftoversOfALiveClusterStay(t *testing.T) {
	w := newRunningWorld(t, true, "")
	if err := w.options.CleanUp(t.Context(), statetest.Name, w.AWS); err == nil || !strings.Contains(err.Error(), "still exists") || w.resources() == 0 {
		t.Errorf("got %v, with %d AWS resources left", err, w.resources())
	}
}

func TestAPoolThatWasLeftBehindIsStillGuarded(t *testing.T) {
	w := newRunningWorld(t, true, "")
	const noPools = "{nodePools: {}}"
	w.options.Kube = kubeapi.Access{CloudOnly: true}
	for range 2 {
		w.options.AllowPoolDeletion = false
		if err := w.delete(); err != nil {
			t.Fatal(err)
		}
		if err := w.tryUpdate(noPools); err == nil || !strings.Contains(err.Error(), "drops the NodePool workers") {
			t.Fatalf("got %v", err)
		}
	}
	w.connect()
	w.options.AllowPoolDeletion = true
	if err := w.delete(); err != nil || !slices.Contains(w.deleted(), "nodepools") {
		t.Fatalf("got %v, and deleted %v", err, w.deleted())
	}
	w.update(noPools)
}

func TestKopsAppliesItsOwnAddonAgainWhereOursReplacedIt(t *testing.T) {
	for name, extend := range map[string]bool{"extend": true, "standalone": false} {
		t.Run(name, func(t *testing.T) {
			w := newRunningWorld(t, extend, "")
			w.Extend = true
			w.UpdateCluster("1.35.2")
			want := []string{"coredns.addons.k8s.io"}
			w.api.Record(want[0], "a")
			w.api.Record("karpenter.sh", "b")
			if extend {
				want = append(want, "karpenter.sh")
			}
			// No control plane runs here, so our controller is never replaced.
			if err := w.delete(); (err == nil) != extend || err != nil && !strings.Contains(err.Error(), "the controller to stop using") {
				t.Fatalf("got %v", err)
			}
			if got := w.api.Recorded(); !slices.Equal(got, want) {
				t.Errorf("kops has a record of %v, want %v", got, want)
			}
		})
	}
}
