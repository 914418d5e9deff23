package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// A Destination says where a package goes. All of it is optional.
type Destination struct {
	// To is a folder. Without it the package goes to its cluster.
	To string
	// Name is the cluster that the package must be for.
	Name string
	// State is the cluster's state store. DefaultState serves if the package's configBase does not show one.
	State, DefaultState string
}

// Publish publishes the package that lies at from. It changes nothing in AWS.
func Publish(ctx context.Context, from string, to Destination, o Options) error {
	p, err := store.ReadPackage(ctx, from)
	if err != nil {
		return suggestPackage(err, from)
	}
	if to.Name != "" && to.Name != p.Cluster {
		return fmt.Errorf("--name: %s holds the package of %s, not of %s", from, p.Cluster, to.Name)
	}
	if err := checkPublishable(p); err != nil {
		return err
	}
	if to.To == "" {
		return publishToCluster(ctx, p, to, o)
	}
	dir, err := store.Path(strings.TrimSuffix(to.To, "/"+addons.ChannelFile))
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if home, err := store.Path(p.ConfigBase); err == nil && home.Join(names.PublishDir).Path() == dir.Path() {
		return publishToCluster(ctx, p, to, o)
	}
	return publishTo(ctx, dir, p, o)
}

// suggestPackage adds to the error for a folder that holds packages, as `render --out` writes one.
func suggestPackage(err error, dir string) error {
	inside, _ := fs.Glob(os.DirFS(dir), "*/"+addons.IndexFile) // the pattern is valid
	if !errors.Is(err, fs.ErrNotExist) || len(inside) == 0 {
		return err
	}
	return fmt.Errorf("%w itself; name one of those in it, such as %s", err, filepath.Join(dir, filepath.Dir(inside[0])))
}

func publishToCluster(ctx context.Context, p *addons.Package, to Destination, o Options) error {
	around, found := strings.CutSuffix(strings.TrimSuffix(p.ConfigBase, "/"), "/"+p.Cluster)
	if !found {
		around = to.DefaultState
	}
	at := cmp.Or(to.State, around)
	if at == "" {
		return errors.New("the package does not show its state store; pass --state, or --to")
	}
	c, err := state.Open(ctx, at, p.Cluster)
	if err != nil {
		return err
	}
	o.Target = Elsewhere
	_, err = Run(ctx, c, p, o)
	return err
}

// publishTo publishes a package in a folder that no known cluster reads, and so checks none.
func publishTo(ctx context.Context, dir vfs.Path, next *addons.Package, o Options) error {
	folder, err := store.OpenFolder(ctx, dir)
	if err != nil {
		return err
	}
	p, err := newPublication(ctx, folder, next)
	if err != nil {
		return err
	}
	out := report.To(o.Results)
	p.previewPackage(out)
	if err := errors.Join(p.checkPools(o.AllowPoolDeletion), p.checkPatches()); err != nil {
		return err
	}
	if p.differs && !o.Yes {
		out.Line(report.PreviewOnly)
		return out.Err()
	}
	if o.Yes {
		if err := p.publish(ctx, o.Now(), report.To(o.Progress)); err != nil {
			return report.Resumable(err)
		}
		if err := folder.Sweep(ctx); err != nil {
			return report.Resumable(err)
		}
	}
	out.Line("%s has this package.", folder.ChannelURL())
	return out.Err()
}
