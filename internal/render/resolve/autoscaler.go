package resolve

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// checkClusterAutoscaler notices kops's cluster-autoscaler beside Karpenter. Neither knows of the nodes that the other has launched.
func checkClusterAutoscaler(c *input.Cluster, pools Pools, report *problem.Report) (notes []string) {
	autoscaler := c.Spec.ClusterAutoscaler
	if autoscaler == nil || !ptr.Deref(autoscaler.Enabled, false) || len(pools.Groups)+len(pools.MadeByKops) == 0 {
		return nil
	}
	scaled := slices.DeleteFunc(slices.Clone(c.Groups), func(g *input.Group) bool {
		return !g.Spec.Role.HasNode() || g.IsKarpenterManaged() || !ptr.Deref(g.Spec.Autoscale, true) ||
			ptr.Deref(g.Spec.MaxSize, KopsDefaultSize) <= ptr.Deref(g.Spec.MinSize, KopsDefaultSize)
	})
	// A group with taints is for pods of its own, so the two may share the cluster on purpose.
	var rivals []string
	for _, g := range scaled {
		if len(g.Spec.Taints) == 0 {
			rivals = append(rivals, g.Name)
		}
	}
	switch {
	case len(rivals) > 0:
		report.Warn("two-autoscalers", c.At.Spec("clusterAutoscaler.enabled"),
			"cluster-autoscaler still scales %s, so a pending pod can get one node from it and another from Karpenter; "+
				"once Karpenter launches nodes, set autoscale: false on each such group, or turn cluster-autoscaler off (see docs/migrate-from-asgs.md)", strings.Join(rivals, ", "))
	case len(scaled) == 0:
		notes = append(notes, "cluster-autoscaler is on and has no group left to scale; set spec.clusterAutoscaler.enabled to false, update the cluster, "+
			"and then run `kubectl -n kube-system delete deployment cluster-autoscaler`, since kops leaves it running")
	}
	return notes
}
