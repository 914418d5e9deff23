package statetest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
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
		matching := kube.Filter(kube.OfKind(a.objects, kind.Name), func(o *kube.Object) bool {
			selector, err := labels.Parse(r.FormValue("labelSelector"))
			return err == nil && selector.Matches(labels.Set(o.GetLabels())) &&
				(namespace == "" || o.GetNamespace() == namespace) && (len(parts) == 1 || o.GetName() == parts[1])
		})
		switch {
		case len(parts) == 1:
			return http.StatusOK, map[string]any{"apiVersion": kind.Resource.GroupVersion().String(), "kind": kind.Name + "List", "items": matching}
		case len(matching) == 0:
			return http.StatusNotFound, nil
		case r.Method != http.MethodGet:
			a.Writes = append(a.Writes, strings.ToLower(r.Method)+" "+strings.Join(parts, "/"))
			a.change(r, matching[0])
		}
		return http.StatusOK, matching[0]
	}
	return http.StatusNotFound, nil
}

// change knows the three writes that we make: a deletion, the removal of annotations, and a server-side apply.
func (a *API) change(r *http.Request, object *kube.Object) {
	var patch map[string]any
	data, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(data, &patch) // a deletion may have no body
	switch {
	case r.Method == http.MethodDelete:
		a.objects = slices.DeleteFunc(a.objects, func(o *kube.Object) bool { return o == object })
	case r.Header.Get("Content-Type") == string(types.MergePatchType):
		removed, _, _ := unstructured.NestedMap(patch, "metadata", "annotations")
		for key := range removed {
			unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
		}
	case patch["spec"] == nil:
		object.SetManagedFields(nil)
	default:
		object.Object["spec"] = patch["spec"]
		owned, _ := fieldpath.SetFromValue(value.NewValueInterface(map[string]any{"spec": patch["spec"]})).ToJSON() // it writes to memory
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: r.FormValue("fieldManager"), Operation: metav1.ManagedFieldsOperationApply,
			FieldsV1: metav1.NewFieldsV1(string(owned))}})
	}
}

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
