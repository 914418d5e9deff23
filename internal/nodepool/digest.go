package nodepool

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/input"
	"github.com/kops-karpenter/kops-karpenter/internal/resolve"
)

// nodeConfigDigest covers the main inputs from which kops makes a group's script.
func nodeConfigDigest(plan *resolve.Plan, g *input.Group) string {
	cluster, group := plan.Cluster.Spec, g.Spec
	return digest(
		plan.Kops.Version, plan.Kubernetes, effectiveKubelet(plan.Cluster.Cluster, g.InstanceGroup),
		cluster.Containerd, cluster.Hooks, cluster.FileAssets, cluster.SysctlParameters, cluster.Packages, cluster.KubeProxy,
		cluster.UpdatePolicy, cluster.NTP, cluster.Assets, cluster.Networking.EgressProxy,
		group.Containerd, group.Hooks, group.FileAssets, group.SysctlParameters, group.Packages, group.UpdatePolicy,
		group.VolumeMounts, group.CompressUserData, group.NodeLabels, group.Taints,
	)
}

// RecordPoolsOfKops puts in the history a digest of what kops renders each of its pools from.
// Those pools are in no package, so a review would not otherwise see an edit that replaces their nodes.
func RecordPoolsOfKops(plan *resolve.Plan) {
	for _, g := range plan.Cluster.Groups {
		if group := g.Spec; slices.Contains(plan.Pools.MadeByKops, g.Name) {
			plan.Facts.RecordNodeConfig(g.Name, digest(
				nodeConfigDigest(plan, g), plan.Cluster.Spec.CloudLabels, group.CloudLabels,
				group.Image, group.MachineType, group.MixedInstancesPolicy, group.MaxPrice, group.RootVolume, group.IAM,
				group.Subnets, group.AssociatePublicIP, group.SecurityGroupOverride, group.AdditionalSecurityGroups,
			))
		}
	}
}

func digest(values ...any) string {
	data, _ := json.Marshal(values) // they all came from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}
