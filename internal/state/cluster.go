package state

import (
	"context"
	"io"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Cluster is a cluster in a state store, with the way to its AWS account.
type Cluster struct {
	*store.Cluster
	// AWS is what Connect returns. It is made on first use, unless it is set.
	AWS *cloud.Clients
	// Progress, if set, is told of calls to AWS that take long.
	Progress io.Writer
	// NextKopsVersion, if set, is the kops that is about to update the cluster. A render is then for that one.
	NextKopsVersion string
	// Repair lets a render take its config and history from the newest whole revision of a damaged folder.
	Repair bool
	// ConfigAssumed is set by a render for which no config was given and none was stored.
	ConfigAssumed bool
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

// Reopen reads the cluster again, as it is now.
func (c *Cluster) Reopen(ctx context.Context) (*Cluster, error) {
	again, err := c.Cluster.Reopen(ctx)
	return &Cluster{Cluster: again, AWS: c.AWS, Repair: c.Repair}, err
}

// RunsKopsKarpenter reports whether kops runs Karpenter, and will go on doing so.
func (c *Cluster) RunsKopsKarpenter() bool {
	return store.RunsKarpenter(c.Spec) && store.RunsKarpenter(c.Completed)
}

// lastPackage returns the package whose config and history the next render goes on from, or nil if there is none.
func (c *Cluster) lastPackage(ctx context.Context) (*addons.Package, error) {
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	if folder.Damage != nil && c.Repair {
		return folder.Damage.Newest, nil
	}
	return folder.Package()
}
