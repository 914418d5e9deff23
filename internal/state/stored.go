package state

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const storeSource = "state store"

// fromStore reads a part of the state store, if that could be opened.
func fromStore[T any](ctx context.Context, r *reader, read func(context.Context) (T, error), earlier ...error) Part[T] {
	return after(cmp.Or(append(earlier, r.Spec.Err)...), storeSource, func() (T, error) { return read(store.WithTimeout(ctx, r.sources.Timeout)) })
}

func (r *reader) openStore(ctx context.Context) {
	r.Spec = after(nil, storeSource, func() (_ Spec, err error) {
		switch r.stored = r.sources.Stored; {
		case r.stored != nil:
		case r.sources.StateStore == "":
			return Spec{}, errors.New("none is given; pass --state, or set KOPS_STATE_STORE")
		default:
			if r.stored, err = Open(store.WithTimeout(ctx, r.sources.Timeout), r.sources.StateStore, r.sources.Cluster); err != nil {
				return Spec{}, err
			}
			r.stored.ReachThrough(r.sources.Kube)
		}
		return specOf(r.stored), nil
	})
}

func specOf(c *Cluster) Spec {
	spec := Spec{
		StateStore: c.State, ConfigBase: c.ConfigBase.Path(), KopsVersion: c.KopsVersion, Updated: c.Completed != nil,
		Channels: store.Channels(c.Spec), AppliedChannels: store.Channels(c.Completed), OurChannel: c.ChannelURL(), ChannelCopy: c.ChannelCopy(),
		WantsKopsKarpenter: store.RunsKarpenter(c.Spec), KopsRunsKarpenter: store.RunsKarpenter(c.Completed),
	}
	spec.ControlPlanePolicies = lists.Map(c.Spec.Spec.ExternalPolicies["control-plane"], LastSegment)
	spec.Digest, spec.Unstored = c.SpecsDigest(), c.UnstoredNames()
	spec.GroupZones = nodegroup.ZonesByGroup(c.Spec, c.Groups)
	spec.Region, _ = c.Region() // the controller's settings may give it instead
	if version, err := release.KopsFor(c.KopsVersion); err == nil {
		spec.KopsMakesQueue = spec.KopsRunsKarpenter && version.MakesQueue
		for _, group := range c.Groups {
			if spec.KopsRunsKarpenter && spec.WantsKopsKarpenter && version.MakesPools && group.IsKarpenterManaged() {
				spec.KopsPools = append(spec.KopsPools, group.Name)
			}
		}
	}
	return spec
}

func (r *reader) readStore(ctx context.Context) {
	parallel.Do(
		func() { r.readFolder(ctx) },
		func() { r.readComing(ctx) },
		func() { r.Bootstrap = fromStore(ctx, r, r.bootstrap) },
		func() {
			r.CopyRevision = fromStore(ctx, r, func(ctx context.Context) (string, error) {
				if r.Spec.Value.ChannelCopy == "" {
					return "", nil
				}
				return store.RevisionAt(ctx, r.Spec.Value.ChannelCopy)
			})
		},
	)
}

func (r *reader) readFolder(ctx context.Context) {
	unopened := r.Spec.Err
	if r.folder = r.sources.Folder; r.folder != nil {
		unopened = nil
	}
	r.Folder = after(unopened, storeSource, func() (_ Folder, err error) {
		ctx := store.WithTimeout(ctx, r.sources.Timeout)
		if r.folder == nil {
			if r.folder, err = r.stored.Folder(ctx); err != nil {
				return Folder{}, err
			}
		}
		return describeFolder(ctx, r.folder)
	})
	r.Published = after(r.Folder.Err, storeSource, r.published)
}

func describeFolder(ctx context.Context, f *store.Folder) (Folder, error) {
	d := Folder{ChannelURL: f.ChannelURL(), Exists: f.Exists(), Serving: f.Serving(), Revision: f.Revision(), Damage: f.Damage, LeftPools: f.LeftPools()}
	var unused []vfs.Path
	var errs [6]error
	parallel.Do(
		func() { unused, errs[0] = f.Unused(ctx) },
		func() { d.HistoryLags, errs[1] = f.HistoryLags(ctx) },
		func() { d.Retirement, errs[2] = f.Retirement(ctx) },
		func() { d.HandoverPending, errs[3] = f.HandingOver(ctx) },
		func() { d.Target, errs[4] = f.Target(ctx) },
		func() { d.Pauses, errs[5] = f.Pauses(ctx) },
	)
	d.HasUnusedFiles = len(unused) > 0
	return d, cmp.Or(errs[:]...)
}

func (r *reader) published() (*contents.Package, error) {
	p, err := r.folder.Package()
	if p == nil {
		return nil, err
	}
	return contents.Parse(p)
}

func (r *reader) bootstrap(ctx context.Context) (b Bootstrap, err error) {
	b.Hashes = map[string]string{}
	manifests := map[string][]byte{}
	for _, addon := range []string{store.KarpenterAddon, store.AdditionalAddon} {
		if manifests[addon], err = r.stored.BootstrapAddon(ctx, addon); err != nil {
			return b, err
		}
		if manifests[addon] != nil {
			b.Hashes[addon] = contents.ManifestHash(manifests[addon])
		}
	}
	if r.additional, err = r.stored.Additional(ctx); err != nil {
		return b, err
	}
	b.AdditionalURL, b.Staged, b.StagedByOthers = r.additional.URL(), r.additional.Ours, r.additional.Others
	if b.KopsAddon, err = withoutCRDs(manifests[store.KarpenterAddon]); err != nil {
		return b, err
	}
	if b.Shipped, err = store.OursIn(manifests[store.AdditionalAddon]); err != nil {
		return b, err
	}
	b.ShippedPatches, err = contents.PatchesIn(b.Shipped)
	return b, err
}

// readUserData finds out whether nodes can boot from a package, and from what it would replace.
func (r *reader) readUserData(ctx context.Context) {
	delivered := lists.Filter(slices.Concat(r.Package().Objects, r.Bootstrap.Value.Shipped),
		func(object *kube.Object) bool { return kube.Find(r.next.Objects, object) != nil })
	parallel.Do(
		func() {
			r.StaleNext = fromStore(ctx, r, func(ctx context.Context) (userdata.StaleClasses, error) {
				return r.stored.Next().StaleClasses(ctx, r.next.Objects)
			}, r.Account.Err)
		},
		func() { r.StalePublished = r.staleClasses(ctx, delivered, r.Account.Err) },
		func() { r.Unapplied = fromStore(ctx, r, r.stored.Unapplied) },
		func() { r.PoolEdits = fromStore(ctx, r, r.poolEdits, r.Folder.Err, r.Bootstrap.Err) },
	)
}

func (r *reader) readStaleClasses(ctx context.Context) {
	if r.Spec.Err == nil && r.Account.Err == nil {
		r.stored.AWS = r.aws // for the launch templates
	}
	live, _ := r.LiveObjects() // only the classes matter
	r.StaleLive = r.staleClasses(ctx, live, r.Classes.Err)
}

func (r *reader) staleClasses(ctx context.Context, objects []*kube.Object, earlier ...error) Part[userdata.StaleClasses] {
	return fromStore(ctx, r, func(ctx context.Context) (userdata.StaleClasses, error) { return r.stored.StaleClasses(ctx, objects) }, earlier...)
}
