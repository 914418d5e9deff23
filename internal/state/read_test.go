package state_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const ourPool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a, managedFields: [{manager: kops-karpenter, operation: Apply}]}}"

func newCluster(t *testing.T) (*statetest.Store, *statetest.API) {
	s := statetest.New(t)
	s.UpdateCluster("1.36.2")
	api := s.NewAPI()
	api.Add(ourPool)
	return s, api
}

func read(t *testing.T, s *statetest.Store, access kubeapi.Access) (*state.State, *state.Systems) {
	t.Helper()
	c := s.Open()
	c.ReachThrough(access)
	found, systems, err := state.Read(t.Context(), c.Sources(), state.ForPlan(&contents.Package{}))
	if err != nil {
		t.Fatal(err)
	}
	return found, systems
}

func TestThereIsNoClientBeforeTheClusterHasProvedItsIdentity(t *testing.T) {
	s, api := newCluster(t)
	if found, systems := read(t, s, api.Access()); systems.Cluster == nil || len(found.Pools.Value) != 1 {
		t.Fatalf("the right cluster: got %v", found.Pools)
	}
	api.Identify("")
	if found, systems := read(t, s, api.Access()); systems.Cluster != nil || found.Pools.Err == nil || systems.Refresh(t.Context()).Pools.Err == nil {
		t.Errorf("a cluster that does not say who it is: got %v", found.Pools)
	}
	api.Identify("other.example.com")
	c := s.Open()
	c.ReachThrough(api.Access())
	if _, _, err := state.Read(t.Context(), c.Sources(), state.ForPlan(&contents.Package{})); !errors.Is(err, state.ErrOtherCluster) {
		t.Errorf("another cluster: got %v", err)
	}
}

func TestTheCurrentContextIsNotTakenForTheCluster(t *testing.T) {
	s, _ := newCluster(t)
	kubeconfig := filepath.Join(t.TempDir(), "config")
	cloudtest.Must(0, os.WriteFile(kubeconfig,
		[]byte("current-context: any\ncontexts: [{name: any, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: 'http://127.0.0.1:9'}}]"), 0o600))
	if found, _ := read(t, s, kubeapi.Access{Kubeconfig: kubeconfig}); found.Commands.Context != "" || found.Pools.Err == nil {
		t.Errorf("it asked the context %q", found.Commands.Context)
	}
}

func TestNotFoundMeansNoneOnlyForAKindThatNeedsACRD(t *testing.T) {
	s, api := newCluster(t)
	for resource, wantUnknown := range map[string]bool{"nodepools": false, "servicemonitors": false, "nodeclaims": false, "cronjobs": true, "pods": true} {
		api.Refuse = func(r *http.Request) int {
			return map[bool]int{true: http.StatusNotFound}[strings.HasSuffix(r.URL.Path, "/"+resource)]
		}
		found, _ := read(t, s, api.Access())
		if err := errors.Join(found.Pools.Err, found.Labelled.Err, found.Claims.Err, found.Running.Err); (err != nil) != wantUnknown {
			t.Errorf("404 for %s: got %v", resource, err)
		}
	}
}

func TestAPartThatWasNotReadIsUnknown(t *testing.T) {
	s, api := newCluster(t)
	if found, _ := read(t, s, api.Access()); found.Nodes.Err == nil || found.Queue.Err == nil {
		t.Errorf("got %v and %v", found.Nodes, found.Queue)
	}
}

func TestWritesNameTheObjectThatWasReadAndNeedTheLock(t *testing.T) {
	s, api := newCluster(t)
	api.Record("a", "1")
	api.Record("b", "2")
	found, systems := read(t, s, api.Access())
	client, pools := systems.Cluster, []*kube.Object{found.Pools.Value[0].Raw}
	api.Refuse = func(r *http.Request) int {
		// With the UID, the API server refuses to touch an object that has been made anew, or to create one.
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "nodepools") &&
			!strings.Contains(string(cloudtest.Must(io.ReadAll(cloudtest.Must(r.GetBody())))), `"uid":"`+string(pools[0].GetUID())) {
			return http.StatusBadRequest
		}
		return 0
	}
	write := func(ctx context.Context) error {
		return errors.Join(client.Unpatch(ctx, pools), client.ForgetAddons(ctx, []string{"a"}), client.Delete(ctx, pools), client.Delete(ctx, pools))
	}

	locked, unlock, err := store.Lock(t.Context(), s.Open().PublishDir(), "delete", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	s.Write("addons/kops-karpenter/lock.yaml", "id: another")
	if err := write(locked); !errors.Is(err, store.ErrLockLost) || len(api.Writes) > 0 {
		t.Fatalf("without the lock: got %v, and %v", err, api.Writes)
	}
	if err := write(t.Context()); err != nil || api.Get(kube.NodePool, "a") != nil || !slices.Equal(api.Recorded(), []string{"b"}) {
		t.Errorf("got %v, after %v", err, api.Writes)
	}
}
