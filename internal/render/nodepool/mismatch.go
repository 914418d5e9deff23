package nodepool

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// poolMismatches finds where a valid pool says other than its nodes will be, or can have no node at all.
func (c checker) poolMismatches(spec map[string]any) []finding {
	found := c.poolCannotWork(spec)
	template := kube.Entries(spec, "template", "spec")
	for name, limit := range kube.Entries(spec, "limits") {
		if name != stoppingLimit || !c.pool.stopped {
			found = append(found, checkLimit(name, fmt.Sprint(limit))...)
		}
	}
	found = append(found, c.ownMarkFaults(spec)...)

	taints := slices.Concat(kube.Items(template, "taints"), kube.Items(template, "startupTaints"))
	for _, taint := range kube.Items(kube.SpecOf(c.pool.Pool.fromGroup), "template", "spec", "taints") {
		if !slices.ContainsFunc(taints, func(kept any) bool { return sameItem(input.ListKeys["taints"], taint, kept) }) {
			found = append(found, warning("template.spec.taints",
				"the kubelet still registers the taint %s, so Karpenter would launch nodes for pods that cannot run there; remove it from the group", kube.Text(taint, "key")))
		}
	}
	if name := kube.Text(template, "nodeClassRef", "name"); name != c.pool.Class.Configured.GetName() {
		found = append(found, warning("template.spec.nodeClassRef.name",
			"the pool's own class goes unused, and if %s is not in the package or the cluster the pool is never Ready; remove this, and use nodeClassName", name))
	}
	return found
}

// leastOfANode is what the smallest instance has of each resource that has no domain.
var leastOfANode = map[string]string{"nodes": "1", "cpu": "1", "memory": "256Mi", "pods": "1", "ephemeral-storage": "1Gi"}

func checkLimit(name, text string) []finding {
	at := fmt.Sprintf("limits[%q]", name)
	least, known := leastOfANode[name]
	if !known && !strings.Contains(name, "/") && !strings.HasPrefix(name, "hugepages-") {
		return []finding{fault(at, "no node has this resource, so the limit would never apply; %s", input.Suggest(name, slices.Collect(maps.Keys(leastOfANode))))}
	}
	if limit, err := resource.ParseQuantity(text); err == nil && known && limit.Cmp(resource.MustParse(least)) < 0 {
		return []finding{warning(at, "with a limit of %s on %s no node is ever launched; raise it, or give it a unit", text, name)}
	}
	return nil
}

// kubeletOnly lists the fields of a class's kubelet that play no part in Karpenter's plan of a node.
var kubeletOnly = []string{"clusterDNS", "cpuCFSQuota", "evictionMaxPodGracePeriod", "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"}

// classMismatches finds where a valid class promises what a kops node does not do.
func (c checker) classMismatches(spec map[string]any) []finding {
	found := c.classCannotWork(spec)
	if spec["kubelet"] == nil && kube.SpecOf(c.pool.Class.fromGroup)["kubelet"] != nil {
		found = append(found, warning("kubelet", "without this Karpenter plans for an EKS node; remove the empty key"))
	}
	for _, name := range kubeletOnly {
		if kube.Lookup(spec, "kubelet", name) != nil {
			found = append(found, warning("kubelet."+name, "this never reaches a kops node; set it under spec.kubelet of the InstanceGroup"))
		}
	}
	planned, _ := kube.Lookup(spec, "kubelet", "maxPods").(int64)
	if actual, known := kube.Lookup(kube.SpecOf(c.pool.Class.fromGroup), "kubelet", "maxPods").(int64); known && planned > actual {
		found = append(found, warning("kubelet.maxPods", "this changes only Karpenter's plan, and the kubelet takes %d pods; set spec.kubelet.maxPods on the InstanceGroup", actual))
	}
	if spec["instanceStorePolicy"] != nil && !strings.Contains(fmt.Sprint(c.pool.Group.Spec.AdditionalUserData, c.pool.Group.Spec.Hooks, c.decided.Cluster.Spec.Hooks), "mdadm") {
		found = append(found, warning("instanceStorePolicy", "Karpenter counts on the instance store, which nodeup does not set up; add a hook that does, with mdadm"))
	}

	if name := kube.Text(spec, "tags", nameTag); name != "" && name != c.pool.keptName() {
		for _, group := range c.decided.Cluster.Groups {
			if name == launchTemplateName(c.decided, group) {
				found = append(found, warning(fmt.Sprintf("tags[%q]", nameTag),
					"kops takes launch templates with this name for old ones of the group %s, and deletes Karpenter's at each update; choose another name", group.Name))
			}
		}
	}
	if role := kube.Text(spec, "role"); role != "" && role != c.decided.Name.NodeRole() && role != path.Base(c.pool.NodeRoleARN) {
		found = append(found, warning("role", "kops admits only nodes that have the role of a group; unless this is one, set spec.iam.profile on the InstanceGroup instead"))
	}
	if pool := c.pool.Pool.Final; pool != nil && len(c.pool.wanted.Class.Pools) == 1 && len(kube.Items(spec, "capacityReservationSelectorTerms")) > 0 &&
		!admits(kube.Items(kube.SpecOf(pool), "template", "spec", "requirements"), karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved) {
		found = append(found, warning("capacityReservationSelectorTerms",
			"these are never used, since the pool lacks the capacity type reserved; add it, which for a pool of kops's takes standalone mode"))
	}
	return found
}
