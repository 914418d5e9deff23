package state

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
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

func (r *reader) readSetup(ctx context.Context) { r.Setup = fromKube(ctx, r, clusterReader.setup) }

// setup reads all or fails, since an object that was missed would be left out of the config.
func (k clusterReader) setup(ctx context.Context) (_ *Setup, err error) {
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
	crd, err := kubeapi.Get(ctx, k.Client, "nodepools.karpenter.sh", func(ctx context.Context, name string, options metav1.GetOptions) (*kube.Object, error) {
		return k.Resource(kube.CRD).Get(ctx, name, options)
	})
	if crd != nil {
		setup.ReleaseOfCRDs = HelmReleaseOf(crd)
	}
	return setup, err
}
