package nodepool

import (
	"cmp"
	"maps"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

const storage = "ephemeral-storage"

// kubeletCapacity returns what Karpenter must know of the kubelet to plan a node's true size.
func kubeletCapacity(class *resolve.WantedClass) map[string]any {
	g := class.Group
	signals := func(field string) map[string]string {
		signals, _ := g.EvictionSignals(field)
		return signals
	}
	// Karpenter fills in EKS's reservations and thresholds key by key, so each needs an explicit zero.
	kubeReserved := map[string]string{"cpu": "0", "memory": "0", storage: "0"}
	maps.Copy(kubeReserved, g.Kubelet.KubeReserved)
	if swap := g.SwapFileSize(); swap > 0 && !reservesStorage(class) && !class.Form.Keeps(history.NoRoomForSwap) {
		kubeReserved[storage] = resource.NewQuantity(swap, resource.BinarySI).String()
	}
	evictionHard := map[string]string{"memory.available": "0%", "nodefs.available": "0%"}
	maps.Copy(evictionHard, signals("evictionHard"))

	kubelet := map[string]any{"kubeReserved": kubeReserved, "evictionHard": evictionHard}
	if len(g.Kubelet.SystemReserved) > 0 {
		kubelet["systemReserved"] = g.Kubelet.SystemReserved
	}
	if soft := signals("evictionSoft"); len(soft) > 0 {
		grace := signals("evictionSoftGracePeriod")
		maps.DeleteFunc(grace, func(signal, _ string) bool { return soft[signal] == "" })
		kubelet["evictionSoft"], kubelet["evictionSoftGracePeriod"] = soft, grace
	}
	if maxPods := plannedPods(class); maxPods != nil {
		kubelet["maxPods"] = *maxPods
	}
	return kubelet
}

// reservesStorage reports whether the user has reserved disk space, and so has decided what room a swap file needs.
func reservesStorage(class *resolve.WantedClass) bool {
	kubelet, config := class.Group.Kubelet, kube.Entries(class.Config, "kubelet")
	return kubelet.KubeReserved[storage]+kubelet.SystemReserved[storage] != "" ||
		kube.Lookup(config, "kubeReserved", storage) != nil || kube.Lookup(config, "systemReserved", storage) != nil
}

func plannedPods(class *resolve.WantedClass) *int32 {
	earlier := class.Group.Group
	earlier.AdmitsUnusedMachineType = true
	maxPods, _ := class.Group.MaxPods(class.Requirements())
	if !earlier.HasUnusedMachineType() {
		return maxPods
	}
	if was, _ := earlier.MaxPods(class.Requirements()); !ptr.Equal(was, maxPods) && class.Form.Keeps(history.UnusedMachineType) {
		return was
	}
	return maxPods
}

// volumes maps the root volume and, but in kops's class, the group's other volumes.
func volumes(class *resolve.WantedClass) []awsv1.BlockDeviceMapping {
	g := class.Group
	mappings := []awsv1.BlockDeviceMapping{{DeviceName: new(g.RootDevice()), EBS: g.RootVolume(), RootVolume: true}}
	if !class.Ours {
		return mappings
	}
	for _, volume := range g.Spec.Volumes {
		mappings = append(mappings, awsv1.BlockDeviceMapping{DeviceName: &volume.Device, EBS: nodegroup.BlockDevice(volume)})
	}
	if device := kubeletVolume(class); device != "" {
		i := slices.IndexFunc(mappings, func(m awsv1.BlockDeviceMapping) bool { return *m.DeviceName == device })
		if i < 0 {
			i, mappings = len(mappings), append(mappings, awsv1.BlockDeviceMapping{DeviceName: &device}) // the config has the rest
		}
		mappings[0].RootVolume, mappings[i].RootVolume = false, true
	}
	return mappings
}

// kubeletVolume returns the device to mark as rootVolume, if that is not the root. In spite of its name,
// the mark tells Karpenter which volume holds the kubelet's folder, and so how much ephemeral storage to plan with.
func kubeletVolume(class *resolve.WantedClass) string {
	g, marked, listed := class.Group, "", map[string]bool{}
	for _, mapping := range kube.Items(class.Config, "blockDeviceMappings") {
		if listed[kube.Text(mapping, "deviceName")] = true; kube.Lookup(mapping, "rootVolume") == true {
			marked = kube.Text(mapping, "deviceName")
		}
	}
	device := cmp.Or(marked, g.KubeletDevice())
	ofGroup := slices.ContainsFunc(g.Spec.Volumes, func(volume kops.VolumeSpec) bool { return volume.Device == device })
	switch {
	case device == g.RootDevice():
	case marked != "" && listed[g.RootDevice()]:
		return device
	case !ofGroup && (!listed[device] || device != g.KubeletDevice()):
		// Either no mapping has the device, or the config's mark gives the root volume another one.
	case !class.Form.Keeps(history.KubeletOnRootDisk):
		return device
	}
	return ""
}
