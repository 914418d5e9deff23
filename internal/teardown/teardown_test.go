package teardown_test

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/dynamic/fake"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/cloud/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/state/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/teardown"
	"github.com/kops-karpenter/kops-karpenter/internal/update"
)

const everything = "{interruption: {enabled: true}, iam: {policyType: managed}, controller: {serviceMonitor: {enabled: true}}, nodePools: {workers: {}}}"

// A world is a cluster that has applied our channel. No controller runs in it.
type world struct {
	*statetest.Store
	t       *testing.T
	api     *fake.FakeDynamicClient
	client  *state.Client
	options teardown.Options
}

func newWorld(t *testing.T, extend bool, more string) *world {
	t.Parallel()
	w := &world{Store: statetest.New(t), t: t}
	w.options = teardown.Options{Yes: true, AllowPoolDeletion: true, Results: io.Discard, Progress: io.Discard}
	w.Extend, w.Channel = extend, true
	w.UpdateCluster("1.35.2")
	w.update(everything)

	w.api = w.API(more, cloudtest.Must(w.Render("").Objects())...)
	w.client = state.NewClient(statetest.Name, w.api)
	return w
}

func (w *world) update(spec string) {
	w.t.Helper()
	if err := w.tryUpdate(spec); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) tryUpdate(spec string) error {
	options := update.Options{
		Yes: true, Target: update.Direct, Now: time.Now, Results: io.Discard, Progress: io.Discard,
		Connect: func(string) (*state.Client, error) { return nil, state.ErrNoContext },
	}
	_, err := update.Run(w.t.Context(), w.Open(), w.Render(spec), options)
	return err
}

func (w *world) run() error { return teardown.Run(w.t.Context(), w.Open(), w.client, w.options) }

func (w *world) resources() int {
	return len(cloudtest.Must(cloud.NewPlan(w.t.Context(), w.AWS, statetest.Name, nil)).Changes)
}

func (w *world) deleted() []string {
	var resources []string
	for _, action := range w.api.Actions() {
		if action.GetVerb() == "delete" {
			resources = append(resources, action.GetResource().Resource)
		}
	}
	return resources
}

// stops expects an error with a text, or none, and AWS and the published package as they were.
func (w *world) stops(text string) {
	w.t.Helper()
	before := w.resources()
	if err := w.run(); (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		w.t.Fatalf("got %v, want %q", err, text)
	}
	if _, err := w.Open().Published(w.t.Context()); err != nil || w.resources() != before {
		w.t.Fatalf("%d of %d AWS resources are left, and of the package: %v", w.resources(), before, err)
	}
}

// refuses expects it to stop before any change.
func (w *world) refuses(text string) {
	w.t.Helper()
	w.Faults.Writes = 0
	w.stops(text)
	if w.Faults.Writes > 0 || len(w.deleted()) > 0 {
		w.t.Fatalf("it made %d writes and deleted %v", w.Faults.Writes, w.deleted())
	}
}

func claim(pool string) string {
	return "{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: node, labels: {karpenter.sh/nodepool: " + pool + "}}}"
}

func TestEverythingGoesDespiteAFaultAtEachStoreWrite(t *testing.T) {
	for name, extend := range map[string]bool{"extend": true, "standalone": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, extend, "")
			shipped := kube.Filter(cloudtest.Must(w.Render("").Objects()), func(o *kube.Object) bool { return o.GetKind() != kube.CRD })
			for faults := 0; ; faults++ {
				w.Faults = statetest.Faults{FailAt: 1, LoseReply: true}
				err := w.run()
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
			if _, err := w.Open().Published(t.Context()); !errors.Is(err, fs.ErrNotExist) || w.resources() > 0 {
				t.Errorf("%d AWS resources are left, and of the package: %v", w.resources(), err)
			}
			if w.Read("addons/kops-karpenter/channel.yaml") == "" {
				t.Error("the channel that spec.addons lists is gone")
			}
		})
	}
}

func TestNothingGoesUnasked(t *testing.T) {
	w := newWorld(t, false, "")
	w.options.Yes = false
	w.refuses("")
	w.options.Yes, w.options.AllowPoolDeletion = true, false
	w.refuses("--allow-pool-deletion")
}

func TestNoNodeIsOrphaned(t *testing.T) {
	for want, objects := range map[string]string{
		"of pools that are not ours": claim("theirs"),
		"uses our EC2NodeClass":      "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs}, spec: {template: {spec: {nodeClassRef: {name: workers}}}}}",
	} {
		t.Run(want, func(t *testing.T) { newWorld(t, false, objects).refuses(want) })
	}
	t.Run("a node that does not drain", func(t *testing.T) {
		w := newWorld(t, false, claim("workers"))
		w.stops("still waiting for nodeclaim/node")
		w.stops("still waiting for nodeclaim/node") // with its pool gone
		if deleted := w.deleted(); !slices.Equal(deleted, []string{"nodepools"}) {
			t.Errorf("deleted %v", deleted)
		}
	})
	t.Run("an instance without its NodeClaim", func(t *testing.T) {
		w := newWorld(t, false, "")
		w.Instances = []string{"i-1"}
		client := w.client
		w.client = nil
		w.refuses("would orphan the instance i-1")
		w.client = client
		w.stops("still waiting for i-1")
		if slices.Contains(w.deleted(), "deployments") {
			t.Error("the controller is gone")
		}
	})
}

func TestTheQueueOutlivesItsLastReader(t *testing.T) {
	newWorld(t, true, statetest.ControllerPod("INTERRUPTION_QUEUE", "test-example-com-karpenter")).stops("to stop using the queue")
}

func TestAnotherClustersContextIsRefused(t *testing.T) {
	newWorld(t, true, statetest.ControllerPod("CLUSTER_NAME", "other.example.com")).refuses("leads to other.example.com")
}

func TestAPoolThatIsPassingToKopsStays(t *testing.T) {
	w := newWorld(t, true, claim("workers"))
	w.UpdateCluster("1.36.2")
	if err := w.run(); err != nil || slices.Contains(w.deleted(), "nodepools") || slices.Contains(w.deleted(), "ec2nodeclasses") {
		t.Errorf("got %v, and deleted %v", err, w.deleted())
	}
}

func TestItWaitsForKopsToStopShipping(t *testing.T) {
	w := newWorld(t, true, "")
	w.Channel = false
	w.Save()
	w.update("")
	w.UpdateCluster("1.35.2")
	w.options.KeepAWS = true
	w.stops("--target terraform` and then `terraform apply`")
	w.options.KeepAWS = false
	w.stops("first run `" + w.Open().Command("kops update cluster", "--yes"))
	if deleted := w.deleted(); len(deleted) > 0 {
		t.Fatalf("deleted %v, which the control plane could make again", deleted)
	}
	w.UpdateCluster("1.35.2")
	if err := w.run(); err != nil || w.resources() > 0 {
		t.Errorf("got %v, with %d AWS resources left", err, w.resources())
	}
}

func TestACopyOfTheChannelMustGoFirst(t *testing.T) {
	w := newWorld(t, true, "")
	w.Write("config", strings.Replace(w.Read("config"), w.Path("addons"), "https://example.com", 1))
	w.refuses("your copy of the channel")
}

func TestLeftoversOfALiveClusterStay(t *testing.T) {
	w := newWorld(t, true, "")
	if err := teardown.Leftovers(t.Context(), statetest.Name, w.AWS, w.options); err == nil || !strings.Contains(err.Error(), "still exists") || w.resources() == 0 {
		t.Errorf("got %v, with %d AWS resources left", err, w.resources())
	}
}

func TestAPoolThatWasLeftBehindIsStillGuarded(t *testing.T) {
	w := newWorld(t, true, "")
	const noPools = "{nodePools: {}}"
	client := w.client
	w.client = nil
	for range 2 {
		if err := w.run(); err != nil {
			t.Fatal(err)
		}
		if err := w.tryUpdate(noPools); err == nil || !strings.Contains(err.Error(), "drops the NodePool workers") {
			t.Fatalf("got %v", err)
		}
	}
	w.client = client
	if err := w.run(); err != nil || !slices.Contains(w.deleted(), "nodepools") {
		t.Fatalf("got %v, and deleted %v", err, w.deleted())
	}
	w.update(noPools)
}

func TestKopsAppliesItsOwnAddonAgainWhereOursReplacedIt(t *testing.T) {
	for name, extend := range map[string]bool{"extend": true, "standalone": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, extend, "")
			w.Extend = true
			w.UpdateCluster("1.35.2")
			want := []string{"coredns.addons.k8s.io"}
			if extend {
				want = append(want, "karpenter.sh")
			}
			// No control plane runs here, so our controller is never replaced.
			if err := w.run(); (err == nil) != extend || err != nil && !strings.Contains(err.Error(), "the controller to stop using") {
				t.Fatalf("got %v", err)
			}
			if got := cloudtest.Must(w.client.Applied(t.Context(), statetest.Recorded)); !slices.Equal(got, want) {
				t.Errorf("kops has a record of %v, want %v", got, want)
			}
		})
	}
}
