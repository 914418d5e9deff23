package nodepool

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

type requirements []corev1.NodeSelectorRequirement

// add appends a requirement, unless it has no values.
func (r *requirements) add(key string, operator corev1.NodeSelectorOperator, values ...string) {
	if len(values) > 0 {
		*r = append(*r, corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values})
	}
}

func (b *builder) requirements() requirements {
	var r requirements
	r.add(corev1.LabelOSStable, corev1.NodeSelectorOpIn, "linux")
	// Images that the config selects bring their own architectures.
	if !b.overrides("amiSelectorTerms") {
		r.add(corev1.LabelArchStable, corev1.NodeSelectorOpIn, b.architecture())
	}
	if !b.setsTypesAside() {
		r.add(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, b.machineTypes()...)
	}
	if wanted := b.mixedPolicy().InstanceRequirements; wanted != nil && (b.ours || b.decided.Kops.ReadsInstanceRequirements) {
		const mebibyte = 1 << 20
		b.addRange(&r, awsv1.LabelInstanceCPU, wanted.CPU, 1)
		b.addRange(&r, awsv1.LabelInstanceMemory, wanted.Memory, mebibyte)
		b.addExclusions(&r, wanted.ExcludedInstanceTypes)
	}
	capacityTypes := b.capacityTypes()
	if len(kube.Items(b.config.NodeClass, "capacityReservationSelectorTerms")) > 0 && b.ours {
		capacityTypes = append(capacityTypes, karpv1.CapacityTypeReserved)
	}
	r.add(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...)
	if b.carriesTenancy() {
		r.add(release.TenancyLabel, corev1.NodeSelectorOpIn, "dedicated")
	}
	return r
}

func (b *builder) configRequirements() []any {
	return kube.Items(b.config.NodePool, "template", "spec", "requirements")
}

// choosesTypes reports whether requirements say anything of the instance type, but for its architecture.
func choosesTypes(requirements []any) bool {
	return slices.ContainsFunc(parseRequirements(requirements), func(r *scheduling.Requirement) bool { return isTypeLabel(r.Key) })
}

// setsTypesAside reports whether the config chooses the instance types, so that the group's own do not confine the pool.
// That only ever admits more, and so no node drifts by it.
func (b *builder) setsTypesAside() bool {
	wanted := b.configRequirements()
	return choosesTypes(wanted) || constrains(wanted, corev1.LabelArchStable) && slices.ContainsFunc(architectures, func(arch string) bool {
		return admits(wanted, corev1.LabelArchStable, arch) && !slices.ContainsFunc(b.machineTypes(), func(name string) bool { return architectureOf(name) == arch })
	})
}

func (b *builder) mixedPolicy() kops.MixedInstancesPolicySpec {
	return ptr.Deref(b.group.Spec.MixedInstancesPolicy, kops.MixedInstancesPolicySpec{})
}

func (b *builder) carriesTenancy() bool {
	return b.group.Spec.Tenancy == "dedicated" && b.ours && b.decided.PoolAPI.Has(release.TenancyLabel)
}

func (b *builder) machineTypes() []string {
	types := slices.Clone(b.mixedPolicy().Instances)
	// An ASG with instanceRequirements launches by them, whatever its machineType.
	if b.group.IsKarpenterManaged() || b.mixedPolicy().InstanceRequirements == nil {
		types = append(types, strings.Split(b.group.Spec.MachineType, ",")...)
	}
	for i := range types {
		types[i] = strings.TrimSpace(types[i])
	}
	slices.Sort(types)
	return slices.DeleteFunc(slices.Compact(types), func(name string) bool { return name == "" })
}

// addRange rounds inward, so that the pool admits nothing outside the range.
func (b *builder) addRange(r *requirements, key string, bounds *kops.MinMaxSpec, unit int64) {
	if bounds == nil {
		return
	}
	atLeast, atMost, slack := karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte, int64(0)
	if !b.decided.PoolAPI.Has(string(atLeast)) {
		atLeast, atMost, slack = corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, 1
	}
	if bounds.Min != nil && bounds.Min.Sign() > 0 {
		r.add(key, atLeast, strconv.FormatInt((bounds.Min.Value()+unit-1)/unit-slack, 10))
	}
	if bounds.Max != nil {
		r.add(key, atMost, strconv.FormatInt(bounds.Max.MilliValue()/1000/unit+slack, 10))
	}
}

func (b *builder) addExclusions(r *requirements, excluded []string) {
	var families, types []string
	for i, entry := range excluded {
		switch family, isFamily := strings.CutSuffix(strings.TrimSpace(entry), ".*"); {
		case family == "":
		case strings.Contains(family, "*"):
			b.Warnf(b.group.At.Spec("mixedInstancesPolicy.instanceRequirements.excludedInstanceTypes").Index(i),
				"not carried over: Karpenter has no such wildcard; name whole families, as in m5.*")
		case isFamily:
			families = append(families, family)
		default:
			types = append(types, family)
		}
	}
	r.add(awsv1.LabelInstanceFamily, corev1.NodeSelectorOpNotIn, slices.Sorted(slices.Values(families))...)
	r.add(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpNotIn, slices.Sorted(slices.Values(types))...)
}

// capacityTypes follows kops. Given both, Karpenter takes spot and falls back to on-demand.
func (b *builder) capacityTypes() []string {
	switch spec := b.group.Spec; {
	case spec.MaxPrice != nil || spec.SpotDurationInMinutes != nil:
		return []string{karpv1.CapacityTypeSpot}
	case ptr.Deref(b.mixedPolicy().OnDemandAboveBase, 100) < 100:
		return []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot}
	default:
		return []string{karpv1.CapacityTypeOnDemand}
	}
}

// knownArchitecture is the image's: as the facts say, or its name, or else the machine types. It is empty if none of them does.
func (b *builder) knownArchitecture() string {
	arch := cmp.Or(b.facts.Architecture, architectureInName(b.group.Spec.Image))
	if types := b.machineTypes(); arch == "" && len(types) > 0 {
		return architectureOf(types[0])
	}
	return arch
}

func (b *builder) architecture() string {
	switch arch := b.knownArchitecture(); arch {
	case karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64:
		return arch
	case "":
		b.assume("architecture", karpv1.ArchitectureAmd64)
	default:
		b.Errorf(b.factAt("architecture"), "%q should be amd64 or arm64", arch)
	}
	return karpv1.ArchitectureAmd64
}

// hasGPU reports whether kops treats the group as one of GPU nodes.
func (b *builder) hasGPU() bool {
	drivers := func(c *kops.ContainerdConfig) bool {
		return c != nil && c.NvidiaGPU != nil && ptr.Deref(c.NvidiaGPU.Enabled, false)
	}
	return (drivers(b.decided.Cluster.Spec.Containerd) || drivers(b.group.Spec.Containerd)) &&
		ptr.Deref(b.facts.GPU, gpuType.MatchString(b.group.Spec.MachineType))
}
