// Package scheduling checks that the controller, or the patcher, can run on the nodes that the cluster has without Karpenter.
package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/controller"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A Scene is where our pod must find a node.
type Scene struct {
	Cluster *input.Cluster
	// Nodes are the groups that do not depend on Karpenter, and Pools the NodePools that we ship.
	Nodes []resolve.NodeGroup
	Pools []*kube.Object
	// MovedBy is the last of the user's patches to change where the pod may run, or nil.
	MovedBy problem.Locator
}

// Place checks the Deployment or CronJob as the patches have left it, and fits the Deployment's defaults to the room that it has.
// The workload may be nil.
func (s Scene) Place(workload *kube.Object, c controller.Controller, report *problem.Report) {
	pod, hasPod := kube.PodTemplate(workload)
	if !c.Ours {
		s.checkExtendModePods(pod.Spec, hasPod, report)
	}
	if !c.Ours || !hasPod {
		return
	}
	fit := fitOn(s.Nodes, pod.Spec)
	if s.checkControllerFits(pod.Spec, fit, report); len(fit.groups) == 0 {
		return
	}
	room := roomFor(pod, fit.groups)
	if replicas := room.fitDefaults(workload, c, s.Cluster.Config.Controller.Replicas != nil); room.nodes == 0 && replicas > 0 {
		report.Warn("no-room", fit.groups[0].At.Spec("minSize"),
			"the controller can run only in groups that may be empty, and Karpenter does not fill those; raise this to %d", replicas)
	} else {
		room.checkReplicas(replicas, pinnedToControlPlane(pod.Spec), s.Cluster.ConfigAt.Path("controller.replicas"), report)
	}
	if c.UsesInstanceRole {
		checkInstanceRole(pod.Spec, fit.groups, s.placedAt(), report)
	} else if pod.Spec.HostNetwork && slices.ContainsFunc(fit.groups, resolve.NodeGroup.IsControlPlane) {
		checkHostPorts(pod.Spec, s.placedAt(), report)
	}
	if len(fit.assumed) > 0 {
		report.Note("the controller selects nodes by %s, which the input does not show; see that %s has what it asks for",
			strings.Join(fit.assumed, ", "), describe(fit.groups[0]))
	}
}

func (s Scene) checkControllerFits(pod corev1.PodSpec, fit fit, report *problem.Report) {
	pools := poolsThatTake(s.Pools, pod)
	at, advice := s.placedAt(), "change spec.controller.nodeSelector, affinity or tolerations"
	if s.MovedBy != nil {
		advice = "a patch replaces a whole list, so use spec.controller.nodeSelector, affinity and tolerations, which add to ours"
	} else if len(s.Cluster.Config.Controller.NodeSelector) > 0 && pinnedToControlPlane(pod) {
		advice += ". To leave the control plane, give nodeSelector the entry `" + nodelabels.RoleLabelControlPlane20 + ": null`"
	}

	anyAffinity := pod
	anyAffinity.Affinity = nil
	switch wanted := poolsThatTake(s.Pools, anyAffinity); {
	case len(fit.groups) == 0 && s.lacksGroups() && !pinnedToControlPlane(pod):
		report.Warn("groups-missing", at, "no group in the input takes the controller; pass all the cluster's InstanceGroups, so that this can be checked")
	case len(fit.groups) == 0 && len(pools) > 0:
		report.Error("on-own-nodes", at, "the controller could run only on its own nodes, of the pool %s, and nothing else would launch those; %s",
			pools[0], advice)
	case len(fit.groups) == 0 && len(wanted) > 0 && len(fitOn(s.Nodes, anyAffinity).groups) == 0:
		report.Error("on-own-nodes", at, "this selects only the controller's own nodes, of the pool %s, and nothing else would launch those; "+
			"select a group whose minSize is 1 or more", wanted[0])
	case len(fit.groups) == 0:
		report.Error("unschedulable", at, "the controller can never be scheduled: %s; %s", fit.refusals(), advice)
	case len(pools) > 0:
		report.Warn("on-own-nodes", at, "the controller may land on its own nodes, of the pool %s, and be evicted by itself; "+
			"keep it off with a node affinity for %s DoesNotExist", pools[0], karpv1.NodePoolLabelKey)
	}
}

// lacksGroups reports whether the input is known to hold only some of the cluster's InstanceGroups.
func (s Scene) lacksGroups() bool {
	return slices.ContainsFunc(s.Nodes, func(group resolve.NodeGroup) bool { return group.Assumed })
}

func pinnedToControlPlane(pod corev1.PodSpec) bool {
	_, pinned := pod.NodeSelector[nodelabels.RoleLabelControlPlane20]
	return pinned
}

// checkExtendModePods checks kops's controller and our patcher. The control plane's own taints are only a warning,
// since kops's controller is stranded with or without us.
func (s Scene) checkExtendModePods(patcher corev1.PodSpec, hasPatcher bool, report *problem.Report) {
	ofKops := controller.ControlPlanePlacement()
	if fit := fitOn(s.Nodes, corev1.PodSpec{NodeSelector: ofKops.NodeSelector, Tolerations: ofKops.Tolerations}); len(fit.groups) == 0 {
		report.Warn("unschedulable", s.controlPlaneTaintsAt(), "kops's Karpenter can never be scheduled: %s; "+
			"remove the taint, or use standalone mode (spec.karpenter.enabled: false) with spec.controller.tolerations", fit.refusals())
	}
	if fit := fitOn(s.Nodes, patcher); hasPatcher && s.MovedBy != nil && len(fit.groups) == 0 {
		report.Error("unschedulable", s.MovedBy, "the patcher can never be scheduled, so no patch would reach the cluster: %s; "+
			"a patch replaces a whole list, so repeat what is there", fit.refusals())
	}
}

// placedAt is what decided where the controller runs: a patch, a field, or else the control plane's taints.
func (s Scene) placedAt() problem.Locator {
	if s.MovedBy != nil {
		return s.MovedBy
	}
	for _, key := range []string{"nodeSelector", "affinity", "tolerations"} {
		if at := s.Cluster.ConfigAt.Key("controller").Key(key); at.Written() {
			return at
		}
	}
	return s.controlPlaneTaintsAt()
}

func (s Scene) controlPlaneTaintsAt() problem.Locator {
	for _, group := range s.Nodes {
		if group.IsControlPlane() && len(group.Spec.Taints) > 0 {
			return group.At.Spec("taints")
		}
	}
	return s.Cluster.At.Spec("kubelet.taints")
}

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
