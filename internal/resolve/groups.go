package resolve

import (
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/input"
)

// checkGroups warns of what kops will reject, or will turn into nodes that do not work, whether or not we have a pool for the group.
func (r *resolver) checkGroups() {
	for _, g := range r.Cluster.Groups {
		switch {
		case !g.IsKarpenterManaged():
			r.checkSpotASG(g)
		case r.Kops.MakesPools:
			r.checkSizes(g)
		}
		if slices.Contains(r.Pools.MadeByKops, g.Name) {
			r.checkSubnetsOfKopsPool(g)
		}
	}
	r.checkSubnetTags()
}

// checkSizes follows kops's validation of a Karpenter group.
func (r *resolver) checkSizes(g *input.Group) {
	if ptr.Deref(g.Spec.MinSize, 1) <= 0 {
		r.Warnf(g.At.Spec("minSize"), "kops %s rejects this on a Karpenter group, so `kops update cluster` will fail; remove it, and the pool scales from zero", r.Kops.Version.Short())
	}
	if ptr.Deref(g.Spec.MaxSize, 1) <= 0 {
		r.Warnf(g.At.Spec("maxSize"), "kops %s rejects this on a Karpenter group, so `kops update cluster` will fail; raise it, or remove it for no limit", r.Kops.Version.Short())
	}
}

// checkSpotASG covers the groups beside kops's Karpenter, with which kops allows no node termination handler.
// Karpenter passes over the events of instances that it did not launch.
func (r *resolver) checkSpotASG(g *input.Group) {
	if r.Controller.Ours || ptr.Deref(g.Spec.MaxSize, kopsDefaultSize) == 0 {
		return
	}
	field := "maxPrice"
	if g.Spec.MaxPrice == nil {
		field = "mixedInstancesPolicy.onDemandAboveBase"
		if ptr.Deref(ptr.Deref(g.Spec.MixedInstancesPolicy, kops.MixedInstancesPolicySpec{}).OnDemandAboveBase, 100) >= 100 {
			return
		}
	}
	r.Warnf(g.At.Spec(field), "nothing drains this ASG's spot instances before EC2 takes them, since kops runs no node termination handler beside its Karpenter; "+
		"move the work to a Karpenter group, or use standalone mode (spec.karpenter.enabled: false)")
}

// checkSubnetsOfKopsPool finds the subnets that kops's class cannot select. It selects by tags, which kops does not put on all.
func (r *resolver) checkSubnetsOfKopsPool(g *input.Group) {
	const fix = "unless you have tagged them yourself, no node is launched there; standalone mode (spec.karpenter.enabled: false) selects a subnet by its id"
	networking := r.Cluster.Spec.Networking
	if !ptr.Deref(networking.TagSubnets, true) {
		r.Warnf(r.Cluster.At.Spec("networking.tagSubnets"), "kops's own EC2NodeClasses find their subnets by tags, which this turns off; "+fix)
		return
	}
	var shared []string
	for _, subnet := range networking.Subnets {
		if subnet.ID != "" && (slices.Contains(g.Spec.Subnets, subnet.Name) || len(g.Spec.Subnets) == 0 && subnet.Type != kops.SubnetTypeUtility) {
			shared = append(shared, subnet.Name)
		}
	}
	if len(shared) > 0 {
		r.Warnf(g.At.Spec("subnets"), "kops's own EC2NodeClass selects subnets by the tag KubernetesCluster, which kops never puts on one that has an id (here: %s); "+fix,
			strings.Join(shared, ", "))
	}
}

// checkSubnetTags counts the tags that kops is sure to put on each subnet, of which there is one for each Karpenter group.
func (r *resolver) checkSubnetTags() {
	spec := r.Cluster.Spec
	if !ptr.Deref(spec.Networking.TagSubnets, true) {
		return
	}
	for i, subnet := range spec.Networking.Subnets {
		others := 3 // the cluster's ownership, SubnetType, and the role for load balancers
		if subnet.ID == "" {
			others += 2 + len(spec.CloudLabels) // Name and KubernetesCluster
		}
		groups := 0
		for _, g := range r.Cluster.Groups {
			if g.IsKarpenterManaged() && slices.Contains(g.Spec.Subnets, subnet.Name) {
				groups++
			}
		}
		if groups > 0 && groups+others > MaxTags {
			r.Warnf(r.Cluster.At.Spec("networking.subnets").Index(i), "kops tags this subnet for each of its %d Karpenter groups, which with %d other tags is over EC2's limit of %d, "+
				"so `kops update cluster` will fail; use fewer groups here, or in standalone mode groups of size 0, which need no tag", groups, others, MaxTags)
		}
	}
}
