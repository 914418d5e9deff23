package nodegroup

import (
	"cmp"
	"path"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/model/distro"
)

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
