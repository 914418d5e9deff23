package state

import (
	"context"
	"fmt"
	"io"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Cluster is a cluster in a state store, with the way to its AWS account.
type Cluster struct {
	*store.Cluster
	kube kubeapi.Access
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
	// Config is set by a render to the config that it used, as that is written.
	Config yamldoc.Place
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
	if err != nil {
		return nil, err
	}
	reopened := &Cluster{Cluster: again, AWS: c.AWS, Repair: c.Repair}
	reopened.ReachThrough(c.kube)
	return reopened, nil
}

// RunsKopsKarpenter reports whether kops runs Karpenter, and will go on doing so.
func (c *Cluster) RunsKopsKarpenter() bool {
	return store.RunsKarpenter(c.Spec) && store.RunsKarpenter(c.Completed)
}

// ReachThrough sets the way to the cluster's API, for Read and for the commands that messages suggest.
func (c *Cluster) ReachThrough(access kubeapi.Access) {
	c.kube, c.Commands.Kubeconfig, c.Commands.Context = access, access.Kubeconfig, access.Context
}

// Sources returns where Read finds this cluster. Its timeout is a long one, since a command that changes things can do little without an answer.
func (c *Cluster) Sources() Sources {
	return Sources{Cluster: c.Name, StateStore: c.State, Kube: c.kube, Stored: c, Timeout: 2 * DefaultTimeout}
}

// Connect returns clients for the cluster's region, with the credentials of the environment. It makes no call.
func (c *Cluster) Connect(ctx context.Context) (*cloud.Clients, error) {
	if c.AWS != nil {
		return c.AWS, nil
	}
	region, err := c.Region()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.SpecFile.Name, err)
	}
	if c.AWS, err = cloud.New(ctx, region); err == nil {
		c.AWS.Progress = c.Progress
	}
	return c.AWS, err
}

// LastPackage returns the package whose config and history the next render goes on from, or nil if there is none.
func (c *Cluster) LastPackage(ctx context.Context) (*addons.Package, error) {
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	if folder.Damage != nil && c.Repair {
		return folder.Damage.Newest, nil
	}
	return folder.Package()
}
