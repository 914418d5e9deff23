package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	kubeSource = "Kubernetes"
	pageSize   = 500 // as kubectl's
)

type kubeReader struct {
	kubernetes.Interface
	dynamic dynamic.Interface
	timeout time.Duration
}

// connect takes the kubeconfig and its context as kubectl does, and returns the context's name. It makes no call.
func connect(sources Sources) (*kubeReader, string, error) {
	access := sources.Kube
	if access.Context == "" {
		kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{
			ExplicitPath: access.Kubeconfig, Precedence: clientcmd.NewDefaultClientConfigLoadingRules().Precedence,
		}).Load()
		if err != nil {
			return nil, "", err
		}
		access.Context = kubeconfig.CurrentContext
	}
	config, name, err := access.Config(sources.Cluster)
	if err != nil {
		return nil, "", err
	}
	// Each list waits for one page before it asks for the next, which is restraint enough.
	config.QPS, config.Timeout = -1, 0
	k := &kubeReader{timeout: sources.Timeout}
	if k.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, name, err
	}
	k.Interface, err = kubernetes.NewForConfig(config)
	return k, name, err
}

// get returns an object, or nil if there is none.
func get[T any](ctx context.Context, k *kubeReader, name string, call func(context.Context, string, metav1.GetOptions) (*T, error)) (*T, error) {
	object, err := within(ctx, k.timeout, func(ctx context.Context) (*T, error) { return call(ctx, name, metav1.GetOptions{}) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// pages visits a list page by page, so that a caller can keep just what it needs. A kind without its CRD has no pages.
func pages[L metav1.ListInterface](ctx context.Context, k *kubeReader, options metav1.ListOptions,
	call func(context.Context, metav1.ListOptions) (L, error), visit func(L) error,
) error {
	for options.Limit = pageSize; ; {
		request := options
		page, err := within(ctx, k.timeout, func(ctx context.Context) (L, error) { return call(ctx, request) })
		if apierrors.IsNotFound(err) && options.Continue == "" {
			return nil
		}
		if err == nil {
			err = visit(page)
		}
		if err != nil || page.GetContinue() == "" {
			return err
		}
		options.Continue = page.GetContinue()
	}
}

// list returns the whole of a list, whose items are of type *T.
func list[T any, L interface {
	metav1.ListInterface
	runtime.Object
}](ctx context.Context, k *kubeReader, options metav1.ListOptions, call func(context.Context, metav1.ListOptions) (L, error)) ([]*T, error) {
	var items []*T
	err := pages(ctx, k, options, call, func(page L) error {
		return meta.EachListItem(page, func(object runtime.Object) error {
			item, ok := any(object).(*T)
			if !ok {
				return errors.New("the server sent a list of another kind")
			}
			items = append(items, item)
			return nil
		})
	})
	return items, err
}

// customList lists a custom resource straight into its Go type, which costs a fraction of going through unstructured.
func customList[L any](k *kubeReader, resource schema.GroupVersionResource) func(context.Context, metav1.ListOptions) (*L, error) {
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
