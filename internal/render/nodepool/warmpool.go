package nodepool

import (
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// CheckWarmPools reports each warmPool that reaches the nodes of a pool. With one, whatever its size, nodeup asks
// for the instance's state in its Auto Scaling group, and stops when there is none.
//
// That is an error where we ship a pool, and a warning where kops ships them all, with or without us.
func CheckWarmPools(decided *resolve.Decisions, report *input.Report) {
	const effect = "with this set, even to a size of 0, nodeup stops on an instance outside an Auto Scaling group, so no node of "
	record := report.Warnf
	if slices.ContainsFunc(decided.Pools.All, func(pool *resolve.Pool) bool { return pool.Ours }) {
		record = report.Errorf
	}
	var pools []string
	for _, group := range decided.Cluster.Groups {
		if !slices.Contains(decided.Pools.Groups, group) && !slices.Contains(decided.Pools.MadeByKops, group.Name) {
			continue
		}
		pools = append(pools, group.Name)
		if group.Spec.WarmPool != nil {
			record(group.At.Spec("warmPool"), effect+"%s can join; remove it", group.Name)
		}
	}
	if len(pools) > 0 && decided.Cluster.Spec.CloudProvider.AWS.WarmPool != nil {
		record(decided.Cluster.At.Spec("cloudProvider.aws.warmPool"), effect+"%s can join; move it to the groups whose Auto Scaling groups need it", strings.Join(pools, ", "))
	}
}
