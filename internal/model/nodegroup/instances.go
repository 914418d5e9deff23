package nodegroup

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/distro"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
)

// MixedPolicy returns the group's mixedInstancesPolicy, which is zero if it has none.
func (g Group) MixedPolicy() kops.MixedInstancesPolicySpec {
	return ptr.Deref(g.Spec.MixedInstancesPolicy, kops.MixedInstancesPolicySpec{})
}

// HasUnusedMachineType reports whether the group has an ASG that launches only the types of its mixedInstancesPolicy, and its machineType is none of them.
func (g Group) HasUnusedMachineType() bool {
	with, without := g, g
	with.AdmitsUnusedMachineType, without.AdmitsUnusedMachineType = true, false
	return !slices.Equal(with.MachineTypes(), without.MachineTypes())
}

// MachineTypes returns the instance types that kops would launch for the group, sorted.
func (g Group) MachineTypes() []string {
	types := slices.Clone(g.MixedPolicy().Instances)
	// An ASG launches by its instances or instanceRequirements, whatever its machineType. kops's own pool has both.
	if g.IsKarpenterManaged() || g.MixedPolicy().InstanceRequirements == nil && (len(types) == 0 || g.AdmitsUnusedMachineType) {
		types = append(types, strings.Split(g.Spec.MachineType, ",")...)
	}
	return lists.Without(lists.Set(lists.Map(types, strings.TrimSpace)), []string{""})
}

// CapacityTypes returns spot, on-demand or both. Given both, Karpenter takes spot and falls back to on-demand.
func (g Group) CapacityTypes() []string {
	switch {
	case g.Spec.MaxPrice != nil || g.Spec.SpotDurationInMinutes != nil:
		return []string{karpv1.CapacityTypeSpot}
	case ptr.Deref(g.MixedPolicy().OnDemandAboveBase, 100) < 100:
		return []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot}
	default:
		return []string{karpv1.CapacityTypeOnDemand}
	}
}

// Architecture is that of the image: as the facts say, or its name, or else the machine types. It is empty if none of them does.
func (g Group) Architecture() string {
	arch := cmp.Or(g.Facts.Architecture, distro.ArchitectureOf(g.Spec.Image))
	if types := g.MachineTypes(); arch == "" && len(types) > 0 {
		return instancetype.ArchitectureOf(types[0])
	}
	return arch
}

// InstallsGPUDrivers reports whether nodeup installs NVIDIA's drivers on a node of the group that has a GPU.
func (g Group) InstallsGPUDrivers() bool {
	return slices.ContainsFunc([]*kops.ContainerdConfig{g.Cluster.Spec.Containerd, g.Spec.Containerd}, func(c *kops.ContainerdConfig) bool {
		return c != nil && c.NvidiaGPU != nil && ptr.Deref(c.NvidiaGPU.Enabled, false)
	})
}

// HasGPU reports whether kops treats the group as one of GPU nodes, which it decides by machineType alone.
func (g Group) HasGPU() bool {
	return g.InstallsGPUDrivers() && ptr.Deref(g.Facts.GPU, instancetype.HasGPU(g.Spec.MachineType))
}

// TypesAreSetAsideBy reports whether a pool's own requirements choose the instance types, so that the group's do not confine it.
// That only ever admits more, and so no node drifts by it.
func (g Group) TypesAreSetAsideBy(own scheduling.Requirements) bool {
	return instancetype.AreChosenBy(own) || own.Has(corev1.LabelArchStable) && slices.ContainsFunc(instancetype.Architectures, func(arch string) bool {
		return own.Get(corev1.LabelArchStable).Has(arch) && !slices.ContainsFunc(g.MachineTypes(), func(name string) bool { return instancetype.ArchitectureOf(name) == arch })
	})
}
