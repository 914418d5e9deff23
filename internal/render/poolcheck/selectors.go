package poolcheck

import (
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// subnetsByID returns the subnets of the cluster that terms select, or nil unless each term is the id of one.
func subnetsByID(terms []any, all []kops.ClusterSubnetSpec) []kops.ClusterSubnetSpec {
	var subnets []kops.ClusterSubnetSpec
	for _, term := range terms {
		i := slices.IndexFunc(all, func(subnet kops.ClusterSubnetSpec) bool { return subnet.ID != "" && subnet.ID == kube.Text(term, "id") })
		if i < 0 {
			return nil
		}
		subnets = append(subnets, all[i])
	}
	return subnets
}

// zonesOf returns the zones of subnets, or nil unless that of each is known.
func zonesOf(subnets []kops.ClusterSubnetSpec) []string {
	var zones []string
	for _, subnet := range subnets {
		if subnet.Zone == "" {
			return nil
		}
		zones = append(zones, subnet.Zone)
	}
	return slices.Compact(slices.Sorted(slices.Values(zones)))
}
