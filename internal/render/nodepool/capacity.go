package nodepool

import (
	"maps"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// kubeletCapacity returns what Karpenter must know of the kubelet to plan a node's true size.
func kubeletCapacity(class *resolve.WantedClass) map[string]any {
	g := class.Group
	signals := func(field string) map[string]string {
		signals, _ := g.EvictionSignals(field)
		return signals
	}
	// Karpenter fills in EKS's reservations and thresholds key by key, so each needs an explicit zero.
	kubeReserved := map[string]string{"cpu": "0", "memory": "0", "ephemeral-storage": "0"}
	maps.Copy(kubeReserved, g.Kubelet.KubeReserved)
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
	if maxPods, _ := g.MaxPods(class.Requirements()); maxPods != nil {
		kubelet["maxPods"] = *maxPods
	}
	return kubelet
}

// volumes maps the root volume and, but in kops's class, the group's other volumes.
func volumes(class *resolve.WantedClass) []awsv1.BlockDeviceMapping {
	g := class.Group
	mappings := []awsv1.BlockDeviceMapping{{DeviceName: new(g.RootDevice()), EBS: g.RootVolume(), RootVolume: true}}
	if class.Ours {
		for _, volume := range g.Spec.Volumes {
			mappings = append(mappings, awsv1.BlockDeviceMapping{DeviceName: &volume.Device, EBS: nodegroup.BlockDevice(volume)})
		}
	}
	return mappings
}
