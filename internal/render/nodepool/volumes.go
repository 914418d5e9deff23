package nodepool

import (
	"cmp"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
)

// kops's defaults for the volumes of a node.
const (
	defaultRootGiB    = 128
	defaultVolumeType = "gp3"
	leastIOIOPS       = 100
	leastGP3IOPS      = 3000
	leastGP3MiBps     = 125
)

func (b *builder) volumes() []awsv1.BlockDeviceMapping {
	root := ptr.Deref(b.group.Spec.RootVolume, kops.InstanceRootVolumeSpec{})
	volume := kops.VolumeSpec{
		Device:     b.rootDevice(),
		Size:       int64(cmp.Or(ptr.Deref(root.Size, 0), defaultRootGiB)),
		Type:       ptr.Deref(root.Type, ""),
		IOPS:       new(int64(ptr.Deref(root.IOPS, 0))),
		Throughput: new(int64(ptr.Deref(root.Throughput, 0))),
		Encrypted:  root.Encryption,
	}
	if ptr.Deref(root.Encryption, false) {
		volume.Key = root.EncryptionKey
	} else if ptr.Deref(root.EncryptionKey, "") != "" {
		b.Warnf(b.group.At.Spec("rootVolume.encryptionKey"), "not carried over: as in kops, the key counts only where the root volume's encryption is set to true; set that")
	}
	mappings := []awsv1.BlockDeviceMapping{blockDevice(volume)}
	mappings[0].RootVolume = true

	if b.ours {
		for i, volume := range b.group.Spec.Volumes {
			if volume.Device == "" || volume.Device == *mappings[0].DeviceName {
				b.Errorf(b.group.At.Spec("volumes").Index(i).Key("device"), "%q is empty or is the root device; give one such as /dev/xvdd", volume.Device)
			}
			mappings = append(mappings, blockDevice(volume))
		}
	}
	return mappings
}

// rootDevice matters because a mapping for any other name adds a volume, and leaves the root at the image's size.
func (b *builder) rootDevice() string {
	if b.facts.RootDeviceName != "" {
		return b.facts.RootDeviceName
	}
	likely := "/dev/sda1"
	for _, hint := range []string{"al2023", "amzn", "amazon", "debian", "flatcar"} {
		if strings.Contains(strings.ToLower(b.group.Spec.Image), hint) {
			likely = "/dev/xvda"
		}
	}
	b.assume("rootDeviceName", likely)
	return likely
}

func blockDevice(volume kops.VolumeSpec) awsv1.BlockDeviceMapping {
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
		ebs.IOPS = new(max(ptr.Deref(volume.IOPS, 0), leastGP3IOPS))
		ebs.Throughput = new(max(ptr.Deref(volume.Throughput, 0), leastGP3MiBps))
	}
	return awsv1.BlockDeviceMapping{DeviceName: &volume.Device, EBS: ebs}
}

// fitToType drops the figures of ours that EC2 would reject on a volume of another type.
func fitToType(ebs map[string]any, volumeType string) {
	if volumeType == "" || volumeType == "gp3" {
		return
	}
	delete(ebs, "throughput")
	if !strings.HasPrefix(volumeType, "io") {
		delete(ebs, "iops")
	}
}
