package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Destination says where a package goes. All of it is optional.
type Destination struct {
	// Folder is any place that kops can write. Without it the package goes to its cluster.
	Folder string
	// StateStore is the cluster's. DefaultStateStore serves if the package's configBase does not show one.
	StateStore, DefaultStateStore string
	// Source is where the package was read from.
	Source string
}

// Publish publishes a package that is rendered already. One that goes to its cluster gets all the checks of an update.
func (r Run) Publish(ctx context.Context, p *addons.Package, to Destination) (*plan.Plan, error) {
	// These need no state store, and say more than a failure to reach one would.
	if err := errors.Join(plan.CheckFactsKnown(p), contents.VerifyChannel(p.Files)); err != nil {
		return nil, err
	}
	if to.Folder != "" {
		dir, err := store.FolderPath(to.Folder)
		if err != nil {
			return nil, fmt.Errorf("the folder to publish in: %w", err)
		}
		if home, err := store.Path(p.ConfigBase); err != nil || home.Join(names.PublishDir).Path() != dir.Path() {
			return r.Copy(ctx, dir, p)
		}
	}
	around, found := strings.CutSuffix(strings.TrimSuffix(p.ConfigBase, "/"), "/"+p.Cluster)
	if !found {
		around = to.DefaultStateStore
	}
	stateStore := cmp.Or(to.StateStore, around)
	if stateStore == "" {
		return nil, errors.New("the package does not show its state store; pass --state, or --to")
	}
	c, err := state.Open(ctx, stateStore, p.Cluster)
	if err != nil {
		return nil, err
	}
	if source, err := store.FolderPath(to.Source); err == nil && source.Path() == c.PublishDir().Path() {
		return r.Update(ctx, c, published) // read again under the lock, or this could undo another run
	}
	if to.Source != "" {
		r.RenderedFrom = store.Origin(to.Source, p)
	}
	return r.Update(ctx, c, Rendered(p))
}
