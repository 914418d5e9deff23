package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const (
	podsPath         = "/api/v1/pods"
	eventsPath       = "/api/v1/events"
	volumeClaimsPath = "/api/v1/persistentvolumeclaims"
	identityPath     = "/api/v1/namespaces/kube-system/configmaps/kops-controller"
	deploymentPath   = "/apis/apps/v1/namespaces/kube-system/deployments/karpenter"
)

// A stage serves a world from a loopback API server, an AWS account in memory and a state store on disk.
type stage struct {
	*world
	sources state.Sources
	// objects are served as JSON, by their path. faults take the place of any path, or of all with "".
	objects map[string]any
	lists   map[string]servedList
	faults  map[string]http.HandlerFunc
	// awsFaults are the errors of some operations.
	awsFaults map[string]error

	mutex    sync.Mutex
	requests []*http.Request
	awsCalls []string
	pages    map[string][]byte // encoded once, so that a benchmark measures the client
}

type servedList struct {
	empty runtime.Object
	items []runtime.Object
}

func asObjects[T runtime.Object](items []T) []runtime.Object {
	objects := make([]runtime.Object, len(items))
	for i, item := range items {
		objects[i] = item
	}
	return objects
}

func newStage(tb testing.TB, w *world) *stage {
	s := &stage{world: w, faults: map[string]http.HandlerFunc{}, awsFaults: map[string]error{}, pages: map[string][]byte{}}
	s.objects = map[string]any{identityPath: identifies(`{"clusterName":"shop.example.com"}`), deploymentPath: w.Controller.Value.Deployment}
	s.setEnv(corev1.EnvVar{Name: "AWS_REGION", Value: "us-east-1"}, corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: roleARN})
	pods := slices.Clone(w.Pods.Value.Waiting)
	for _, node := range w.Nodes.Value {
		pods = append(pods, w.Pods.Value.ByNode[node.Name]...)
	}
	var pools []any
	for _, pool := range w.Pools.Value {
		pool.APIVersion, pool.Kind = "karpenter.sh/v1", "NodePool"
		pools = append(pools, pool.NodePool)
	}
	s.objects["/apis/karpenter.sh/v1/nodepools"] = map[string]any{"apiVersion": "karpenter.sh/v1", "kind": "NodePoolList", "items": pools}
	var events []runtime.Object
	for _, e := range w.SchedulingEvents.Value {
		events = append(events, &corev1.Event{InvolvedObject: e.Object, Reason: e.Reason, Message: e.Message, LastTimestamp: metav1.NewTime(e.Time)})
	}
	s.lists = map[string]servedList{
		podsPath:                               {&corev1.PodList{}, asObjects(pods)},
		eventsPath:                             {&corev1.EventList{}, events},
		volumeClaimsPath:                       {&corev1.PersistentVolumeClaimList{}, asObjects(slices.Collect(maps.Values(w.Volumes.Value.Claims)))},
		"/api/v1/persistentvolumes":            {&corev1.PersistentVolumeList{}, asObjects(slices.Collect(maps.Values(w.Volumes.Value.Volumes)))},
		"/api/v1/nodes":                        {&corev1.NodeList{}, asObjects(w.Nodes.Value)},
		"/apis/policy/v1/poddisruptionbudgets": {&policyv1.PodDisruptionBudgetList{}, asObjects(w.PDBs.Value)},
		"/apis/karpenter.sh/v1/nodeclaims":     {&karpv1.NodeClaimList{}, asObjects(w.Claims.Value)},
	}
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)

	dir := tb.TempDir()
	write := func(name, text string) string {
		name = filepath.Join(dir, name)
		cloudtest.Must(0, os.MkdirAll(filepath.Dir(name), 0o755))
		cloudtest.Must(0, os.WriteFile(name, []byte(text), 0o644))
		return name
	}
	write("state/shop.example.com/config",
		"apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: shop.example.com}\nspec: {cloudProvider: aws, subnets: [{name: a, zone: us-east-1a}]}\n")
	s.sources = state.Sources{Cluster: "shop.example.com", StateStore: "file://" + filepath.Join(dir, "state"), Timeout: 6 * state.DefaultTimeout, AWS: s.aws}
	s.sources.Kube.UseCurrentContext = true
	s.sources.Kube.Kubeconfig = write("kubeconfig", fmt.Sprintf(
		"current-context: renamed\ncontexts: [{name: renamed, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n", server.URL))
	return s
}

func identifies(config string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{"config.yaml": config}}
}

func (s *stage) setEnv(env ...corev1.EnvVar) *corev1.Container {
	pod := &s.Controller.Value.Spec.Template.Spec
	if pod.Containers == nil {
		pod.Containers = []corev1.Container{{Name: "controller"}}
	}
	pod.Containers[0].Env = append(pod.Containers[0].Env, env...)
	return &pod.Containers[0]
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	s.requests = append(s.requests, r)
	s.mutex.Unlock()
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	list, isList := s.lists[r.URL.Path]
	switch {
	case s.faults[""] != nil:
		s.faults[""](w, r)
	case s.faults[r.URL.Path] != nil:
		s.faults[r.URL.Path](w, r)
	case isList:
		s.servePage(w, r, list)
	case s.objects[r.URL.Path] != nil:
		_ = json.NewEncoder(w).Encode(s.objects[r.URL.Path])
	case r.URL.Query().Has("limit"):
		_, _ = w.Write([]byte(emptyList(r)))
	default:
		refuse(http.StatusNotFound, metav1.StatusReasonNotFound)(w, r)
	}
}

// emptyList has the kind that the client expects of a path.
func emptyList(r *http.Request) string {
	for kind := range scheme.Scheme.AllKnownTypes() {
		if plural, _ := meta.UnsafeGuessKindToResource(kind); plural.Resource == path.Base(r.URL.Path) && strings.Contains(r.URL.Path, "/"+kind.GroupVersion().String()+"/") &&
			(kind.Group != "" || strings.HasPrefix(r.URL.Path, "/api/")) {
			return fmt.Sprintf(`{"apiVersion": %q, "kind": "%sList", "items": []}`, kind.GroupVersion(), kind.Kind)
		}
	}
	return `{"apiVersion": "v1", "kind": "List", "items": []}`
}

func refuse(code int32, reason metav1.StatusReason) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(int(code))
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
			Code: code, Reason: reason, Message: fmt.Sprintf("%s: %s", path.Base(r.URL.Path), reason),
		})
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (s *stage) servePage(w http.ResponseWriter, r *http.Request, list servedList) {
	binary := strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf)
	if binary {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	}
	s.mutex.Lock()
	data := s.pages[r.RequestURI]
	if data == nil {
		data = list.encode(r, binary)
		s.pages[r.RequestURI] = data
	}
	s.mutex.Unlock()
	_, _ = w.Write(data)
}

func (l servedList) encode(r *http.Request, binary bool) []byte {
	items, page := l.items, l.empty.DeepCopyObject()
	if selector := fields.ParseSelectorOrDie(r.FormValue("fieldSelector")); r.URL.Path == podsPath && !selector.Empty() {
		items = lists.Filter(items, func(item runtime.Object) bool {
			pod := item.(*corev1.Pod)
			return selector.Matches(fields.Set{"spec.nodeName": pod.Spec.NodeName, "metadata.name": pod.Name, "metadata.namespace": pod.Namespace})
		})
	}
	start, _ := strconv.Atoi(r.FormValue("continue"))
	items = items[start:]
	if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && limit < len(items) {
		items = items[:limit]
		page.(metav1.ListInterface).SetContinue(strconv.Itoa(start + limit))
	}
	cloudtest.Must(0, meta.SetList(page, items))
	kinds, _, err := scheme.Scheme.ObjectKinds(page)
	page.GetObjectKind().SetGroupVersionKind(cloudtest.Must(kinds, err)[0])
	if binary {
		return cloudtest.Must(runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), page))
	}
	return cloudtest.Must(json.Marshal(page))
}

// aws returns an empty account, but for the world's instances, in pages of 1,000.
func (s *stage) aws(context.Context, string) (*cloud.Clients, error) {
	ids := slices.Sorted(maps.Keys(s.Instances.Value))
	return cloudtest.Intercept(cloudtest.NewAccount().Clients(), func(operation string, send func() (any, error)) (any, error) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.awsCalls = append(s.awsCalls, operation)
		if err := s.awsFaults[operation]; err != nil {
			return nil, err
		}
		if operation != "DescribeInstances" {
			return send()
		}
		page, n := &ec2.DescribeInstancesOutput{}, min(1000, len(ids))
		for _, id := range ids[:n] {
			page.Reservations = append(page.Reservations, ec2types.Reservation{Instances: []ec2types.Instance{{
				InstanceId: &id, State: &ec2types.InstanceState{Name: ec2types.InstanceStateName(s.Instances.Value[id].State)},
			}}})
		}
		if ids = ids[n:]; len(ids) > 0 {
			page.NextToken = &ids[0]
		}
		return page, nil
	}), nil
}

// run is Run at the world's time.
func (s *stage) run(ctx context.Context) (*Report, error) {
	read, _, err := state.Read(ctx, s.sources, state.ForDoctor(s.sources))
	if err != nil {
		return nil, err
	}
	if s.sources.Node != "" {
		return ExamineNode(read, s.sources.Node, s.options)
	}
	if s.sources.Pod != "" {
		return ExaminePod(read, s.sources.Pod, s.options)
	}
	return Examine(read, s.options), nil
}
