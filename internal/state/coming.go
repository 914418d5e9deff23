package state

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Coming is what `kops update cluster --yes` is about to write.
type Coming struct {
	// KopsAddon has the objects of kops's Karpenter, but for the CRDs, and KopsAddonHash is the hash of its manifest.
	KopsAddon     []*kube.Object
	KopsAddonHash string
	// ChangedGroups are those that get another node config.
	ChangedGroups []string
	// MakesResources is set if kops is about to make its Karpenter's role or queue, which our resources in AWS refer to.
	MakesResources bool
	// Digest covers all that kops makes for the nodes.
	Digest string
}

// KopsAddonToCome returns the objects of kops's Karpenter after kops has run or, if that is not known, as they are.
func (s *State) KopsAddonToCome() []*kube.Object {
	if s.Coming.Err == nil {
		return s.Coming.Value.KopsAddon
	}
	return s.Bootstrap.Value.KopsAddon
}

func (r *reader) readComing(ctx context.Context) {
	if r.Spec.Err == nil && r.stored.After != nil {
		r.Coming = fromStore(ctx, r, r.coming)
	}
}

func (r *reader) coming(ctx context.Context) (Coming, error) {
	now, after := r.stored, r.stored.Next()
	manifest, err := after.BootstrapAddon(ctx, store.KarpenterAddon)
	if err != nil {
		return Coming{}, err
	}
	spec := specOf(after)
	coming := Coming{
		KopsAddonHash:  contents.ManifestHash(manifest),
		MakesResources: spec.KopsRunsKarpenter && !r.Spec.Value.KopsRunsKarpenter || spec.KopsMakesQueue && !r.Spec.Value.KopsMakesQueue,
	}
	if coming.KopsAddon, err = withoutCRDs(manifest); err != nil {
		return coming, err
	}
	parts, err := parallel.Calls(now.Groups, func(group *kops.InstanceGroup) ([2][]byte, error) {
		was, wasErr := now.NodeConfig(ctx, group.Name)
		is, isErr := after.NodeConfig(ctx, group.Name)
		return [2][]byte{was, is}, cmp.Or(wasErr, isErr)
	})
	made := slices.Concat([]byte(after.KopsVersion), manifest)
	for i, group := range now.Groups {
		if made = slices.Concat(made, parts[i][1]); !bytes.Equal(parts[i][0], parts[i][1]) {
			coming.ChangedGroups = append(coming.ChangedGroups, group.Name)
		}
	}
	coming.Digest = contents.ManifestHash(made)
	return coming, err
}

// KopsAddon returns the objects of kops's Karpenter, but for the CRDs.
func (c *Cluster) KopsAddon(ctx context.Context) ([]*kube.Object, error) {
	manifest, err := c.BootstrapAddon(ctx, store.KarpenterAddon)
	if err != nil {
		return nil, err
	}
	return withoutCRDs(manifest)
}

func withoutCRDs(manifest []byte) ([]*kube.Object, error) {
	objects, err := kube.Parse(manifest)
	return lists.Filter(objects, func(object *kube.Object) bool { return object.GetKind() != kube.CRD }), err
}
