package statetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// An API is a Kubernetes API server in memory, with no controller behind it. It serves kube.Kinds.
type API struct {
	// Writes has a line for each request that changed something, such as "delete nodepools/workers".
	Writes []string
	// Refuse, if set, can answer a request with an error status. It returns 0 to let it pass.
	Refuse func(*http.Request) int

	store   *Store
	mutex   sync.Mutex
	objects []*kube.Object
}

// NewAPI returns the API of the store's cluster. It has only what every kops cluster has.
func (s *Store) NewAPI() *API {
	a := &API{store: s}
	a.Add(`{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}`)
	a.Identify(Name)
	return a
}

// Access leads to the API without a network.
func (a *API) Access() kubeapi.Access {
	return kubeapi.Access{Config: &rest.Config{Host: Name, Transport: a}}
}

// Identify has the cluster give a name as its own. With none, it says nothing of itself.
func (a *API) Identify(name string) {
	a.Add(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kops-controller, namespace: kube-system}, data: {config.yaml: "clusterName: '%s'"}}`, name))
}

// Add creates or replaces the objects in YAML.
func (a *API) Add(yaml string) {
	a.store.t.Helper()
	objects, err := kube.Parse([]byte(yaml))
	a.store.check(err)
	a.Put(objects...)
}

// Put creates or replaces objects.
func (a *API) Put(objects ...*kube.Object) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, object := range objects {
		object = object.DeepCopy()
		object.SetUID(types.UID(kube.Name(object)))
		a.objects = append(slices.DeleteFunc(a.objects, func(o *kube.Object) bool { return kube.IDOf(o) == kube.IDOf(object) }), object)
	}
}

// Remove deletes the objects that match.
func (a *API) Remove(match func(*kube.Object) bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.objects = slices.DeleteFunc(a.objects, match)
}

// Get returns a copy of an object, or nil.
func (a *API) Get(kind, name string) *kube.Object {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return kube.Find(a.objects, kube.KindNamed(kind).Object(name)).DeepCopy()
}

const recordPrefix = "addons.k8s.io/"

// Record notes that kops has applied an addon.
func (a *API) Record(addon, hash string) {
	namespace := a.Get("Namespace", names.Namespace)
	namespace.SetAnnotations(labels.Merge(namespace.GetAnnotations(), labels.Set{recordPrefix + addon: fmt.Sprintf(`{"manifestHash":%q}`, hash)}))
	a.Put(namespace)
}

// Recorded names the addons that kops has a record of.
func (a *API) Recorded() []string {
	var addons []string
	for key := range a.Get("Namespace", names.Namespace).GetAnnotations() {
		addons = append(addons, strings.TrimPrefix(key, recordPrefix))
	}
	slices.Sort(addons)
	return addons
}

// RoundTrip implements http.RoundTripper.
func (a *API) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := 0, any(nil)
	if a.Refuse != nil {
		status = a.Refuse(r)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if status == 0 {
		status, body = a.serve(r)
	}
	if body == nil {
		body = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(status), Message: http.StatusText(status)}
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	err := json.NewEncoder(w).Encode(body)
	return w.Result(), err
}

func (a *API) serve(r *http.Request) (status int, body any) {
	for _, kind := range kube.Kinds {
		rest, found := strings.CutPrefix(r.URL.Path, "/apis/"+kind.Resource.GroupVersion().String()+"/")
		if kind.Resource.Group == "" {
			rest, found = strings.CutPrefix(r.URL.Path, "/api/v1/")
		}
		parts, namespace := strings.Split(rest, "/"), ""
		if len(parts) > 2 && parts[0] == "namespaces" {
			namespace, parts = parts[1], parts[2:]
		}
		if !found || parts[0] != kind.Resource.Resource {
			continue
		}
		matching := lists.Filter(kube.OfKind(a.objects, kind.Name), func(o *kube.Object) bool {
			selector, err := labels.Parse(r.FormValue("labelSelector"))
			return err == nil && selector.Matches(labels.Set(o.GetLabels())) &&
				(namespace == "" || o.GetNamespace() == namespace) && (len(parts) == 1 || o.GetName() == parts[1])
		})
		switch {
		case len(parts) == 1:
			return http.StatusOK, map[string]any{"apiVersion": kind.Resource.GroupVersion().String(), "kind": kind.Name + "List", "items": matching}
		case r.Method == http.MethodGet && len(matching) > 0:
			return http.StatusOK, matching[0]
		case len(matching) == 0 && r.Header.Get("Content-Type") != string(types.ApplyPatchType):
			return http.StatusNotFound, nil
		}
		a.Writes = append(a.Writes, strings.ToLower(r.Method)+" "+strings.Join(parts, "/"))
		return a.change(r, kind.Object(parts[1]))
	}
	return http.StatusNotFound, nil
}

// change knows the three writes that we make: a deletion, a merge patch, and a server-side apply.
func (a *API) change(r *http.Request, like *kube.Object) (status int, body any) {
	object := kube.Find(a.objects, like)
	data, _ := io.ReadAll(r.Body)
	switch {
	case r.Method == http.MethodDelete:
		a.objects = slices.DeleteFunc(a.objects, func(o *kube.Object) bool { return o == object })
	case r.Header.Get("Content-Type") == string(types.MergePatchType):
		a.store.check(object.UnmarshalJSON(cloudtest.Must(jsonpatch.MergePatch(cloudtest.Must(object.MarshalJSON()), data))))
		if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
			a.objects = slices.DeleteFunc(a.objects, func(o *kube.Object) bool { return o == object })
		}
	default:
		a.store.check(like.UnmarshalJSON(data))
		if object = a.apply(like, r.FormValue("fieldManager"), r.FormValue("force") == "true"); object == nil {
			return http.StatusConflict, nil
		}
	}
	return http.StatusOK, object
}

// Apply is a forced server-side apply.
func (a *API) Apply(object *kube.Object, manager string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.apply(object, manager, true)
}

// apply uses the API server's own field manager, and returns nil if that finds a conflict. What Put has stored counts as kops's.
func (a *API) apply(object *kube.Object, manager string, force bool) *kube.Object {
	converter := managedfields.NewDeducedTypeConverter()
	if !kube.NeedsCRD(object.GetKind()) {
		converter = builtInTypes()
	}
	fields, empty := managedfieldstest.NewFakeFieldManager(converter, object.GroupVersionKind()), kube.KindNamed(object.GetKind()).Object("")
	live := kube.Find(a.objects, object)
	if live == nil {
		live = empty.DeepCopy()
		a.objects = append(a.objects, live)
	} else if len(live.GetManagedFields()) == 0 {
		live.Object = cloudtest.Must(fields.Apply(empty, live, names.KopsManager, true)).(*kube.Object).Object
	}
	// The entries that tests write down may lack what the API server fills in.
	live.SetManagedFields(lists.Map(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
		entry.APIVersion, entry.FieldsType, entry.Operation = live.GetAPIVersion(), "FieldsV1", cmp.Or(entry.Operation, metav1.ManagedFieldsOperationUpdate)
		return entry
	}))
	status := live.Object["status"]
	applied, err := fields.Apply(live, object.DeepCopy(), manager, force)
	if apierrors.IsConflict(err) {
		return nil
	}
	a.store.check(err)
	if live.Object = applied.(*kube.Object).Object; status != nil && object.Object["status"] == nil {
		live.Object["status"] = status
	}
	live.SetUID(types.UID(kube.Name(live)))
	return live
}

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// ControllerPod returns a pod of Karpenter's with one variable.
func ControllerPod(name, value string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: karpenter-0, namespace: kube-system, labels: {app.kubernetes.io/name: karpenter}}
spec:
  containers:
  - {name: controller, env: [{name: %s, value: %q}]}
`, name, value)
}
