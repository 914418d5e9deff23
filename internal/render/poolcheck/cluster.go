package poolcheck

import (
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// checkCluster finds what only the groups together, or the groups beside the pools, show.
func checkCluster(decided *resolve.Decisions, report *problem.Report) {
	for _, g := range decided.Groups {
		if !g.IsKarpenterManaged() && !decided.Controller.Ours {
			checkSpotASG(g, report)
		}
	}
	checkSubnetTags(decided, report)
	noteUnlistedPools(decided, report)
	if decided.Controller.Ours && len(decided.Pools.All) == 0 {
		report.Note("no NodePool is configured, so Karpenter launches no node; " +
			"create an InstanceGroup with minSize and maxSize 0, and list its name under spec.nodePools of a KarpenterAddon")
	}
}

// checkWarmPool reports each warmPool that reaches the nodes of a pool. With one, whatever its size, nodeup asks
// for the instance's state in its Auto Scaling group, and stops when there is none.
//
// That is an error where we ship a pool, and a warning where kops ships them all, with or without us.
func checkWarmPool(g group, report *problem.Report) {
	const effect = "with this set, even to a size of 0, nodeup stops on an instance outside an Auto Scaling group, so no node of "
	record := report.Warn
	if g.decided.Pools.ShipsAny() {
		record = report.Error
	}
	if len(g.pools) == 0 && !g.HasPoolOfKops {
		return
	}
	if g.Spec.WarmPool != nil {
		record("warm-pool", g.At.Spec("warmPool"), effect+"%s can join; remove it", g.Name)
	}
	if g.Cluster.Spec.CloudProvider.AWS.WarmPool != nil {
		record("warm-pool", g.decided.Cluster.At.Spec("cloudProvider.aws.warmPool"), effect+"Karpenter's can join; move it to the groups whose Auto Scaling groups need it")
	}
}

// checkSpotASG finds an ASG with spot instances beside kops's Karpenter, with which kops allows no node termination handler.
// Karpenter passes over the events of instances that it did not launch.
func checkSpotASG(g *resolve.Group, report *problem.Report) {
	size, mixed, field := ptr.Deref(g.Spec.MaxSize, resolve.KopsDefaultSize), g.MixedPolicy(), "maxPrice"
	switch {
	case size == 0:
		return
	case g.Spec.MaxPrice != nil:
	case ptr.Deref(mixed.OnDemandAboveBase, 100) < 100 && ptr.Deref(mixed.OnDemandBase, 0) < int64(size):
		field = "mixedInstancesPolicy.onDemandAboveBase"
	default:
		return
	}
	report.Warn("spot-asg-undrained", g.At.Spec(field), "nothing drains this ASG's spot instances before EC2 takes them, since kops runs no node termination handler beside its Karpenter; "+
		"move the work to a Karpenter group, or use standalone mode (spec.karpenter.enabled: false)")
}

// checkSubnetTags counts the tags that kops is sure to put on each subnet, of which there is one for each Karpenter group.
func checkSubnetTags(decided *resolve.Decisions, report *problem.Report) {
	spec, groups := decided.Cluster.Spec, map[string]int{}
	for _, g := range decided.Groups {
		if g.IsKarpenterManaged() && ptr.Deref(spec.Networking.TagSubnets, true) {
			for _, subnet := range g.Subnets() {
				groups[subnet.Name]++
			}
		}
	}
	for i, subnet := range spec.Networking.Subnets {
		others := 3 // the cluster's ownership, SubnetType, and the role for load balancers
		if subnet.ID == "" {
			others += 2 + len(spec.CloudLabels) // Name and KubernetesCluster
		}
		if n := groups[subnet.Name]; n > 0 && n+others > resolve.MaxTags {
			report.Warn("too-many-tags", decided.Cluster.At.Spec("networking.subnets").Index(i), "kops tags this subnet for each of its %d Karpenter groups, "+
				"which with %d other tags is over EC2's limit of %d, so `kops update cluster` will fail; use fewer groups, and make several pools from one with instanceGroup", n, others, resolve.MaxTags)
		}
	}
}
