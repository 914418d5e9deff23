package nodepool

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// poolCannotWork finds why a valid pool gets no node, or none for some of the pods that it is meant for.
func (c checker) poolCannotWork(spec map[string]any) []finding {
	if c.pool.stopped {
		return nil
	}
	offer, requirements := c.offer(spec), kube.Items(spec, "template", "spec", "requirements")
	config := kube.Items(c.pool.Pool.config, "template", "spec", "requirements")
	// Our own requirement on the architecture only repeats the image's, and so the image is to blame for what it rules out.
	if offer.images.soleArchitecture() != "" && choosesTypes(config) && !constrains(config, corev1.LabelArchStable) {
		requirements = slices.DeleteFunc(slices.Clone(requirements), func(r any) bool {
			return kube.Text(r, "key") == corev1.LabelArchStable && reflect.DeepEqual(kube.Items(r, "values"), []any{offer.images.soleArchitecture()})
		})
	}
	var found []finding
	for _, message := range offer.unmet(requirements, kube.Entries(spec, "template", "metadata", "labels")) {
		found = append(found, warning("template.spec.requirements", "%s", message))
	}
	return append(found, lastingStartupTaints(kube.Items(spec, "template", "spec", "taints"), c.fixOfLastingTaint)...)
}

func (c checker) fixOfLastingTaint(taint any) string {
	switch {
	case !c.pool.Pool.ours:
		return startupTaintOfKopsPool
	case slices.ContainsFunc(kube.Items(c.pool.Pool.config, "template", "spec", "taints"), func(listed any) bool { return sameItem(input.ListKeys["taints"], listed, taint) }):
		return "move it from taints to startupTaints"
	default:
		return "list it under nodePool.template.spec.startupTaints as well, which replaces any nodes that the pool has"
	}
}

// classCannotWork finds why no instance of a valid class boots, or boots with the disk that was meant.
func (c checker) classCannotWork(spec map[string]any) []finding {
	all := c.images(spec)
	return append(all.unbootable(c.decided.Kops.Version), diskFindings(kube.Items(spec, "blockDeviceMappings"), all, c.pool.Group.Spec.VolumeMounts)...)
}

func (c checker) images(class map[string]any) images {
	return imagesOf(kube.Items(class, "amiSelectorTerms"), kube.Entries(valueAt(kube.SpecOf(c.pool.Class.fromGroup), "amiSelectorTerms[0]")), c.pool.image)
}

func (c checker) offer(spec map[string]any) offer {
	o := offerOf(c.decided)
	if c.pool.Class.Final == nil || kube.Text(spec, "template", "spec", "nodeClassRef", "name") != c.pool.Class.Final.GetName() {
		o.reservations = true // The class is someone else's, so it may have them.
		return o
	}
	class := kube.SpecOf(c.pool.Class.Final)
	o.images, o.reservations = c.images(class), len(kube.Items(class, "capacityReservationSelectorTerms")) > 0
	subnets := c.decided.SubnetsOf(c.pool.Group)
	if terms := kube.Items(class, "subnetSelectorTerms"); !reflect.DeepEqual(terms, kube.Items(kube.SpecOf(c.pool.Class.fromGroup), "subnetSelectorTerms")) {
		subnets = subnetsByID(terms, c.decided.Cluster.Spec.Networking.Subnets)
	}
	o.zones = zonesOf(subnets)
	return o
}

// offerOf has what is the same for each pool of a cluster.
func offerOf(decided *resolve.Decisions) offer {
	return offer{
		region:           decided.Account.Region,
		relaxesMinValues: slices.ContainsFunc(decided.Controller.Env, func(v api.EnvVar) bool { return v.Name == "MIN_VALUES_POLICY" && v.Value != "Strict" }),
		countsAllValues:  !decided.Karpenter.Version.AtLeast(release.MinValuesOfAdmittedSince),
	}
}

// subnetsByID returns nil unless each term is the id of one of the cluster's subnets.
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

// zonesOf returns nil unless the zone of each subnet is known.
func zonesOf(subnets []kops.ClusterSubnetSpec) []string {
	var zones []string
	for _, subnet := range subnets {
		if subnet.Zone == "" {
			return nil
		}
		zones = append(zones, subnet.Zone)
	}
	return sortedSet(zones)
}
