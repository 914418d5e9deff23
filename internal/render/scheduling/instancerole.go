package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// checkInstanceRole refuses a pod that could land where it does not get the control plane's instance role.
func checkInstanceRole(pod corev1.PodSpec, groups []resolve.NodeGroup, at problem.Locator, report *problem.Report) {
	for _, group := range groups {
		hops := int64(1)
		if metadata := group.Spec.InstanceMetadata; metadata != nil {
			hops = ptr.Deref(metadata.HTTPPutResponseHopLimit, hops)
		}
		switch {
		case !group.IsControlPlane():
			report.Error("no-credentials", at, "with spec.iam.role: %s the controller has its rights only on the control plane, and it may land in %s; "+
				"keep it on the control plane", api.RoleControlPlane, describe(group))
			return
		case !pod.HostNetwork && hops < 2:
			report.Error("no-credentials", at, "off the host's network the controller gets no credentials, since the metadata service of %s has a hop limit of 1; "+
				"keep hostNetwork, or raise instanceMetadata.httpPutResponseHopLimit of the group to 3 and roll it", describe(group))
			return
		}
	}
}

// checkHostPorts concerns a pod that a patch has put on the control plane's own network.
// It only warns, since a cluster need not run the program that has the port.
func checkHostPorts(pod corev1.PodSpec, at problem.Locator, report *problem.Report) {
	for _, port := range kube.ControllerContainerOf(pod).Ports {
		if controller.IsPortOfKops(int(port.ContainerPort)) {
			report.Warn("port-taken", at, "with hostNetwork the controller listens on the control plane's port %d, which kops's own programs use; "+
				"set spec.controller.settings to {metricsPort: %s, healthProbePort: %s}", port.ContainerPort, controller.HostPorts["metricsPort"], controller.HostPorts["healthProbePort"])
		}
	}
}
