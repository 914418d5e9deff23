package teardown

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// poolKey is the label of a NodeClaim, and the tag of an instance, that names its pool.
const poolKey = "karpenter.sh/nodepool"

// removeNodes has Karpenter drain and terminate the nodes of our pools, while it still runs.
func (p *plan) removeNodes(ctx context.Context, s *found) error {
	pools, classes := kube.OfKind(s.ours, kube.NodePool), kube.OfKind(s.ours, kube.NodeClass)
	// A stopped run has deleted the pools already, and the package still names them.
	ours := objectNames(kube.OfKind(slices.Concat(s.ours, s.packaged), kube.NodePool))
	isOurs := func(claim *kube.Object) bool { return slices.Contains(ours, claim.GetLabels()[poolKey]) }
	claims := kube.Filter(s.claims, isOurs)

	if len(pools) > 0 && !p.AllowPoolDeletion {
		p.refuse("this deletes the NodePool %s and its nodes (%d now); move their pods elsewhere, and pass --allow-pool-deletion", list(objectNames(pools)), len(claims))
	}
	p.checkOtherPools(s, ours, objectNames(classes))
	if len(pools)+len(claims) > 0 {
		p.add(func(ctx context.Context) error {
			if err := s.client.Delete(ctx, pools); err != nil {
				return err
			}
			return p.awaitGone(ctx, s.client, kube.NodeClaim, isOurs)
		}, "Delete the NodePool %s, and wait for Karpenter to drain and terminate its nodes (%d now)", list(ours), len(claims))
	}
	if len(classes) > 0 {
		p.add(func(ctx context.Context) error {
			if err := s.client.Delete(ctx, classes); err != nil {
				return err
			}
			return p.awaitGone(ctx, s.client, kube.NodeClass, func(class *kube.Object) bool { return kube.Find(classes, class) != nil })
		}, "Delete the EC2NodeClass %s", list(objectNames(classes)))
	}
	switch {
	case s.ownsController():
		return p.checkInstances(ctx, s, nil)
	case len(ours) > 0:
		return p.checkInstances(ctx, s, ours)
	}
	return nil
}

// checkOtherPools refuses to take the controller, or its node class, from a pool that is not ours.
func (p *plan) checkOtherPools(s *found, ours, classes []string) {
	var orphans []string
	for _, claim := range s.claims {
		if pool := claim.GetLabels()[poolKey]; s.ownsController() && !slices.Contains(ours, pool) {
			orphans = append(orphans, kube.Name(claim))
		}
	}
	if len(orphans) > 0 {
		p.refuse("without the controller nothing would ever drain or terminate %s, of pools that are not ours; delete those pools first", list(orphans))
	}
	for _, pool := range s.pools {
		class, _, _ := unstructured.NestedString(pool.Object, "spec", "template", "spec", "nodeClassRef", "name")
		if !slices.Contains(ours, pool.GetName()) && slices.Contains(classes, class) {
			p.refuse("the NodePool %s, which is not ours, uses our EC2NodeClass %s; delete it first, or give it a class of its own", pool.GetName(), class)
		}
	}
}

// awaitGone waits until no object of a kind matches. The garbage collector deletes a pool's NodeClaims.
func (p *plan) awaitGone(ctx context.Context, client *state.Client, kind string, match func(*kube.Object) bool) error {
	return p.await(ctx, func(ctx context.Context) (string, error) {
		objects, err := client.List(ctx, kind, "")
		if left := kube.Filter(objects, match); len(left) > 0 {
			return list(kube.Names(left)) + " to go", err
		}
		return "", err
	})
}

// checkInstances asks EC2, which knows also of an instance that has lost its NodeClaim. No pools means any.
func (p *plan) checkInstances(ctx context.Context, s *found, pools []string) error {
	if s.client == nil {
		ids, err := p.poolInstances(ctx, pools)
		if len(ids) > 0 {
			p.refuse("this would orphan the instance %s; run without --cloudonly, so that Karpenter drains and terminates it", list(ids))
		}
		return err
	}
	p.add(func(ctx context.Context) error {
		return p.await(ctx, func(ctx context.Context) (string, error) {
			ids, err := p.poolInstances(ctx, pools)
			if len(ids) > 0 {
				return list(ids) + " to be terminated", err
			}
			return "", err
		})
	}, "Wait until EC2 has no instance that this would orphan")
	return nil
}

func objectNames(objects []*kube.Object) []string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// list shows the first few of any number of names.
func list(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
