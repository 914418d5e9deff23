package resolve

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// KopsDefaultSize is the minSize and maxSize of an ordinary group that sets none.
const KopsDefaultSize = 2

// A Group is an InstanceGroup of the input, read as kops reads it.
type Group struct {
	nodegroup.Group
	At input.KopsPlace
	// HasPoolOfKops is set if kops makes a NodePool and an EC2NodeClass for it, with its name.
	HasPoolOfKops bool
	// UncheckedScript returns kops's user data, or a stand-in, with its hash as a comment. Hundreds of classes may ask for it.
	UncheckedScript func() string

	clusterAt input.KopsPlace
}

func readGroups(c *input.Cluster, kopsMakesPools bool) []*Group {
	var groups []*Group
	for _, g := range c.Groups {
		groups = append(groups, &Group{
			Group: nodegroup.New(c.Cluster, g.InstanceGroup, c.Facts.InstanceGroups[g.Name]),
			At:    g.At, HasPoolOfKops: kopsMakesPools && g.IsKarpenterManaged(), clusterAt: c.At,
			UncheckedScript: sync.OnceValue(func() string {
				return userdata.WithUncheckedHash(cmp.Or(c.Facts.InstanceGroups[g.Name].UserData, userdata.StandIn))
			}),
		})
	}
	return groups
}

// KubeletAt returns the place of a kubelet setting: on the group, unless only the cluster has it.
func (g *Group) KubeletAt(path string) yamldoc.Place {
	ofGroup, ofCluster := g.At.Spec("kubelet."+path), g.clusterAt.Spec("kubelet."+path)
	if !ofGroup.Written() && ofCluster.Written() {
		return ofCluster
	}
	return ofGroup
}

func groupNamed(groups []*Group, name string) *Group {
	return lists.First(groups, func(g *Group) bool { return g.Name == name })
}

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
