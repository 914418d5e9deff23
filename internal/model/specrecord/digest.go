package specrecord

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
)

// EarlierDigest is all that a package from before api.SpecRecord knows of kops's spec. It is still written, so that
// the two can be compared, and so must never change. It is left out where it would be the digest of a secret.
func (s Spec) EarlierDigest(g nodegroup.Group, ofKops bool) string {
	cluster, group := s.Cluster.Spec, g.Spec
	for _, value := range flatten("", []any{
		cluster.Containerd, cluster.Hooks, cluster.FileAssets, cluster.SysctlParameters, cluster.Assets, cluster.Networking.EgressProxy,
		group.Containerd, group.Hooks, group.FileAssets, group.SysctlParameters,
	}) {
		if strings.HasPrefix(value, Hidden) {
			return Hidden
		}
	}
	ofNodes := digest(
		s.Kops, s.Kubernetes, g.Kubelet,
		cluster.Containerd, cluster.Hooks, cluster.FileAssets, cluster.SysctlParameters, cluster.Packages, cluster.KubeProxy,
		cluster.UpdatePolicy, cluster.NTP, cluster.Assets, cluster.Networking.EgressProxy,
		group.Containerd, group.Hooks, group.FileAssets, group.SysctlParameters, group.Packages, group.UpdatePolicy,
		group.VolumeMounts, group.CompressUserData, group.NodeLabels, group.Taints,
	)
	if !ofKops {
		return ofNodes
	}
	return digest(
		ofNodes, cluster.CloudLabels, group.CloudLabels,
		group.Image, group.MachineType, group.MixedInstancesPolicy, group.MaxPrice, group.RootVolume, group.IAM,
		group.Subnets, group.AssociatePublicIP, group.SecurityGroupOverride, group.AdditionalSecurityGroups,
	)
}

func digest(values ...any) string {
	data, _ := json.Marshal(values) // they all came from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}
