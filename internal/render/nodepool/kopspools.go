package nodepool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// CheckGroups looks at the groups from which pools are made, whether or not the config lists them.
// It warns of what kops will reject or will render into a pool that cannot work, and notes what the pools that kops makes alone lack.
func CheckGroups(decided *resolve.Decisions, report *input.Report) {
	lacking := map[string][]string{}
	for _, group := range decided.Cluster.Groups {
		if !group.Spec.Role.HasNode() || !group.IsKarpenterManaged() && !slices.Contains(decided.Pools.Groups, group) {
			continue
		}
		b := &builder{
			Report: report, decided: decided, group: group, class: &resolve.Class{Name: group.Name, Group: group},
			facts: decided.Cluster.Facts.InstanceGroups[group.Name], kubelet: effectiveKubelet(decided.Cluster.Cluster, group.InstanceGroup),
		}
		b.checkMachineTypes()
		if decided.LaunchesFromKopsClass(group) {
			b.checkVolumeMounts()
		}
		if _, listed := decided.Cluster.Config.NodePools[group.Name]; !listed && slices.Contains(decided.Pools.MadeByKops, group.Name) {
			b.checkUnlisted()
			lacks := b.whatKopsPoolLacks()
			lacking[lacks] = append(lacking[lacks], group.Name)
		}
	}
	for _, lacks := range slices.Sorted(maps.Keys(lacking)) {
		decided.Notes = append(decided.Notes, fmt.Sprintf("the config does not list %s, so kops's own pool %s", display.List(lacking[lacks], 6), lacks))
	}
}

// checkMachineTypes follows kops, which asks EC2 about each type of a group and compares it with the image.
func (b *builder) checkMachineTypes() {
	const rejects = "so `kops update cluster` will fail; "
	spec, arch := b.group.Spec, b.knownArchitecture()
	check := func(list string, at input.Place) {
		for name := range strings.SplitSeq(list, ",") {
			t, exists := mayExist(strings.TrimSpace(name))
			switch has := t.labels[corev1.LabelArchStable]; {
			case t.name == "":
			case !exists:
				b.Warnf(at, "EC2 has no instance type %s, "+rejects+"write one such as m6i.large", t.name)
			case has != "" && has != arch && slices.Contains(architectures, arch):
				b.Warnf(at, "%s is %s, and the group's one image is %s, "+rejects+"remove it here. A pool can have both architectures by its requirements", t.name, has, arch)
			case !b.group.IsKarpenterManaged() && spec.MachineType != "" && gpuType.MatchString(t.name) != gpuType.MatchString(spec.MachineType):
				b.Warnf(at, "kops takes no group with an ASG that mixes types with a GPU and types without, "+rejects+"remove it here")
			}
		}
	}
	check(spec.MachineType, b.group.At.Spec("machineType"))
	for i, list := range b.mixedPolicy().Instances {
		check(list, b.group.At.Spec("mixedInstancesPolicy.instances").Index(i))
	}
}

// checkVolumeMounts finds a mount of a volume that kops's class leaves out.
func (b *builder) checkVolumeMounts() {
	for i, mount := range b.group.Spec.VolumeMounts {
		if slices.ContainsFunc(b.group.Spec.Volumes, func(volume kops.VolumeSpec) bool { return volume.Device == mount.Device }) {
			b.Warnf(b.group.At.Spec("volumeMounts").Index(i), "kops leaves the group's volumes out of its EC2NodeClass, so nodeup fails to mount %s and no node joins; %s",
				mount.Device, resolve.AdviceForOwnClass(b.group))
		}
	}
}

// checkUnlisted warns of a pool of kops's that cannot work. Nothing here is an error, since the package has no part in that pool.
func (b *builder) checkUnlisted() {
	report := b.Report
	b.Report = &input.Report{}
	taints, requirements, class := b.taints(), b.kopsRequirements(), asUnstructured(map[string]any{"image": b.kopsImage(), "volumes": b.kopsVolumes()})
	report.Warnings = slices.Concat(report.Warnings, b.Warnings, b.Errors)
	b.Report = report

	for _, taint := range taints {
		if startupTaintKey.MatchString(taint.Key) {
			b.Warnf(b.group.At.Spec("taints"), lastingTaint+startupTaintOfKopsPool, taint.Key)
		}
	}
	offer := offerOf(b.decided)
	offer.zones = zonesOf(b.subnets())
	// checkMachineTypes has compared the types with the image, and named those that do not exist.
	if !slices.ContainsFunc(b.machineTypes(), func(name string) bool { _, exists := mayExist(name); return !exists }) {
		for _, message := range offer.unmet(kube.Items(asUnstructured(requirements)), kube.Entries(asUnstructured(b.labels()))) {
			b.Warnf(b.group.At.Spec("machineType"), "%s", message)
		}
	}
	all := imagesOf([]any{kube.Lookup(class, "image")}, kube.Entries(class, "image"), image{rootDevice: b.facts.RootDeviceName})
	for _, f := range all.unbootable(b.decided.Kops.Version) {
		b.Warnf(b.group.At.Spec("image"), "%s", f.message)
	}
	for _, mapping := range kube.Items(class, "volumes") {
		// kops asks EC2 for the root device, so that is never wrong.
		for _, f := range append(rootVolumeFindings("", kube.Entries(mapping, "ebs"), all.selected[0].distro), volumeFindings("", kube.Entries(mapping, "ebs"))...) {
			b.Warnf(b.group.At.Spec("rootVolume"), "%s", f.message)
		}
	}
}

// kopsRequirements are ours, less the one on the architecture.
func (b *builder) kopsRequirements() requirements {
	return slices.DeleteFunc(b.requirements(), func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelArchStable })
}

func (b *builder) kopsImage() any {
	if b.group.Spec.Image == "" {
		return nil
	}
	return b.image()
}

func (b *builder) kopsVolumes() any {
	if !b.decided.Kops.MapsRootVolume() {
		return nil
	}
	return b.volumes()
}

// whatKopsPoolLacks ends the note on a group that the config does not list.
func (b *builder) whatKopsPoolLacks() string {
	spec := b.group.Spec
	patchable := []string{"the kubelet's true capacity"}
	if b.decided.Cluster.Spec.Networking.Cilium != nil {
		patchable = append(patchable, "Cilium's startup taint")
	}
	if spec.InstanceMetadata != nil {
		patchable = append(patchable, "instanceMetadata")
	}
	if ptr.Deref(spec.DetailedInstanceMonitoring, false) {
		patchable = append(patchable, "detailedInstanceMonitoring")
	}
	note := fmt.Sprintf("lacks %s. To add that, list the group under spec.nodePools, which replaces its nodes once; to do without, list it with `corrections: false`", strings.Join(patchable, ", "))

	var lost []string
	for _, field := range b.leftOutByKops() {
		if field.isSet {
			lost = append(lost, field.field)
		}
	}
	if len(lost) > 0 {
		note += fmt.Sprintf(". It also lacks %s, which cannot be added to it", strings.Join(lost, ", "))
	}
	return note
}

// asUnstructured returns a value as an object of Kubernetes holds it.
func asUnstructured(value any) (generic any) {
	data, _ := json.Marshal(value) // these are all types of an API
	_ = json.Unmarshal(data, &generic)
	return generic
}
