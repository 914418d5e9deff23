package poolcheck

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/distro"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
)

// checkDisks finds the mappings of a class that do not fit its images, or that EC2 refuses.
func checkDisks(c class, found *findings) {
	all, mappings := imagesOf(c.Class, c.spec), kube.Items(c.spec, "blockDeviceMappings")
	for i, mapping := range mappings {
		at := fmt.Sprintf("blockDeviceMappings[%d]", i)
		device, ebs, saidToBeRoot := kube.Text(mapping, "deviceName"), kube.Entries(mapping, "ebs"), kube.Lookup(mapping, "rootVolume") == true
		isSomeRoot := slices.ContainsFunc(all.selected, func(s selectedImage) bool { return s.rootDevice == device || s.rootDevice == "" })
		for _, selected := range all.selected {
			switch root := selected.rootDevice; {
			case root == device:
				checkRootVolume(at, ebs, selected.distro, found)
			case root == "" || mayBeMounted(c, device):
			case saidToBeRoot && slices.ContainsFunc(mappings, func(other any) bool { return kube.Text(other, "deviceName") == root }) && !isSomeRoot:
				found.warn("not-the-root-device", at+".rootVolume", "Karpenter plans a node's storage by this disk, which nothing mounts; "+
					"remove the mark, or on the InstanceGroup set volumeMounts: [{device: %s, filesystem: ext4, path: /var/lib/kubelet}]", device)
			case saidToBeRoot && isSomeRoot:
				found.warn("not-the-root-device", at+".deviceName", "one of the images has the root device %s, so on its nodes %s is a second disk, which nothing mounts; use images with the same root device", root, device)
			case saidToBeRoot:
				found.warn("not-the-root-device", at+".deviceName", "the image's root device is %s, so %s is a second disk, which nothing mounts, and the root keeps the image's size; "+
					"set nodeClass.blockDeviceMappings: [{deviceName: %[1]s, rootVolume: true}]", root, device)
			case slices.Contains(distro.UsualRootDevices, device) && !isSomeRoot:
				found.warn("not-the-root-device", at+".deviceName", "the image's root device is %s, so %s is a second disk, which nothing mounts; write %[1]s to change the root volume", root, device)
			}
		}
		checkVolume(at, ebs, found)
	}
}

// mayBeMounted reports whether a volume mount or a script may use a device. On the node, it can also have a name such as /dev/nvme1n1.
func mayBeMounted(c class, device string) bool {
	g := c.Wanted.Group
	texts := append(g.Scripts(), kube.Text(c.spec, "userData"))
	for _, mount := range g.Spec.VolumeMounts {
		texts = append(texts, mount.Device)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, device) || strings.Contains(text, "/dev/nvme") })
}

func checkVolume(at string, ebs map[string]any, found *findings) {
	if reason := refusedVolume(ebs); reason != "" {
		found.cannotWork("volume-refused", at+".ebs", neverLaunched+"EC2 %s", reason)
	}
}

func checkRootVolume(at string, ebs map[string]any, of distro.Distro, found *findings) {
	if size := gibibytes(ebs); size > 0 && size < of.RootGiB {
		found.cannotWork("volume-refused", at+".ebs.volumeSize", neverLaunched+"the image of %s does not fit on a root volume of %d GiB; give it at least %dGi", of.Name, size, of.RootGiB)
	} else if volumeType := kube.Text(ebs, "volumeType"); volumeType == "st1" || volumeType == "sc1" {
		found.cannotWork("volume-refused", at+".ebs.volumeType", neverLaunched+"EC2 cannot boot from a volume of type %s; use gp3", volumeType)
	}
}

// gibibytes returns the size of a volume, rounded up, as Karpenter does. It is 0 for a volume that has the size of its snapshot.
func gibibytes(ebs map[string]any) int64 {
	size, err := resource.ParseQuantity(kube.Text(ebs, "volumeSize"))
	if err != nil {
		return 0
	}
	return (size.Value() + 1<<30 - 1) >> 30
}

// mostIOPSPerGiB has the types of volume whose IOPS can be chosen.
var mostIOPSPerGiB = map[string]int64{"gp3": 500, "io1": 50, "io2": 1000}

// gp3IOPSPerMiBps is the least that a gp3 volume needs for each unit of throughput.
const gp3IOPSPerMiBps = 4

// refusedVolume says what EC2 has against a volume, and how to mend it, or returns "".
func refusedVolume(ebs map[string]any) string {
	volumeType, size := kube.Text(ebs, "volumeType"), gibibytes(ebs)
	iops, _ := ebs["iops"].(int64)
	throughput, _ := ebs["throughput"].(int64)
	perGiB, takesIOPS := mostIOPSPerGiB[volumeType]
	switch {
	case volumeType == "":
		return ""
	case throughput > 0 && volumeType != "gp3":
		return fmt.Sprintf("takes no throughput for a volume of type %s; remove that, or use gp3", volumeType)
	case iops > 0 && !takesIOPS:
		return fmt.Sprintf("takes no iops for a volume of type %s; remove that, or use gp3", volumeType)
	case iops == 0 && takesIOPS && volumeType != "gp3":
		return fmt.Sprintf("needs iops for a volume of type %s; set that, or use gp3", volumeType)
	case size > 0 && iops > size*perGiB && (volumeType != "gp3" || iops > nodegroup.LeastGP3IOPS):
		return fmt.Sprintf("gives a volume of type %s at most %d IOPS for each GiB; for %d IOPS, give it at least %dGi", volumeType, perGiB, iops, (iops+perGiB-1)/perGiB)
	case throughput > max(iops, nodegroup.LeastGP3IOPS)/gp3IOPSPerMiBps:
		return fmt.Sprintf("gives a gp3 volume 1 MiB/s for each %d IOPS; for %d MiB/s, set its IOPS to at least %d", gp3IOPSPerMiBps, throughput, throughput*gp3IOPSPerMiBps)
	}
	return ""
}
