package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// clusterFlags name a cluster in a state store, as they do for kops.
type clusterFlags struct {
	name, state string
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "name", "", "the cluster's name (default $KOPS_CLUSTER_NAME)")
	cmd.Flags().StringVar(&f.state, "state", "", "kops's state store, such as s3://bucket (default $KOPS_STATE_STORE)")
}

func (f *clusterFlags) clusterName() string { return cmp.Or(f.name, os.Getenv("KOPS_CLUSTER_NAME")) }

func (f *clusterFlags) stateStore() string { return cmp.Or(f.state, os.Getenv("KOPS_STATE_STORE")) }

func (f *clusterFlags) open(ctx context.Context) (*state.Cluster, error) {
	var errs []error
	if f.clusterName() == "" {
		errs = append(errs, errors.New("no cluster is named; pass --name, or set KOPS_CLUSTER_NAME"))
	}
	if f.stateStore() == "" {
		errs = append(errs, errors.New("no state store is named; pass --state, or set KOPS_STATE_STORE"))
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return state.Open(ctx, f.stateStore(), f.clusterName())
}

func registerKubeFlags(cmd *cobra.Command, access *kubeapi.Access) {
	cmd.Flags().StringVar(&access.Kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, or ~/.kube/config)")
	cmd.Flags().StringVar(&access.Context, "context", "", "the kubeconfig's context (default: the one named as the cluster)")
}
