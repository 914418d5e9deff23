package resolve

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// kops's own validation would link the SDKs of all its clouds into this program, and is that of one release.
// So this file repeats the rules that concern a pool, and the lab checks each against stock kops.

func (r *resolver) kopsRejects(at input.Locator, fix string) {
	r.Warnf(at, "kops %s rejects this, so `kops update cluster` will fail; %s", r.Kops.Version.Short(), fix)
}

// checkAsKopsDoes is for a group from which we or kops make a pool.
func (r *resolver) checkAsKopsDoes(g *input.Group) {
	spec := g.Spec
	if root := ptr.Deref(spec.RootVolume, kops.InstanceRootVolumeSpec{}); !slices.Contains([]string{"standard", "gp2", "gp3", "io1", "io2"}, ptr.Deref(root.Type, "gp3")) {
		r.kopsRejects(g.At.Spec("rootVolume.type"), "use gp3, gp2, io1, io2 or standard")
	}
	for i, taint := range spec.Taints {
		if slices.Index(spec.Taints, taint) < i {
			r.kopsRejects(g.At.Spec("taints").Index(i), "the group has this taint twice, so remove one")
		}
	}
	// Before it made pools, kops looked at the subnets only of a group with an ASG.
	if subnets := r.SubnetsOf(g); (!g.IsKarpenterManaged() || slices.Contains(r.Pools.MadeByKops, g.Name)) &&
		slices.ContainsFunc(subnets, func(s kops.ClusterSubnetSpec) bool {
			return s.Type != "" && subnets[0].Type != "" && s.Type != subnets[0].Type
		}) {
		r.kopsRejects(g.At.Spec("subnets"), "list only subnets of one type, such as Private")
	}
	if spec.Manager == kops.InstanceManagerKarpenter && r.Kops.MakesPools {
		r.checkKarpenterGroup(g)
	}
}

func (r *resolver) checkKarpenterGroup(g *input.Group) {
	spec := g.Spec
	if !spec.Role.HasNode() {
		r.kopsRejects(g.At.Spec("manager"), "Karpenter launches only the role Node, so remove it")
	}
	// A pool that the config lists has errors for the same faults.
	_, listed := r.Cluster.Config.NodePools[g.Name]
	switch minSize := ptr.Deref(spec.MinSize, 1); {
	case minSize <= 0:
		r.kopsRejects(g.At.Spec("minSize"), "remove it, and the pool scales from zero")
	case spec.MinSize == nil || listed || r.Controller.Ours:
	case !r.Controller.Gates["StaticCapacity"]:
		r.kopsRejects(g.At.Spec("minSize"), "it makes a static pool, so remove it, or add StaticCapacity=true to spec.karpenter.featureGates")
	case ptr.Deref(spec.MaxSize, minSize) < minSize:
		r.kopsRejects(g.At.Spec("minSize"), "it is above maxSize, so lower it")
	}
	if ptr.Deref(spec.MaxSize, 1) <= 0 {
		r.kopsRejects(g.At.Spec("maxSize"), "raise it, or remove it for no limit. To stop the pool, set `launch: false` under spec.nodePools."+g.Name)
	}
	if mixed := spec.MixedInstancesPolicy; mixed != nil && mixed.InstanceRequirements != nil && r.Kops.ReadsInstanceRequirements {
		r.checkInstanceRequirements(mixed.InstanceRequirements, g.At.Spec("mixedInstancesPolicy.instanceRequirements"))
	}
}

func (r *resolver) checkInstanceRequirements(wanted *kops.InstanceRequirementsSpec, at input.Place) {
	cpu := ptr.Deref(wanted.CPU, kops.MinMaxSpec{})
	for field, count := range map[string]*resource.Quantity{"cpu.min": cpu.Min, "cpu.max": cpu.Max} {
		if count != nil && count.MilliValue()%1000 != 0 {
			r.kopsRejects(at.Path(field), "give a whole number of CPUs")
		}
	}
	for field, bounds := range map[string]*kops.MinMaxSpec{"cpu": wanted.CPU, "memory": wanted.Memory} {
		if bounds != nil && bounds.Min != nil && bounds.Max != nil && bounds.Min.Cmp(*bounds.Max) > 0 {
			r.kopsRejects(at.Key(field).Key("max"), "it is below min, so raise it")
		}
	}
	for i, entry := range wanted.ExcludedInstanceTypes {
		if name := strings.TrimSuffix(strings.TrimSpace(entry), ".*"); name == "" || strings.Contains(name, "*") {
			r.kopsRejects(at.Key("excludedInstanceTypes").Index(i), "name a type, or a whole family as in m5.*")
		}
	}
}
