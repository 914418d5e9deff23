package teardown

import (
	"context"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// found is what there is to remove.
type found struct {
	cluster     *state.Cluster
	folder      *store.Folder
	additional  *store.Additional
	metadata    addons.Metadata
	handingOver bool
	unusedFiles int
	// packaged is what the published package holds, shipped what kops ships for us, and kops its own addon.
	packaged, shipped, kops []*kube.Object

	// The rest is from the cluster's API, and empty without a client.
	client                       *state.Client
	ours, patched, pools, claims []*kube.Object
	// applied lists the addons that held our objects or that ours replaced, and that kops has a record of.
	applied []string
}

func survey(ctx context.Context, c *state.Cluster, client *state.Client) (*found, error) {
	s := &found{cluster: c, client: client}
	for _, read := range []func(context.Context) error{s.readPackage, s.readDelivery, s.readCluster} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	s.packaged, s.ours = kube.Filter(s.packaged, s.notKops), kube.Filter(s.ours, s.notKops)
	return s, nil
}

// notKops leaves out what is passing to kops, and has our labels only until kops has applied it.
func (s *found) notKops(object *kube.Object) bool {
	if kind := object.GetKind(); kind != kube.NodePool && kind != kube.NodeClass {
		return kube.Find(s.kops, object) == nil
	}
	return !slices.Contains(slices.Concat(s.metadata.KopsPools, objectNames(kube.OfKind(s.kops, kube.NodePool))), object.GetName())
}

func (s *found) readPackage(ctx context.Context) (err error) {
	if s.folder, err = s.cluster.Folder(ctx); err != nil {
		return err
	}
	if s.handingOver, err = s.folder.HandingOver(ctx); err != nil {
		return err
	}
	unused, err := s.folder.Unused(ctx)
	if s.unusedFiles = len(unused); err != nil || s.folder.Package == nil {
		return err
	}
	s.metadata = s.folder.Package.Metadata
	s.packaged, err = s.folder.Package.Objects()
	return err
}

func (s *found) readDelivery(ctx context.Context) (err error) {
	if s.additional, err = s.cluster.Additional(ctx); err != nil {
		return err
	}
	if s.shipped, err = s.cluster.ShippedObjects(ctx); err != nil {
		return err
	}
	addon, err := s.cluster.KopsAddon(ctx)
	if err != nil {
		return err
	}
	s.kops, err = kube.Parse(addon)
	return err
}

func (s *found) readCluster(ctx context.Context) (err error) {
	if s.client == nil {
		return nil
	}
	if _, err := s.client.Wirings(ctx); err != nil {
		return err
	}
	if s.ours, err = s.client.Ours(ctx); err != nil {
		return err
	}
	if s.patched, err = s.client.Patched(ctx); err != nil {
		return err
	}
	if s.pools, err = s.client.List(ctx, kube.NodePool, ""); err != nil {
		return err
	}
	if s.claims, err = s.client.List(ctx, kube.NodeClaim, ""); err != nil {
		return err
	}
	candidates := []string{names.CRDs.Name(), names.ControllerAddon.Name(), names.PatcherAddon.Name(), names.Pools.Name()}
	others, err := s.cluster.BootstrapAddon(ctx, store.AdditionalAddon)
	if err != nil {
		return err
	}
	if others == nil && s.folder.Package != nil {
		candidates = append(candidates, store.AdditionalAddon)
	}
	// Our controller has overwritten any that kops ran before, and kops must put its own back if it is asked to.
	if s.ownsController() {
		candidates = append(candidates, store.KarpenterAddon)
	}
	s.applied, err = s.client.Applied(ctx, candidates)
	return err
}

// ownsController reports whether the controller goes too, after which nothing looks after any pool's nodes.
func (s *found) ownsController() bool {
	return len(kube.OfKind(slices.Concat(s.packaged, s.ours), kube.Deployment)) > 0
}
