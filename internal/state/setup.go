package state

import (
	"context"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
)

// A Setup is what a cluster has of Karpenter, whoever made it.
type Setup struct {
	// Objects are the NodePools, EC2NodeClasses and NodeOverlays.
	Objects []*kube.Object
}

// ReadSetup reads what import takes over. A part that is missed would be left out of the config, so it reads all or fails.
func (c *Cluster) ReadSetup(ctx context.Context, access Access) (*Setup, error) {
	r := newReader(c.Name, planTimeout)
	r.stored, r.Spec.Value, r.Spec.Err = c, specOf(c), nil
	if err := r.acceptIdentity(r.askIdentity(ctx, access)); err != nil {
		return nil, err
	}
	setup := fromKube(ctx, r, (*Client).setup)
	return setup.Value, setup.Err
}

func (k *Client) setup(ctx context.Context) (*Setup, error) {
	setup := &Setup{}
	for _, kind := range []string{kube.NodePool, kube.NodeClass, kube.NodeOverlay} {
		objects, err := k.objects(ctx, kind, "")
		if err != nil {
			return nil, err
		}
		setup.Objects = append(setup.Objects, objects...)
	}
	return setup, nil
}
