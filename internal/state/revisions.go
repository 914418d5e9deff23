package state

import (
	"context"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// readRevisions tells the revisions by their content, since nothing that kops ships or applies names one.
func (r *reader) readRevisions(ctx context.Context) {
	find := func(matches func(*contents.Package) (bool, error), earlier ...error) Part[string] {
		return fromStore(ctx, r, func(ctx context.Context) (string, error) {
			return r.folder.FindRevision(ctx, func(public *addons.Package, inForce bool) (bool, error) {
				if inForce {
					return matches(r.Published.Value)
				}
				p, err := contents.Parse(public)
				if err != nil {
					return false, err
				}
				return matches(p)
			})
		}, append(earlier, r.Published.Err, r.Bootstrap.Err)...)
	}
	if r.Published.Err == nil && r.Published.Value == nil {
		r.ShippedRevision.Err, r.LiveRevision.Err = nil, nil
		return
	}
	if r.ShippedRevision.Err = r.Bootstrap.Err; len(r.Bootstrap.Value.Shipped) > 0 {
		r.ShippedRevision = find(func(p *contents.Package) (bool, error) {
			delivery, err := r.DeliveryOf(p)
			return delivery.IsShipped(), err
		})
	}
	_, unseen := r.LiveObjects()
	r.LiveRevision = find(func(p *contents.Package) (bool, error) { return r.isLive(p), nil }, unseen, r.Applied.Err)
}

// isLive reports whether the cluster has the whole of a package. An earlier one still counts while only the patcher has moved on,
// though kops no longer has a record of it.
func (s *State) isLive(p *contents.Package) bool {
	inForce := p == s.Published.Value
	gaps, _ := s.Gaps(p, nil) // the caller has seen to that
	differs := slices.ContainsFunc(gaps, func(gap Gap) bool {
		return gap.Wanted != nil && (inForce || kube.AddonOf(gap.Wanted) != names.PatcherAddon)
	})
	if live, _ := s.LiveObjects(); differs || len(p.PendingPatches(live)) > 0 || len(s.Labelled.Value) == 0 {
		return false
	}
	return !inForce && !p.External() || s.IsDelivered(p)
}
