package state

import (
	"context"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// A Cluster is a cluster in a state store, with the way to its AWS account.
type Cluster struct {
	*store.Cluster
	// AWS is what Connect returns. It is made on first use, unless it is set.
	AWS *cloud.Clients
	// Overridden names the objects that the user's files set differently from the state store.
	Overridden []string
}

// Open reads the named cluster from the state store.
func Open(ctx context.Context, stateStore, name string) (*Cluster, error) {
	c, err := store.Open(ctx, stateStore, name)
	return &Cluster{Cluster: c}, err
}

// OpenAt is Open for a parsed path.
func OpenAt(ctx context.Context, stateStore vfs.Path, name string) (*Cluster, error) {
	c, err := store.OpenAt(ctx, stateStore, name)
	return &Cluster{Cluster: c}, err
}
