package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/kops/registry"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

const (
	storeSource = "state store"
	// A step in the state store reads many files, so once the store has answered it gets the time of several requests.
	requestsPerStep = 3
)

// KopsAddon is kops's own Karpenter in the bootstrap channel.
const KopsAddon = "karpenter.sh"

func (g *gatherer) openStore(ctx context.Context) {
	g.Spec = after(nil, storeSource, func() (Spec, error) {
		if g.State == "" {
			return Spec{}, errors.New("none is given; pass --state, or set KOPS_STATE_STORE")
		}
		_, err := within(ctx, g.Timeout, func(ctx context.Context) ([]byte, error) {
			dir, err := store.Path(g.State)
			if err != nil {
				return nil, err
			}
			return store.ReadIfExists(ctx, dir.Join(g.Sources.Cluster, registry.PathCluster))
		})
		if err != nil {
			return Spec{}, err
		}
		g.store, err = within(ctx, requestsPerStep*g.Timeout, func(ctx context.Context) (*state.Cluster, error) {
			return state.Open(ctx, g.State, g.Sources.Cluster)
		})
		if err != nil {
			return Spec{}, err
		}
		return specOf(g.store), nil
	})
}

func specOf(c *state.Cluster) Spec {
	spec := Spec{
		ConfigBase: c.ConfigBase.Path(), OurChannel: c.ChannelURL(), Channels: channelsOf(c.Spec), AppliedChannels: channelsOf(c.Completed),
		KopsRunsKarpenter: store.RunsKarpenter(c.Completed),
	}
	spec.Region, _ = c.Region() // the controller's settings may give it instead
	if version, err := release.KopsFor(c.KopsVersion); err == nil {
		spec.KopsMakesQueue = spec.KopsRunsKarpenter && version.MakesQueue
	}
	return spec
}

func channelsOf(spec *kops.Cluster) []string {
	var channels []string
	if spec != nil {
		for _, addon := range spec.Spec.Addons {
			channels = append(channels, addon.Manifest)
		}
	}
	return channels
}

func fromStore[T any](ctx context.Context, g *gatherer, earlier error, read func(context.Context) (T, error)) Part[T] {
	return after(cmp.Or(g.Spec.Err, earlier), storeSource, func() (T, error) { return within(ctx, requestsPerStep*g.Timeout, read) })
}

func (g *gatherer) readStore(ctx context.Context) {
	parallel(
		func() { g.Published = fromStore(ctx, g, nil, g.published) },
		func() { g.Bootstrap = fromStore(ctx, g, nil, g.bootstrap) },
	)
}

func (g *gatherer) published(ctx context.Context) (*Published, error) {
	p, err := g.store.Published(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return ParsePackage(p)
}

// ParsePackage returns what the checks need of a package.
func ParsePackage(p *addons.Package) (*Published, error) {
	objects, objectsErr := p.Objects()
	patches, patchesErr := p.Patches()
	resources, resourcesErr := contents.ParseResources(p.Files)
	specs, specsErr := contents.ParseChannel(p.Files[addons.ChannelFile])
	if err := cmp.Or(objectsErr, patchesErr, resourcesErr, specsErr); err != nil {
		return nil, err
	}
	hashes := map[string]string{}
	for _, spec := range specs {
		hashes[*spec.Name] = spec.ManifestHash
	}
	return &Published{Metadata: p.Metadata, Hashes: hashes, Objects: objects, Patches: patches, Cloud: *resources}, nil
}

func (g *gatherer) bootstrap(ctx context.Context) (b Bootstrap, err error) {
	b.Hashes = map[string]string{}
	for _, addon := range []string{KopsAddon, store.AdditionalAddon} {
		manifest, err := g.store.BootstrapAddon(ctx, addon)
		if err != nil {
			return b, err
		}
		if manifest != nil {
			b.Hashes[addon] = contents.ManifestHash(manifest)
		}
	}
	if b.Staged, err = g.store.AdditionalObjects(ctx); err != nil {
		return b, err
	}
	b.Shipped, err = g.store.ShippedObjects(ctx)
	return b, err
}

func (g *gatherer) readUserData(ctx context.Context) {
	g.StaleClasses = fromStore(ctx, g, g.Classes.Err, func(ctx context.Context) (nodepool.StaleClasses, error) {
		if g.Account.Err == nil {
			g.store.AWS = g.aws
		}
		var classes []*unstructured.Unstructured
		for _, class := range g.Classes.Value {
			classes = append(classes, class.Raw)
		}
		return g.store.StaleClasses(ctx, classes)
	})
}
