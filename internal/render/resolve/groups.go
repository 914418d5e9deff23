package resolve

import (
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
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

	clusterAt input.KopsPlace
}

func readGroups(c *input.Cluster, kopsMakesPools bool) []*Group {
	var groups []*Group
	for _, g := range c.Groups {
		groups = append(groups, &Group{
			Group: nodegroup.New(c.Cluster, g.InstanceGroup, c.Facts.InstanceGroups[g.Name]),
			At:    g.At, HasPoolOfKops: kopsMakesPools && g.IsKarpenterManaged(), clusterAt: c.At,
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
