package state

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// SpotRole is the service-linked role without which EC2 launches no spot instance in an account.
const SpotRole = "AWSServiceRoleForEC2Spot"

// readPrerequisites looks for what the package to come needs and does not make, as far as the published one did not need it too.
func (r *reader) readPrerequisites(ctx context.Context) {
	last := r.Package()
	parallel.Do(
		func() {
			r.NewTerms = fromAWS(ctx, r, func(ctx context.Context) (map[string]cloud.Selection, error) {
				return r.aws.Selected(ctx, slices.Concat(last.Objects, last.Patches), slices.Concat(r.next.Objects, r.next.Patches)), nil
			})
		},
		func() {
			if only, mixed := NewSpotPools(last, r.next); len(only)+len(mixed) > 0 {
				r.HasSpotRole = fromAWS(ctx, r, func(ctx context.Context) (bool, error) { return r.aws.HasRole(ctx, SpotRole) })
			}
		},
		func() {
			if len(kube.OfKind(r.next.Objects, kube.ServiceMonitor)) > 0 {
				r.HasServiceMonitorCRD = fromKube(ctx, r, clusterReader.servesServiceMonitors)
			}
		},
	)
}

func (k clusterReader) servesServiceMonitors(ctx context.Context) (bool, error) {
	_, err := kubeapi.List[kube.Object](ctx, k.Client, metav1.ListOptions{}, k.Resource(kube.ServiceMonitor).List)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return true, err
}

// NewSpotPools names the pools that the next package newly limits to spot instances, and those that it newly lets choose them.
func NewSpotPools(last, next *contents.Package) (only, mixed []string) {
	earlier := slices.Concat(last.Objects, last.Patches)
	for _, pool := range kube.OfKind(slices.Concat(next.Objects, next.Patches), kube.NodePool) {
		types := capacityTypes(pool)
		switch {
		case !slices.Contains(types, karpv1.CapacityTypeSpot) || slices.Equal(types, capacityTypes(kube.Find(earlier, pool))):
		case len(types) == 1:
			only = append(only, pool.GetName())
		default:
			mixed = append(mixed, pool.GetName())
		}
	}
	return only, mixed
}

// capacityTypes returns those that a pool admits. It returns none for no pool, and for a patch that leaves the requirements alone.
func capacityTypes(pool *kube.Object) []string {
	requirements := kube.Items(cmp.Or(pool, &kube.Object{}).Object, "spec", "template", "spec", "requirements")
	if requirements == nil {
		return nil
	}
	admitted := instancetype.Requirements(requirements).Get(karpv1.CapacityTypeLabelKey)
	return lists.Filter([]string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeReserved}, admitted.Has)
}
