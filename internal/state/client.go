// Package state does the few things for which `update` and `delete` need the cluster's own API.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoContext means that the kubeconfig has no context with the cluster's name, and that no other was asked for.
var ErrNoContext = errors.New("the kubeconfig has no context for the cluster")

const requestTimeout = 20 * time.Second

// Access says how to reach a cluster. The zero value takes the context that kops exports.
type Access struct {
	Kubeconfig, Context string
}

// A Client is the API of one cluster.
type Client struct {
	cluster string
	api     dynamic.Interface
}

// NewClient returns a client for the named cluster, which api must lead to.
func NewClient(cluster string, api dynamic.Interface) *Client { return &Client{cluster, api} }

// Config returns the settings for a cluster, and the name of their context.
// It never falls back on the current context, which may be any cluster.
func (a Access) Config(cluster string) (config *rest.Config, contextName string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = a.Kubeconfig, nil
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, "", err
	}
	name := cmp.Or(a.Context, cluster)
	if kubeconfig.Contexts[name] == nil {
		if a.Context != "" {
			return nil, "", fmt.Errorf("--context: the kubeconfig has no context %q", name)
		}
		return nil, "", fmt.Errorf("%w; run `kops export kubeconfig %s --admin`, or pass --context", ErrNoContext, cluster)
	}
	config, err = clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, "", err
	}
	config.Timeout, config.QPS, config.Burst = requestTimeout, 20, 50
	config.WarningHandler = rest.NoWarnings{}
	return config, name, nil
}

// Connect returns a client for a cluster. It makes no call.
func (a Access) Connect(cluster string) (*Client, error) {
	config, _, err := a.Config(cluster)
	if err != nil {
		return nil, err
	}
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return NewClient(cluster, api), nil
}
