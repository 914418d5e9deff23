package nodepool

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/release"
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
	r.add(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, b.machineTypes()...)
	if wanted := b.mixedPolicy().InstanceRequirements; wanted != nil {
		const mebibyte = 1 << 20
		b.addRange(&r, awsv1.LabelInstanceCPU, wanted.CPU, 1)
		b.addRange(&r, awsv1.LabelInstanceMemory, wanted.Memory, mebibyte)
		b.addExclusions(&r, wanted.ExcludedInstanceTypes)
	}
	capacityTypes := b.capacityTypes()
	if len(items(b.config.NodeClass, "capacityReservationSelectorTerms")) > 0 && b.ours {
		capacityTypes = append(capacityTypes, karpv1.CapacityTypeReserved)
	}
	r.add(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...)
	if b.carriesTenancy() {
		r.add(release.TenancyLabel, corev1.NodeSelectorOpIn, "dedicated")
	}
	return r
}

func (b *builder) mixedPolicy() kops.MixedInstancesPolicySpec {
	return ptr.Deref(b.group.Spec.MixedInstancesPolicy, kops.MixedInstancesPolicySpec{})
}

func (b *builder) carriesTenancy() bool {
	return b.group.Spec.Tenancy == "dedicated" && b.ours && b.decided.Karpenter.Has(release.TenancyLabel)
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
	if !b.decided.Karpenter.Has(string(atLeast)) {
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

var (
	gravitonType = regexp.MustCompile(`^(a1|[a-z]+\d+g[a-z]*)[.-]`)
	gpuType      = regexp.MustCompile(`^(p|g|gr)\d`)
	armImage     = regexp.MustCompile(`arm64|aarch64`)
	x86Image     = regexp.MustCompile(`amd64|x86[_-]64`)
)

// knownArchitecture is the image's: as the facts say, or its name, or else the machine types. It is empty if none of them does.
func (b *builder) knownArchitecture() string {
	switch image, types := b.group.Spec.Image, b.machineTypes(); {
	case b.facts.Architecture != "":
		return b.facts.Architecture
	case armImage.MatchString(image):
		return karpv1.ArchitectureArm64
	case x86Image.MatchString(image):
		return karpv1.ArchitectureAmd64
	case len(types) > 0:
		return architectureOf(types[0])
	}
	return ""
}

func (b *builder) architecture() string {
	arch, types := b.knownArchitecture(), b.machineTypes()
	switch arch {
	case karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64:
	case "":
		arch = karpv1.ArchitectureAmd64
		b.assume("architecture", arch)
	default:
		b.Errorf(b.factAt("architecture"), "%q should be amd64 or arm64", arch)
		return karpv1.ArchitectureAmd64
	}
	for _, name := range types {
		if architectureOf(name) != arch {
			b.Warnf(b.group.At.Spec("machineType"), "%s is %s, and the group's one image is taken to be %s, so it is never launched; give it a group of its own", name, architectureOf(name), arch)
		}
	}
	return arch
}

func architectureOf(machineType string) string {
	if gravitonType.MatchString(machineType) {
		return karpv1.ArchitectureArm64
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
