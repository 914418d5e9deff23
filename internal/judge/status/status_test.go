package status_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	opstatus "github.com/awslabs/operatorpkg/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/status"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// A world is a cluster that the real update has published for.
type world struct {
	*statetest.Store
	t       *testing.T
	api     *statetest.API
	sources state.Sources
}

func newWorld(t *testing.T, extend, byChannel bool) *world {
	t.Parallel()
	w := &world{Store: statetest.New(t), t: t}
	w.api, w.Extend, w.Channel = w.NewAPI(), extend, byChannel
	w.UpdateCluster("1.36.2")
	w.sources = state.Sources{Cluster: statetest.Name, StateStore: "file://" + w.Dir, Kube: w.api.Access(), Timeout: time.Minute,
		AWS: func(context.Context, string) (*cloud.Clients, error) { return w.Account.Clients(), nil }}
	return w
}

// update returns the revision that it has published.
func (w *world) update(spec string) string {
	w.t.Helper()
	run := change.Run{Yes: true, Kube: w.api.Access(), Results: io.Discard, Progress: io.Discard}
	run.Target = plan.Direct
	if _, err := run.Update(w.t.Context(), w.Open(), w.Renderer(statetest.Files(spec))); err != nil {
		w.t.Fatal(err)
	}
	return cloudtest.Must(w.Open().Folder(w.t.Context())).Revision()
}

// expect wants a verdict of "yes", "no" or "unknown" on whether the cluster has what is published, and each of the texts.
func (w *world) expect(upToDate string, texts ...string) {
	w.t.Helper()
	s, _, err := state.Read(w.t.Context(), w.sources, state.ForStatus())
	if err != nil {
		w.t.Fatal(err)
	}
	// The API in memory serves no Nodes.
	if s.Claims.Err == nil {
		s.Nodes.Err = nil
	}
	r, got := status.Of(s, time.Now()), "unknown"
	if r.UpToDate != nil {
		got = map[bool]string{true: "yes", false: "no"}[*r.UpToDate]
	}
	text := textOf(r)
	if got != upToDate {
		w.t.Fatalf("up to date: got %s, want %s:\n%s", got, upToDate, text)
	}
	for _, want := range texts {
		if !strings.Contains(strings.Join(strings.Fields(text), " ")+" ", want) {
			w.t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

func textOf(r *status.Report) string {
	var text strings.Builder
	cloudtest.Must(0, r.WriteText(&text))
	return text.String()
}

const (
	first  = "{interruption: {enabled: true}, nodePools: {workers: {nodePool: {weight: 1}}}}"
	second = "{interruption: {enabled: false}, nodePools: {workers: {nodePool: {weight: 2}}}}"
)

func TestARevisionIsFollowedIntoTheCluster(t *testing.T) {
	w := newWorld(t, false, false)
	w.expect("yes", "Mode none", "not installed")
	a := w.update(first)
	w.expect("no", "Published "+a+" Shipped none", "Live no stored", "until you run `kops-karpenter apply", "workers - missing", "does not read it")
	w.UpdateCluster("1.36.2")
	w.expect("no", "Shipped "+a+" Live no stored", "waiting for the control plane")
	w.api.Deliver()
	w.expect("yes", "standalone, rendered for kops 1.36.2", "Live "+a+" Pending nothing", "0 waiting, 0 in flight Published")

	b := w.update(second)
	w.expect("no", "Published "+b+" Shipped "+a+", an earlier one Live "+a+", an earlier one", "Held back removing from AWS")
	w.UpdateCluster("1.36.2")
	w.expect("no", "Shipped "+b+" Live "+a, "the cluster still uses")
	w.api.Deliver()
	w.expect("yes", "Live "+b+" Pending nothing", "it waits only for the next")
}

func TestAChangeAfterTheDeliveryCounts(t *testing.T) {
	w := newWorld(t, false, true)
	w.update(first)
	w.api.Deliver()
	w.expect("yes", "the control plane reads our channel")
	w.api.Remove(func(o *kube.Object) bool { return o.GetKind() == kube.NodePool })
	w.expect("no", "Live no stored", "nodepool/workers is missing")
	w.api.Deliver()

	queue := cloudtest.Must(w.AWS.SQS.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new(names.Cluster(statetest.Name).Queue())}))
	cloudtest.Must(w.AWS.SQS.DeleteQueue(t.Context(), &sqs.DeleteQueueInput{QueueUrl: queue.QueueUrl}))
	w.expect("no", "which does not exist", "AWS lacks")
}

func TestAPatchIsPendingUntilItIsApplied(t *testing.T) {
	w := newWorld(t, true, true)
	w.update("{interruption: {enabled: false}, nodePools: {workers: {nodePool: {weight: 2}, nodeClass: {detailedMonitoring: true}}}}")
	w.api.Deliver()
	w.expect("no", "Live no stored", "waiting for the patcher to patch ec2nodeclass/workers, nodepool/workers")

	pool := w.api.Get(kube.NodePool, "workers")
	pool.Object["spec"] = map[string]any{"weight": int64(7)}
	pool.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl-patch", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:weight":{}}}`)}})
	w.api.Put(pool)
	w.expect("no", "spec.weight (set by kubectl-patch)")
}

func TestASourceOutOfReach(t *testing.T) {
	w := newWorld(t, false, false)
	revision := w.update(first)
	all := w.sources
	w.sources.Kube = kubeapi.Access{Kubeconfig: os.DevNull}
	w.expect("no", "until you run `kops-karpenter apply", "--kubeconfig "+os.DevNull)
	w.UpdateCluster("1.36.2")
	w.api.Deliver()
	w.expect("unknown", "Controller unknown", "0 waiting", "Shipped "+revision+" Live unknown Pending unknown Pods unknown Pools unknown NOT SEEN Kubernetes")

	w.sources = all
	w.sources.StateStore = ""
	w.expect("unknown", "Mode unknown", "1 of 1 available", "Published unknown", "workers workers", "KOPS_STATE_STORE")

	w.sources = all
	w.sources.AWS = func(context.Context, string) (*cloud.Clients, error) { return nil, io.ErrUnexpectedEOF }
	w.expect("unknown", "Queue unknown", "Live "+revision, "AWS: unexpected EOF")

	w.sources = all
	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusForbidden}[strings.HasSuffix(r.URL.Path, "/nodeclaims")]
	}
	w.expect("yes", "? ? ? ?", "Forbidden")
	if len(w.api.Writes) > 0 {
		t.Errorf("it wrote: %v", w.api.Writes)
	}
}

func TestTheExampleInTheManual(t *testing.T) {
	s := &state.State{Cluster: "shop.example.com", Commands: shell.Commands{Cluster: "shop.example.com"}}
	addPool := func(name, class, cpu, limit string, nodes, spot, ready, drifted int) {
		pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
		pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Name: class}
		pool.Status = karpv1.NodePoolStatus{Resources: corev1.ResourceList{"cpu": resource.MustParse(cpu)}, Conditions: []opstatus.Condition{{Type: "Ready", Status: "True"}}}
		if limit != "" {
			pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse(limit)}
		}
		s.Pools.Value = append(s.Pools.Value, state.Pool{NodePool: pool})
		for i := range nodes {
			claim, node := &karpv1.NodeClaim{}, &corev1.Node{}
			claim.Labels = map[string]string{karpv1.NodePoolLabelKey: name, karpv1.CapacityTypeLabelKey: map[bool]string{true: "spot", false: "on-demand"}[i < spot]}
			claim.Status.ProviderID = name + string(rune('a'+i))
			claim.Status.Conditions = []opstatus.Condition{{Type: "Drifted", Status: map[bool]metav1.ConditionStatus{true: "True", false: "False"}[i < drifted]}}
			node.Spec.ProviderID = claim.Status.ProviderID
			node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", Status: map[bool]corev1.ConditionStatus{true: "True", false: "False"}[i < ready]}}
			s.Claims.Value, s.Nodes.Value = append(s.Claims.Value, claim), append(s.Nodes.Value, node)
		}
	}
	addPool("workers", "workers", "96", "", 12, 0, 12, 3)
	addPool("ci", "workers", "64", "64", 8, 6, 7, 0)
	addPool("old", "old", "8", "0", 1, 0, 1, 0)
	s.Controller.Value = &state.Controller{Deployment: &appsv1.Deployment{Status: appsv1.DeploymentStatus{AvailableReplicas: 2, UpdatedReplicas: 2}}}
	s.Controller.Value.Spec.Replicas, s.Controller.Value.Queue.Value = new(int32(2)), "shop-example-com-karpenter"
	s.Controller.Value.Spec.Template.Spec.Containers = []corev1.Container{{Image: "mirror.example.com/karpenter/controller:1.15.3@sha256:0a1b"}}
	s.Queue.Value, s.Pods.Value.Unschedulable, s.Spec.Value.KopsVersion = &state.Queue{Depths: []state.Depth{{InFlight: 1}}}, 3, "1.37.0"

	r := status.Of(s, time.Now())
	r.Package = &status.Package{Mode: "standalone", KopsVersion: "1.37.0", KarpenterVersion: "1.15.3"}
	r.Revisions = status.Revisions{Published: new("9c1e55a07b3d42f8"), Shipped: new("9c1e55a07b3d42f8"), Live: new("41d7b2c9e08a6f35")}
	r.Pending = []string{"waiting for the control plane to apply cluster-addons.kops.k8s.io"}
	if text := textOf(r); !strings.Contains(string(cloudtest.Must(os.ReadFile("../../../docs/status.md"))), text) {
		t.Errorf("docs/status.md does not show:\n%s", text)
	}

	for i := range 20 {
		addPool("idle-"+string(rune('a'+i)), "workers", "0", "", 0, 0, 0, 0)
	}
	if text := textOf(status.Of(s, time.Now())); strings.Count(text, "\n") > 24 || !strings.Contains(text, "idle-t") {
		t.Errorf("23 pools should all be named, on one screen:\n%s", text)
	}
}

func TestAPoolWhoseNodesCouldNotJoinIsNotReady(t *testing.T) {
	w := newWorld(t, false, true)
	w.update(first)
	w.api.Deliver()
	pool := w.api.Get(kube.NodePool, "workers")
	pool.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	w.api.Put(pool)
	w.expect("yes", "workers workers ready")
	w.Groups["workers"] = 50
	w.UpdateCluster("1.36.2")
	w.expect("no", "workers workers stale")
	delete(w.Groups, "workers")
	w.UpdateCluster("1.36.2")
	w.expect("no", "workers workers no-group")
}

func TestANodeThatIsBeingDeletedIsCounted(t *testing.T) {
	going := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{karpv1.NodePoolLabelKey: "ci"}, DeletionTimestamp: new(metav1.Now())}}
	s := &state.State{}
	s.Claims.Value = []*karpv1.NodeClaim{going}
	if r := status.Of(s, time.Now()); *r.Pools[0].Nodes != (status.Nodes{Total: 1, Deleting: 1}) || !strings.Contains(textOf(r), "1 node of ci") {
		t.Errorf("got %s", textOf(r))
	}
}

func TestTheRestartThatItSuggestsReachesTheSameCluster(t *testing.T) {
	s := &state.State{Commands: shell.Commands{Cluster: "shop.example.com", Context: "prod"}}
	r := status.Of(s, time.Now())
	r.Pools = []status.Pool{{Name: "ci", Nodes: &status.Nodes{NeedUpdate: 1}}}
	if text := strings.Join(strings.Fields(textOf(r)), " "); !strings.Contains(text, s.Commands.Ours("rollout restart", "ci")) {
		t.Errorf("got %s", text)
	}
}
