package resolve

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// checkGroups warns of what kops will reject, or will turn into nodes that do not work, whether or not we have a pool for the group.
func (r *resolver) checkGroups() {
	for _, g := range r.Cluster.Groups {
		if !g.IsKarpenterManaged() {
			r.checkSpotASG(g)
		}
		if g.Spec.Manager == kops.InstanceManagerKarpenter || slices.Contains(r.Pools.Groups, g) {
			r.checkAsKopsDoes(g)
		}
		if r.LaunchesFromKopsClass(g) {
			r.checkSubnetsOfKopsPool(g)
		}
	}
	r.checkSubnetTags()
	r.checkClusterAutoscaler()
}

// SubnetsOf returns the subnets of a group of workers, or those that kops gives one that names none.
func (d *Decisions) SubnetsOf(g *input.Group) []kops.ClusterSubnetSpec {
	all := d.Cluster.Spec.Networking.Subnets
	var chosen []kops.ClusterSubnetSpec
	for _, name := range g.Spec.Subnets {
		if i := slices.IndexFunc(all, func(s kops.ClusterSubnetSpec) bool { return s.Name == name }); i >= 0 {
			chosen = append(chosen, all[i])
		}
	}
	for _, unwanted := range [][]kops.SubnetType{{kops.SubnetTypeUtility, kops.SubnetTypeDualStack}, {kops.SubnetTypeUtility}} {
		if len(chosen) == 0 {
			chosen = slices.DeleteFunc(slices.Clone(all), func(s kops.ClusterSubnetSpec) bool { return slices.Contains(unwanted, s.Type) })
		}
	}
	return chosen
}

// checkSpotASG covers the groups beside kops's Karpenter, with which kops allows no node termination handler.
// Karpenter passes over the events of instances that it did not launch.
func (r *resolver) checkSpotASG(g *input.Group) {
	size, mixed := ptr.Deref(g.Spec.MaxSize, kopsDefaultSize), ptr.Deref(g.Spec.MixedInstancesPolicy, kops.MixedInstancesPolicySpec{})
	field := "maxPrice"
	switch {
	case r.Controller.Ours || size == 0:
		return
	case g.Spec.MaxPrice != nil:
	case ptr.Deref(mixed.OnDemandAboveBase, 100) < 100 && ptr.Deref(mixed.OnDemandBase, 0) < int64(size):
		field = "mixedInstancesPolicy.onDemandAboveBase"
	default:
		return
	}
	r.Warnf(g.At.Spec(field), "nothing drains this ASG's spot instances before EC2 takes them, since kops runs no node termination handler beside its Karpenter; "+
		"move the work to a Karpenter group, or use standalone mode (spec.karpenter.enabled: false)")
}

// checkSubnetsOfKopsPool finds the subnets that kops's class cannot select. It selects by tags, which kops does not put on all.
func (r *resolver) checkSubnetsOfKopsPool(g *input.Group) {
	fix := "unless you have tagged them yourself, no node is launched there. We select a subnet by its id; " + AdviceForOwnClass(g)
	if !ptr.Deref(r.Cluster.Spec.Networking.TagSubnets, true) {
		r.Warnf(r.Cluster.At.Spec("networking.tagSubnets"), "kops's own EC2NodeClasses find their subnets by tags, which this turns off; %s", fix)
		return
	}
	var shared []string
	for _, subnet := range r.SubnetsOf(g) {
		if subnet.ID != "" {
			shared = append(shared, subnet.Name)
		}
	}
	if len(shared) > 0 {
		r.Warnf(g.At.Spec("subnets"), "kops's own EC2NodeClass selects subnets by the tag KubernetesCluster, which kops never puts on one that has an id (here: %s); %s",
			strings.Join(shared, ", "), fix)
	}
}

// LaunchesFromKopsClass reports whether kops makes a class for the group, and some pool on it is not stopped.
func (d *Decisions) LaunchesFromKopsClass(g *input.Group) bool {
	_, listed := d.Cluster.Config.NodePools[g.Name]
	return slices.Contains(d.Pools.MadeByKops, g.Name) &&
		(!listed || slices.ContainsFunc(d.Pools.All, func(p *Pool) bool { return p.Class.Name == g.Name && ptr.Deref(p.Config.Launch, true) }))
}

// AdviceForOwnClass says how to launch a group's nodes from an EC2NodeClass of ours, where that of kops will not do.
func AdviceForOwnClass(g *input.Group) string {
	return fmt.Sprintf("to launch from an EC2NodeClass of ours, set spec.nodePools: {%s: {launch: false, corrections: false}, %[1]s-own: {instanceGroup: %[1]s, nodeClassName: %[1]s-own}}", g.Name)
}

// checkSubnetTags counts the tags that kops is sure to put on each subnet, of which there is one for each Karpenter group.
func (r *resolver) checkSubnetTags() {
	spec := r.Cluster.Spec
	if !ptr.Deref(spec.Networking.TagSubnets, true) {
		return
	}
	groups := map[string]int{}
	for _, g := range r.Cluster.Groups {
		if g.IsKarpenterManaged() {
			for _, subnet := range r.SubnetsOf(g) {
				groups[subnet.Name]++
			}
		}
	}
	for i, subnet := range spec.Networking.Subnets {
		others := 3 // the cluster's ownership, SubnetType, and the role for load balancers
		if subnet.ID == "" {
			others += 2 + len(spec.CloudLabels) // Name and KubernetesCluster
		}
		if n := groups[subnet.Name]; n > 0 && n+others > MaxTags {
			r.Warnf(r.Cluster.At.Spec("networking.subnets").Index(i), "kops tags this subnet for each of its %d Karpenter groups, which with %d other tags is over EC2's limit of %d, "+
				"so `kops update cluster` will fail; use fewer groups, and make several pools from one with instanceGroup", n, others, MaxTags)
		}
	}
}
