package kubeapi

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrCloudOnly means that the user has asked to do without the cluster's API.
var ErrCloudOnly = errors.New("it was not asked, because of --cloudonly")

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
		return nil, used, fmt.Errorf("the kubeconfig has no context for the cluster; run `kops export kubeconfig %s --admin`, or pass --context", cluster)
	}
	config, err = clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	return config, Context{name, name == kubeconfig.CurrentContext}, err
}
