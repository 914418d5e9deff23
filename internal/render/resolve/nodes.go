package resolve

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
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

// nodesWithoutKarpenter returns the groups whose nodes an Auto Scaling group runs, with a control plane of that size if the input has none.
func nodesWithoutKarpenter(c *input.Cluster, region string, controlPlaneNodes int32) []NodeGroup {
	var nodes []NodeGroup
	for _, g := range c.Groups {
		isNode := g.IsControlPlane() || g.IsAPIServerOnly() || g.Spec.Role.HasNode()
		if isNode && !g.IsKarpenterManaged() && ptr.Deref(g.Spec.MaxSize, 1) > 0 {
			nodes = append(nodes, nodesOf(c.Cluster, g, region))
		}
	}
	if !slices.ContainsFunc(nodes, func(n NodeGroup) bool { return n.IsControlPlane() }) {
		group := &kops.InstanceGroup{Spec: kops.InstanceGroupSpec{Role: kops.InstanceGroupRoleControlPlane, MinSize: &controlPlaneNodes}}
		assumed := nodesOf(c.Cluster, &input.Group{InstanceGroup: group, At: c.At}, region)
		assumed.Assumed = true
		nodes = append(nodes, assumed)
	}
	return nodes
}

func nodesOf(cluster *kops.Cluster, g *input.Group, region string) NodeGroup {
	spec := &cluster.Spec
	n := NodeGroup{Group: g, Least: ptr.Deref(g.Spec.MinSize, KopsDefaultSize)}
	n.Labels, _ = nodelabels.BuildNodeLabels(cluster, g.InstanceGroup) // it fails only for a role that has no nodes
	n.Labels[corev1.LabelOSStable], n.Labels[corev1.LabelTopologyRegion] = "linux", region

	taints := slices.Concat(g.Spec.Taints, nodegroup.TaintsOf(g.Spec.Kubelet), nodegroup.TaintsOf(spec.Kubelet))
	switch {
	case g.IsControlPlane():
		n.Least = ptr.Deref(g.Spec.MinSize, 1)
		taints = slices.Concat(taints, nodegroup.TaintsOf(spec.ControlPlaneKubelet), []string{nodelabels.RoleLabelControlPlane20 + "=:NoSchedule"})
	case g.IsAPIServerOnly():
		taints = append(taints, nodelabels.RoleLabelAPIServer16+"=:NoSchedule")
	}
	for _, text := range taints {
		if taint, valid := nodegroup.ParseTaint(text); valid {
			n.Taints = append(n.Taints, taint)
		}
	}
	for _, subnet := range spec.Networking.Subnets {
		if (len(g.Spec.Subnets) == 0 || slices.Contains(g.Spec.Subnets, subnet.Name)) && !slices.Contains(n.Zones, subnet.Zone) {
			n.Zones = append(n.Zones, subnet.Zone)
		}
	}
	return n
}
