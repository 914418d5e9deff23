package poolcheck

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
)

// kops's own validation would link the SDKs of all its clouds into this program, and is that of one release.
// So this file repeats the rules that concern a pool, and the lab checks each against stock kops.

// A refusal records what kops refuses, with the fix.
type refusal func(at problem.Locator, fix string)

func checkKopsRules(g group, report *problem.Report) {
	spec, refuse := g.Spec, func(at problem.Locator, fix string) {
		report.Warn("kops-rejects", at, "kops %s rejects this, so `kops update cluster` will fail; %s", g.decided.Kops.Version.Short(), fix)
	}
	if root := ptr.Deref(spec.RootVolume, kops.InstanceRootVolumeSpec{}); !slices.Contains([]string{"standard", "gp2", "gp3", "io1", "io2"}, ptr.Deref(root.Type, "gp3")) {
		refuse(g.At.Spec("rootVolume.type"), "use gp3, gp2, io1, io2 or standard")
	}
	for i, taint := range spec.Taints {
		if slices.Index(spec.Taints, taint) < i {
			refuse(g.At.Spec("taints").Index(i), "the group has this taint twice, so remove one")
		}
	}
	// Before it made pools, kops looked at the subnets only of a group with an ASG.
	if subnets := g.Subnets(); (!g.IsKarpenterManaged() || g.HasPoolOfKops) &&
		slices.ContainsFunc(subnets, func(s kops.ClusterSubnetSpec) bool {
			return s.Type != "" && subnets[0].Type != "" && s.Type != subnets[0].Type
		}) {
		refuse(g.At.Spec("subnets"), "list only subnets of one type, such as Private")
	}
	if spec.Manager == kops.InstanceManagerKarpenter && g.decided.Kops.MakesPools {
		checkKarpenterGroup(g, refuse)
	}
}

func checkKarpenterGroup(g group, refuse refusal) {
	spec := g.Spec
	if !spec.Role.HasNode() {
		refuse(g.At.Spec("manager"), "Karpenter launches only the role Node, so remove it")
	}
	// A pool that the config lists has errors for the same faults.
	switch minSize := ptr.Deref(spec.MinSize, 1); {
	case minSize <= 0:
		refuse(g.At.Spec("minSize"), "remove it, and the pool scales from zero")
	case spec.MinSize == nil || g.listed().Name != "" || g.decided.Controller.Ours:
	case !g.decided.Controller.Gates["StaticCapacity"]:
		refuse(g.At.Spec("minSize"), "it makes a static pool, so remove it, or add StaticCapacity=true to spec.karpenter.featureGates")
	case ptr.Deref(spec.MaxSize, minSize) < minSize:
		refuse(g.At.Spec("minSize"), "it is above maxSize, so lower it")
	}
	if ptr.Deref(spec.MaxSize, 1) <= 0 {
		refuse(g.At.Spec("maxSize"), "raise it, or remove it for no limit. To stop the pool, set `launch: false` under spec.nodePools."+g.Name)
	}
	if mixed := spec.MixedInstancesPolicy; mixed != nil && mixed.InstanceRequirements != nil && g.decided.Kops.ReadsInstanceRequirements {
		checkInstanceRequirements(mixed.InstanceRequirements, g.At.Spec("mixedInstancesPolicy.instanceRequirements"), refuse)
	}
}

func checkInstanceRequirements(wanted *kops.InstanceRequirementsSpec, at yamldoc.Place, refuse refusal) {
	cpu := ptr.Deref(wanted.CPU, kops.MinMaxSpec{})
	for field, count := range map[string]*resource.Quantity{"cpu.min": cpu.Min, "cpu.max": cpu.Max} {
		if count != nil && count.MilliValue()%1000 != 0 {
			refuse(at.Path(field), "give a whole number of CPUs")
		}
	}
	for field, bounds := range map[string]*kops.MinMaxSpec{"cpu": wanted.CPU, "memory": wanted.Memory} {
		if bounds != nil && bounds.Min != nil && bounds.Max != nil && bounds.Min.Cmp(*bounds.Max) > 0 {
			refuse(at.Key(field).Key("max"), "it is below min, so raise it")
		}
	}
	for i, entry := range wanted.ExcludedInstanceTypes {
		if name := strings.TrimSuffix(strings.TrimSpace(entry), ".*"); name == "" || strings.Contains(name, "*") {
			refuse(at.Key("excludedInstanceTypes").Index(i), "name a type, or a whole family as in m5.*")
		}
	}
}

// checkMachineTypes follows kops, which asks EC2 about each type of a group and compares it with the image.
func checkMachineTypes(g group, report *problem.Report) {
	const rejects = "so `kops update cluster` will fail; "
	spec, arch := g.Spec, g.Architecture()
	check := func(list string, at yamldoc.Place) {
		for name := range strings.SplitSeq(list, ",") {
			t, exists := instancetype.Lookup(strings.TrimSpace(name))
			switch has := t.Labels[corev1.LabelArchStable]; {
			case t.Name == "" || !spec.Role.HasNode():
			case !exists:
				report.Warn("kops-rejects", at, "EC2 has no instance type %s, "+rejects+"write one such as m6i.large", t.Name)
			case has != "" && has != arch && slices.Contains(instancetype.Architectures, arch):
				report.Warn("kops-rejects", at, "%s is %s, and the group's one image is %s, "+rejects+"remove it here. A pool can have both architectures by its requirements", t.Name, has, arch)
			case !g.IsKarpenterManaged() && spec.MachineType != "" && instancetype.HasGPU(t.Name) != instancetype.HasGPU(spec.MachineType):
				report.Warn("kops-rejects", at, "kops takes no group with an ASG that mixes types with a GPU and types without, "+rejects+"remove it here")
			}
		}
	}
	check(spec.MachineType, g.At.Spec("machineType"))
	for i, list := range g.MixedPolicy().Instances {
		check(list, g.At.Spec("mixedInstancesPolicy.instances").Index(i))
	}
}
