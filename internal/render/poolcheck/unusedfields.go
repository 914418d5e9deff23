package poolcheck

import (
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// An unusedField is a field of the group that does not reach Karpenter's nodes.
type unusedField struct {
	field  string
	isSet  bool
	advice string
}

const (
	onlyForASGs = "it is a setting of an ASG, which these nodes do not have; remove it"
	notOnAWS    = "it has no meaning on AWS; remove it"
	noSuchField = "Karpenter has no such setting; remove it"
	ownStrategy = "Karpenter picks by price and capacity; remove it"
)

// checkUnusedFields names each field that is set and has no effect on the pool.
func checkUnusedFields(g group, report *problem.Report) {
	if len(g.pools) == 0 {
		return
	}
	spec, mixed := g.Spec, g.MixedPolicy()
	carriesTenancy := g.decided.PoolAPI.Has(release.TenancyLabel) && (g.listed().Ours || g.listed().Name == "")
	root := ptr.Deref(spec.RootVolume, kops.InstanceRootVolumeSpec{})
	share := ptr.Deref(mixed.OnDemandAboveBase, 0)
	fields := []unusedField{
		{"autoscale", ptr.Deref(spec.Autoscale, false), "it is for the cluster autoscaler; remove it"},
		{"autoscalePriority", spec.AutoscalePriority != 0, "set nodePool.weight instead"},
		{"zones", len(spec.Zones) > 0, "on AWS the subnets decide the zones; remove it"},
		{"maxPrice", spec.MaxPrice != nil, "the pool is spot, but Karpenter has no price cap; limit the machine types instead"},
		{"spotDurationInMinutes", spec.SpotDurationInMinutes != nil, "the pool is spot, but Karpenter has no spot blocks; remove it"},
		{"instanceInterruptionBehavior", ptr.Deref(spec.InstanceInterruptionBehavior, "terminate") != "terminate", "Karpenter's spot instances are always terminated; remove it"},
		{"cpuCredits", spec.CPUCredits != nil, "Karpenter has no such setting; set the account's default credit specification instead"},
		{"tenancy", spec.Tenancy == "dedicated" && !carriesTenancy, "these nodes will run on shared hardware; dedicated tenancy needs standalone mode"},
		{"tenancy", spec.Tenancy == "host", "Karpenter cannot launch on a Dedicated Host, so these nodes will run on shared hardware; write dedicated, or keep such nodes in an ASG"},
		{"capacityRebalance", ptr.Deref(spec.CapacityRebalance, false), "Karpenter only logs a rebalance recommendation; remove it"},
		{"suspendProcesses", len(spec.SuspendProcesses) > 0, onlyForASGs},
		{"externalLoadBalancers", len(spec.ExternalLoadBalancers) > 0, "nothing registers these nodes as targets; use a TargetGroupBinding instead"},
		{"instanceProtection", ptr.Deref(spec.InstanceProtection, false), "annotate nodes or pods with karpenter.sh/do-not-disrupt instead"},
		{"rollingUpdate", spec.RollingUpdate != nil, "Karpenter replaces these nodes; set nodePool.disruption.budgets instead"},
		{"maxInstanceLifetime", spec.MaxInstanceLifetime != nil, "set nodePool.template.spec.expireAfter instead"},
		{"guestAccelerators", len(spec.GuestAccelerators) > 0, notOnAWS},
		{"gcpProvisioningModel", spec.GCPProvisioningModel != nil, notOnAWS},
		{"rootVolume.optimization", root.Optimization != nil, noSuchField},
		{"mixedInstancesPolicy.onDemandAllocationStrategy", mixed.OnDemandAllocationStrategy != nil, ownStrategy},
		{"mixedInstancesPolicy.spotAllocationStrategy", ptr.Deref(mixed.SpotAllocationStrategy, kops.SpotAllocationStrategyPriceCapacityOptimized) != kops.SpotAllocationStrategyPriceCapacityOptimized, ownStrategy},
		{"mixedInstancesPolicy.spotInstancePools", mixed.SpotInstancePools != nil, ownStrategy},
		{"mixedInstancesPolicy.onDemandBase", ptr.Deref(mixed.OnDemandBase, 0) > 0, "give the base a static on-demand pool of its own instead"},
		{"mixedInstancesPolicy.onDemandAboveBase", share > 0 && share < 100, "Karpenter keeps no share: it takes spot, and falls back to on-demand; write 0 to say so"},
	}
	for _, f := range append(thoseSet(fields), leftOutByKops(g)...) {
		report.Warn("unused-field", g.At.Spec(f.field), "not carried over to the pool: %s", f.advice)
	}
}

func thoseSet(fields []unusedField) []unusedField {
	return lists.Filter(fields, func(f unusedField) bool { return f.isSet })
}

// leftOutByKops lists the fields that are set, and reach only a class or a pool that we ship.
func leftOutByKops(g group) []unusedField {
	const ofKops = "kops leaves it out of its pool, in a field that is not ours to patch; "
	spec, kopsClass, kopsPool := g.Spec, g.launchesFromKopsClass(), g.HasPoolOfKops && !g.listed().Stopped()
	return thoseSet([]unusedField{
		{"rootVolume", kopsClass && spec.RootVolume != nil && !g.decided.Kops.MapsRootVolume(), ofKops + "upgrade kops to 1.36.2"},
		{"volumes", kopsClass && len(spec.Volumes) > 0, ofKops + g.adviceForOwnClass()},
		{"additionalUserData", kopsClass && len(spec.AdditionalUserData) > 0, ofKops + "use hooks or fileAssets instead"},
		{"mixedInstancesPolicy.instanceRequirements", kopsPool && g.MixedPolicy().InstanceRequirements != nil && !g.decided.Kops.ReadsInstanceRequirements, ofKops + "list the machine types instead"},
	})
}
