package resolve

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	kopsutil "k8s.io/kops/pkg/apis/kops/util"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// A NodeGroup stands for the nodes of an autoscaling group.
type NodeGroup struct {
	*input.Group
	// Assumed is set for a control plane whose groups are not in the input. It has only what kops gives every control plane.
	Assumed bool
	Labels  map[string]string
	Taints  []corev1.Taint
	Zones   []string
	// Least is the number of nodes that are always there.
	Least int32
}

func (r *resolver) resolveNodes() {
	for _, g := range r.Cluster.Groups {
		isNode := g.IsControlPlane() || g.IsAPIServerOnly() || g.Spec.Role.HasNode()
		if isNode && !g.IsKarpenterManaged() && ptr.Deref(g.Spec.MaxSize, 1) > 0 {
			r.Nodes = append(r.Nodes, r.nodeGroup(g))
		}
	}
	if !slices.ContainsFunc(r.Nodes, func(n NodeGroup) bool { return n.IsControlPlane() }) {
		group := &kops.InstanceGroup{Spec: kops.InstanceGroupSpec{Role: kops.InstanceGroupRoleControlPlane, MinSize: new(r.controlPlaneNodes())}}
		assumed := r.nodeGroup(&input.Group{InstanceGroup: group, At: r.Cluster.At})
		assumed.Assumed = true
		r.Nodes = append(r.Nodes, assumed)
	}
}

func (r *resolver) nodeGroup(g *input.Group) NodeGroup {
	spec := &r.Cluster.Spec
	n := NodeGroup{Group: g, Least: ptr.Deref(g.Spec.MinSize, kopsDefaultSize)}
	n.Labels, _ = nodelabels.BuildNodeLabels(r.Cluster.Cluster, g.InstanceGroup) // it fails only for a role that has no nodes
	n.Labels[corev1.LabelOSStable], n.Labels[corev1.LabelTopologyRegion] = "linux", r.Account.Region

	kubeletTaints := func(kubelet *kops.KubeletConfigSpec) []string {
		return ptr.Deref(kubelet, kops.KubeletConfigSpec{}).Taints
	}
	taints := slices.Concat(g.Spec.Taints, kubeletTaints(g.Spec.Kubelet), kubeletTaints(spec.Kubelet))
	switch {
	case g.IsControlPlane():
		n.Least = ptr.Deref(g.Spec.MinSize, 1)
		taints = slices.Concat(taints, kubeletTaints(spec.ControlPlaneKubelet), []string{nodelabels.RoleLabelControlPlane20 + "=:NoSchedule"})
	case g.IsAPIServerOnly():
		taints = append(taints, nodelabels.RoleLabelAPIServer16+"=:NoSchedule")
	}
	for _, text := range taints {
		if parts, err := kopsutil.ParseTaint(text); err == nil {
			n.Taints = append(n.Taints, corev1.Taint{Key: parts["key"], Value: parts["value"], Effect: corev1.TaintEffect(parts["effect"])})
		}
	}
	for _, subnet := range spec.Networking.Subnets {
		if (len(g.Spec.Subnets) == 0 || slices.Contains(g.Spec.Subnets, subnet.Name)) && !slices.Contains(n.Zones, subnet.Zone) {
			n.Zones = append(n.Zones, subnet.Zone)
		}
	}
	return n
}
