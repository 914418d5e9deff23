package nodepool

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// An image is what is known for sure of the group's image. Each field is empty if it is only assumed.
type image struct{ architecture, rootDevice string }

// groupsImage returns the group's image, unless the class has been given another.
func (c checker) groupsImage() image {
	class := c.pool.Class
	if class.Final == nil || !reflect.DeepEqual(specOf(class.Final)["amiSelectorTerms"], specOf(class.fromGroup)["amiSelectorTerms"]) {
		return image{}
	}
	return c.pool.image
}

// architectureMismatches finds a pool that admits no instance on which its image runs.
func (c checker) architectureMismatches(requirements []any) []finding {
	arch, types := c.groupsImage().architecture, listedTypes(requirements)
	fits := func(name string) bool { return architectureOf(name) == arch }
	if arch == "" || admits(requirements, corev1.LabelArchStable, arch) && (len(types) == 0 || slices.ContainsFunc(types, fits)) {
		return nil
	}
	return []finding{warning("template.spec.requirements", "no node is ever launched, since the group's image is %s and these admit no %[1]s instance; "+
		"set the image and the machine type on the InstanceGroup, or give nodeClass.amiSelectorTerms an image for the other architecture", arch)}
}

// usualRootDevices are the names that images give their root device, so a mapping with one is meant for the root.
var usualRootDevices = []string{"/dev/sda1", "/dev/xvda"}

// rootDeviceMismatches finds a mapping that is meant for the root volume, and names another device.
func (c checker) rootDeviceMismatches(mappings []any) []finding {
	var found []finding
	root := c.groupsImage().rootDevice
	for i, mapping := range mappings {
		device := text(mapping, "deviceName")
		if root != "" && device != root && (slices.Contains(usualRootDevices, device) || lookup(mapping, "rootVolume") == true) {
			found = append(found, warning(fmt.Sprintf("blockDeviceMappings[%d].deviceName", i),
				"the image's root device is %s, so %s is a second disk, which nothing mounts; write %[1]s to change the root volume", root, device))
		}
	}
	return found
}
