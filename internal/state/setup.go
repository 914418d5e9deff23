package state

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// A Setup is what a cluster has of Karpenter, whoever made it.
type Setup struct {
	// Objects are the NodePools, EC2NodeClasses and NodeOverlays.
	Objects []*kube.Object
	// Controller is nil if the cluster has no Karpenter.
	Controller *Controller
	// Values are those of the Helm release that has installed the controller, if one has.
	Values Part[*HelmValues]
	// ReleaseOfCRDs is the Helm release that deletes the CRDs when it is uninstalled, if there is one.
	ReleaseOfCRDs HelmRelease
}

// ReadSetup reads what import takes over. An object that is missed would be left out of the config, so it reads all or fails.
func (c *Cluster) ReadSetup(ctx context.Context, access Access) (*Setup, error) {
	r := newReader(c.Name, planTimeout)
	r.stored, r.Spec.Value, r.Spec.Err = c, specOf(c), nil
	if err := r.acceptIdentity(r.askIdentity(ctx, access)); err != nil {
		return nil, err
	}
	setup := fromKube(ctx, r, (*Client).setup)
	return setup.Value, setup.Err
}

func (k *Client) setup(ctx context.Context) (_ *Setup, err error) {
	setup := &Setup{}
	for _, kind := range []string{kube.NodePool, kube.NodeClass, kube.NodeOverlay} {
		objects, err := k.objects(ctx, kind, "")
		if err != nil {
			return nil, err
		}
		setup.Objects = append(setup.Objects, objects...)
	}
	if setup.Controller, err = k.controller(ctx); err != nil {
		return nil, err
	}
	if setup.Controller != nil && HelmReleaseOf(setup.Controller).Name != "" {
		values, err := k.helmValues(ctx, HelmReleaseOf(setup.Controller))
		setup.Values = part(kubeSource, values, err)
	}
	crd, err := get(ctx, k, "nodepools.karpenter.sh", func(ctx context.Context, name string, options metav1.GetOptions) (*kube.Object, error) {
		return k.resource(kube.CRD).Get(ctx, name, options)
	})
	if crd != nil {
		setup.ReleaseOfCRDs = HelmReleaseOf(crd)
	}
	return setup, err
}
