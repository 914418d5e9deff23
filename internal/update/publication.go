package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/report"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// A publication replaces the package in a folder with the next.
type publication struct {
	folder     *store.Folder
	last, next parsed
	differs    bool
	// liveObjects and livePatches are what earlier packages may have left in the cluster.
	liveObjects, livePatches []*kube.Object
}

func checkPublishable(p *addons.Package) error {
	var assumed error
	if len(p.AssumedFacts) > 0 {
		assumed = fmt.Errorf("this package is for review only, since it assumes %s; "+
			"render it with --name and --state, once `kops update cluster` has made all that it uses", strings.Join(p.AssumedFacts, ", "))
	}
	return errors.Join(assumed, contents.VerifyChannel(p.Files))
}

func newPublication(ctx context.Context, folder *store.Folder, next *addons.Package) (*publication, error) {
	if last := folder.Package; last != nil && last.Cluster != next.Cluster {
		return nil, fmt.Errorf("%s holds the package of %s, not of %s; give each cluster a folder of its own", folder.ChannelURL(), last.Cluster, next.Cluster)
	}
	p := &publication{folder: folder}
	same, err := folder.Holds(next)
	if err != nil {
		return nil, err
	}
	p.differs = !same
	if p.last, err = parse(folder.Package); err != nil {
		return nil, fmt.Errorf("the published package: %w", err)
	}
	if p.next, err = parse(next); err != nil {
		return nil, err
	}
	p.liveObjects, p.livePatches = p.last.objects, p.last.patches
	if !folder.Exists() {
		p.liveObjects, err = strandedPools(ctx, folder)
	}
	for _, name := range folder.LeftPools() {
		p.liveObjects = append(p.liveObjects, ourPool(name))
	}
	return p, err
}

// ourPool stands for a pool of which only the name is known.
func ourPool(name string) *kube.Object {
	pool := &kube.Object{}
	pool.SetKind(kube.NodePool)
	pool.SetName(name)
	pool.SetLabels(map[string]string{names.AddonLabel: names.Pools.Name()})
	return pool
}

// strandedPools returns the pools of revisions that have lost their channel. A new channel would prune them.
func strandedPools(ctx context.Context, folder *store.Folder) ([]*kube.Object, error) {
	files, err := folder.Unused(ctx)
	if err != nil {
		return nil, err
	}
	var pools []*kube.Object
	for _, file := range files {
		if !strings.HasSuffix(file.Path(), contents.ManifestFile(names.Pools)) {
			continue
		}
		data, err := store.ReadIfExists(ctx, file)
		if err != nil {
			return nil, err
		}
		objects, err := kube.Parse(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path(), err)
		}
		pools = append(pools, objects...)
	}
	return pools, nil
}

// alsoLive takes note of what has reached the cluster as additional objects.
func (p *publication) alsoLive(d *delivery) {
	p.livePatches = slices.Concat(p.livePatches, d.shippedPatches)
	if p.folder.Package == nil {
		p.liveObjects = slices.Concat(p.liveObjects, d.additional.Ours)
	}
}

func (p *publication) leavesExtendMode() bool {
	return p.next.Mode == addons.Standalone && p.last.Mode == addons.Extend
}

func (p *publication) publish(ctx context.Context, now time.Time, log *report.Writer) error {
	if !p.differs {
		return nil
	}
	if p.leavesExtendMode() {
		if err := p.folder.BeginHandover(ctx); err != nil {
			return err
		}
	}
	if err := p.folder.Publish(ctx, p.next.Package, now); err != nil {
		return err
	}
	log.Line("Published revision %s at %s", p.folder.Revision(), p.folder.ChannelURL())
	return nil
}
