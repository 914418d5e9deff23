// Package kubeapi makes the calls to a cluster's API: reads within a timeout, page by page, and our few writes.
package kubeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

const pageSize = 500 // as kubectl's

// A Client is the API of a cluster.
type Client struct {
	kubernetes.Interface
	dynamic dynamic.Interface
	timeout time.Duration
}

// Connect returns a client, and the context that it uses. It makes no call.
func Connect(access Access, cluster string, timeout time.Duration) (*Client, Context, error) {
	config, name, err := access.restConfig(cluster)
	if err != nil {
		return nil, Context{}, err
	}
	// Each list waits for one page before it asks for the next, which is restraint enough.
	config.QPS, config.Timeout, config.WarningHandler = -1, 0, rest.NoWarnings{}
	k := &Client{timeout: timeout}
	if k.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, name, err
	}
	k.Interface, err = kubernetes.NewForConfig(config)
	return k, name, err
}

// Resource serves one of kube.Kinds, in our namespace if the kind has one.
func (k *Client) Resource(kindName string) dynamic.ResourceInterface {
	kind := kube.KindNamed(kindName)
	if kind.Namespaced {
		return k.dynamic.Resource(kind.Resource).Namespace(names.Namespace)
	}
	return k.dynamic.Resource(kind.Resource)
}

// request makes one call within the client's timeout.
func request[T any](ctx context.Context, k *Client, call func(context.Context) (T, error)) (T, error) {
	return parallel.Within(ctx, k.timeout, "the cluster's API", call)
}

// IgnoreMissingCRD takes "not found" for an empty list, but only for a kind that a cluster can lack.
// For any other kind, it is the answer of something that is no working API server.
func IgnoreMissingCRD(kind string, err error) error {
	if apierrors.IsNotFound(err) && kube.NeedsCRD(kind) {
		return nil
	}
	return err
}

// Get returns an object, or nil if there is none.
func Get[T any](ctx context.Context, k *Client, name string, call func(context.Context, string, metav1.GetOptions) (*T, error)) (*T, error) {
	object, err := request(ctx, k, func(ctx context.Context) (*T, error) { return call(ctx, name, metav1.GetOptions{}) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// A list is one page of the API's answer.
type list interface {
	metav1.ListInterface
	runtime.Object
}

// Each visits the items of a list, which are of type *T. It reads page by page, so that a caller can keep just what it needs.
func Each[T any, L list](ctx context.Context, k *Client, options metav1.ListOptions, call func(context.Context, metav1.ListOptions) (L, error), visit func(*T)) error {
	for options.Limit = pageSize; ; {
		asked := options
		page, err := request(ctx, k, func(ctx context.Context) (L, error) { return call(ctx, asked) })
		if err != nil {
			return err
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			item, ok := any(object).(*T)
			if !ok {
				return errors.New("the server sent a list of another kind")
			}
			visit(item)
			return nil
		})
		if options.Continue = page.GetContinue(); err != nil || options.Continue == "" {
			return err
		}
	}
}

// List returns the whole of a list.
func List[T any, L list](ctx context.Context, k *Client, options metav1.ListOptions, call func(context.Context, metav1.ListOptions) (L, error)) (items []*T, err error) {
	err = Each(ctx, k, options, call, func(item *T) { items = append(items, item) })
	return items, err
}

// CustomList lists a custom resource straight into its Go type, which costs a fraction of going through unstructured.
func CustomList[L any](k *Client, resource schema.GroupVersionResource) func(context.Context, metav1.ListOptions) (*L, error) {
	return func(ctx context.Context, options metav1.ListOptions) (*L, error) {
		result := k.Discovery().RESTClient().Get().AbsPath(path.Join("/apis", resource.GroupVersion().String(), resource.Resource)).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
			SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
		data, err := result.Raw()
		if err != nil {
			return nil, result.Error() // it has the server's own words
		}
		page := new(L)
		return page, json.Unmarshal(data, page)
	}
}

// Object returns the live object that has the kind and name of another, or nil.
func (k *Client) Object(ctx context.Context, like *kube.Object) (*kube.Object, error) {
	return Get(ctx, k, like.GetName(), func(ctx context.Context, name string, options metav1.GetOptions) (*kube.Object, error) {
		return k.Resource(like.GetKind()).Get(ctx, name, options)
	})
}

// ErrCloudOnly means that the user has asked to do without the cluster's API.
var ErrCloudOnly = errors.New("it was not asked, because of --cloudonly")

// ErrNoContext means that the user has given no way to the cluster's API.
var ErrNoContext = errors.New("the kubeconfig has no context for the cluster")

// Access says how to reach a cluster. The zero value takes the context that kops exports, which has the cluster's name.
type Access struct {
	Kubeconfig, Context string
	// UseCurrentContext takes the kubeconfig's current context, as kubectl does, if Context is empty.
	UseCurrentContext bool
	// Config, if set, takes the place of any kubeconfig.
	Config *rest.Config
	// CloudOnly leaves the cluster alone.
	CloudOnly bool
}

// A Context is one of a kubeconfig.
type Context struct {
	Name      string
	IsCurrent bool
}

// restConfig returns the settings for a cluster, and the context that they come from.
func (a Access) restConfig(cluster string) (config *rest.Config, used Context, err error) {
	switch {
	case a.CloudOnly:
		return nil, used, ErrCloudOnly
	case a.Config != nil:
		return rest.CopyConfig(a.Config), Context{Name: a.Config.Host}, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = a.Kubeconfig, nil
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, used, err
	}
	asked := a.Context
	if a.UseCurrentContext {
		asked = cmp.Or(asked, kubeconfig.CurrentContext)
	}
	name := cmp.Or(asked, cluster)
	switch {
	case kubeconfig.Contexts[name] == nil && asked != "":
		return nil, used, fmt.Errorf("--context: the kubeconfig has no context %q", name)
	case kubeconfig.Contexts[name] == nil:
		return nil, used, fmt.Errorf("%w; run `kops export kubeconfig %s --admin`, or pass --context", ErrNoContext, cluster)
	}
	config, err = clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	return config, Context{name, name == kubeconfig.CurrentContext}, err
}
