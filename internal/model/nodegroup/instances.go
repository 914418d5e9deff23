package nodegroup

import (
	"cmp"
	"path"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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

// kops's defaults for the volumes of a node.
const (
	defaultRootGiB    = 128
	defaultVolumeType = "gp3"
	leastIOIOPS       = 100
	leastGP3MiBps     = 125
	// LeastGP3IOPS is what EC2 gives every gp3 volume.
	LeastGP3IOPS = 3000
)

// RootVolume returns the root volume that kops gives the group's instances.
func (g Group) RootVolume() *awsv1.BlockDevice {
	root := ptr.Deref(g.Spec.RootVolume, kops.InstanceRootVolumeSpec{})
	volume := kops.VolumeSpec{
		Size:       int64(cmp.Or(ptr.Deref(root.Size, 0), defaultRootGiB)),
		Type:       ptr.Deref(root.Type, ""),
		IOPS:       new(int64(ptr.Deref(root.IOPS, 0))),
		Throughput: new(int64(ptr.Deref(root.Throughput, 0))),
		Encrypted:  root.Encryption,
	}
	if ptr.Deref(root.Encryption, false) {
		volume.Key = root.EncryptionKey
	}
	return BlockDevice(volume)
}

// RootDevice returns the root device of the group's image: as the facts say, or else the likely one.
// A mapping for any other device adds a volume, and leaves the root at the image's size.
func (g Group) RootDevice() string {
	return cmp.Or(g.Facts.RootDeviceName, g.Distro().RootDevice, distro.UsualRootDevices[0])
}

// BlockDevice translates one of a group's volumes, with kops's defaults.
func BlockDevice(volume kops.VolumeSpec) *awsv1.BlockDevice {
	ebs := &awsv1.BlockDevice{
		VolumeSize:          resource.NewQuantity(volume.Size<<30, resource.BinarySI),
		VolumeType:          new(cmp.Or(volume.Type, defaultVolumeType)),
		Encrypted:           new(ptr.Deref(volume.Encrypted, true)),
		DeleteOnTermination: new(ptr.Deref(volume.DeleteOnTermination, true)),
	}
	if ptr.Deref(volume.Key, "") != "" {
		ebs.KMSKeyID = volume.Key
	}
	switch *ebs.VolumeType {
	case "io1", "io2":
		ebs.IOPS = new(max(ptr.Deref(volume.IOPS, 0), leastIOIOPS))
	case "gp3":
		ebs.IOPS = new(max(ptr.Deref(volume.IOPS, 0), LeastGP3IOPS))
		ebs.Throughput = new(max(ptr.Deref(volume.Throughput, 0), leastGP3MiBps))
	}
	return ebs
}

// DeviceOf returns the device of the volume mount that holds a path, or "" if the root volume does.
func (g Group) DeviceOf(file string) string {
	var deepest kops.VolumeMountSpec
	for _, mount := range g.Spec.VolumeMounts {
		if strings.HasPrefix(file+"/", path.Clean(mount.Path)+"/") && len(mount.Path) > len(deepest.Path) {
			deepest = mount
		}
	}
	return deepest.Device
}

// KubeletDevice is DeviceOf the kubelet's folder. The size of that volume is the node's ephemeral storage.
func (g Group) KubeletDevice() string {
	return g.DeviceOf(cmp.Or(g.Kubelet.RootDir, "/var/lib/kubelet"))
}
