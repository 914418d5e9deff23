package poolcheck

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// This file checks the NodePool and the EC2NodeClass that kops makes for a group, whether or not the config lists the group.

// launchesFromKopsClass reports whether kops makes a class for the group, and some pool on it is not stopped.
func (g group) launchesFromKopsClass() bool {
	return g.HasPoolOfKops && (g.listed().Name == "" || slices.ContainsFunc(g.pools, func(p *resolve.WantedPool) bool { return !p.Class.Ours && !p.Stopped() }))
}

// adviceForOwnClass says how to launch a group's nodes from an EC2NodeClass of ours, where that of kops will not do.
func (g group) adviceForOwnClass() string {
	return fmt.Sprintf("to launch from an EC2NodeClass of ours, set spec.nodePools: {%s: {launch: false}, %[1]s-own: {instanceGroup: %[1]s, nodeClassName: %[1]s-own}}", g.Name)
}

// checkKopsClass finds the subnets that kops's class cannot select, and the volumes that it leaves out.
func checkKopsClass(g group, report *problem.Report) {
	if !g.launchesFromKopsClass() {
		return
	}
	for i, mount := range g.Spec.VolumeMounts {
		if slices.ContainsFunc(g.Spec.Volumes, func(volume kops.VolumeSpec) bool { return volume.Device == mount.Device }) {
			report.Warn("volume-left-out", g.At.Spec("volumeMounts").Index(i),
				"kops leaves the group's volumes out of its EC2NodeClass, so nodeup fails to mount %s and no node joins; %s", mount.Device, g.adviceForOwnClass())
		}
	}
	shared := nodegroup.NamesOf(lists.Filter(g.Subnets(), func(subnet kops.ClusterSubnetSpec) bool { return subnet.ID != "" }))
	fix := "unless you have tagged them yourself, no node is launched there. We select a subnet by its id; " + g.adviceForOwnClass()
	if !ptr.Deref(g.Cluster.Spec.Networking.TagSubnets, true) {
		report.Warn("subnet-not-selectable", g.decided.Cluster.At.Spec("networking.tagSubnets"), "kops's own EC2NodeClasses find their subnets by tags, which this turns off; %s", fix)
	} else if len(shared) > 0 {
		report.Warn("subnet-not-selectable", g.At.Spec("subnets"),
			"kops's own EC2NodeClass selects subnets by the tag KubernetesCluster, which kops never puts on one that has an id (here: %s); %s", strings.Join(shared, ", "), fix)
	}
}

// checkKopsPool finds the taints on which kops's NodePool and its nodes disagree. If the config does not list the pool,
// it also does the checks that a listed one gets. Nothing here is an error, since the package has no part in the fault.
func checkKopsPool(g group, report *problem.Report) {
	if !g.HasPoolOfKops || !g.Spec.Role.HasNode() {
		return
	}
	if slices.ContainsFunc(g.Spec.Taints, isUnregisteredTaint) {
		report.Warn("lasting-startup-taint", g.At.Spec("taints"),
			"kops makes %s a lasting taint of the pool, so no pod fits it; remove it here, since kops gives it to the kubelet itself", karpv1.UnregisteredTaintKey)
	}
	listed, ofPool := g.listed(), g.TaintsOfKopsPool()
	for _, taint := range g.Taints() {
		switch {
		case slices.Contains(ofPool, taint):
			if listed.Name == "" && nodegroup.IsStartupTaint(taint.Key) {
				report.Warn("lasting-startup-taint", g.At.Spec("taints"), lastingTaint+startupTaintOfKopsPool, taint.Key)
			}
		case listed.Lists("startupTaints", taint), listed.Stopped():
		case nodegroup.IsStartupTaint(taint.Key):
			report.Warn("taint-left-out", g.KubeletAt("taints"),
				"kops leaves %s out of its pool, so Karpenter launches more nodes while the first ones have it; list it under nodePool.template.spec.startupTaints as well", taint.Key)
		default:
			report.Warn("taint-left-out", g.KubeletAt("taints"),
				"kops leaves %s out of its pool, so Karpenter launches nodes for pods that cannot run there; move it to spec.taints of the group", taint.Key)
		}
	}
	if listed.Name == "" {
		checkUnlistedPool(g, report)
	}
}

func checkUnlistedPool(g group, report *problem.Report) {
	var requirements []any
	var labels, volume map[string]any
	// These are all types of an API.
	_ = errors.Join(kube.Convert(nodepool.RequirementsOfKopsPool(g.decided, g.Group), &requirements), kube.Convert(g.Labels(), &labels), kube.Convert(g.RootVolume(), &volume))
	var ofTypes, ofImage, ofVolume findings
	// checkMachineTypes has compared the types with the image, and named those that do not exist.
	if !slices.ContainsFunc(g.MachineTypes(), func(name string) bool { _, exists := instancetype.Lookup(name); return !exists }) {
		choices := choicesIn(g.decided)
		choices.zones = nodegroup.ZonesOf(g.Subnets())
		choices.judge(requirements, labels, &ofTypes)
	}
	checkDistro("", g.Distro(), g.decided.Kops.Version, &ofImage)
	if g.decided.Kops.MapsRootVolume() {
		// kops asks EC2 for the root device, so that is never wrong.
		checkRootVolume("", volume, g.Distro(), &ofVolume)
		checkVolume("", volume, &ofVolume)
	}
	for field, found := range map[string]findings{"machineType": ofTypes, "image": ofImage, "rootVolume": ofVolume} {
		for _, f := range found {
			report.Warn(f.code, g.At.Spec(field), "%s", f.message)
		}
	}
}

// noteUnlistedPools says what the pools that kops makes alone lack, once for all that lack the same.
func noteUnlistedPools(decided *resolve.Decisions, report *problem.Report) {
	lacking := map[string][]string{}
	for _, g := range decided.Groups {
		if _, listed := decided.Cluster.Config.NodePools[g.Name]; !listed && g.HasPoolOfKops && g.Spec.Role.HasNode() {
			lacks := whatKopsPoolLacks(groupOf(decided, g))
			lacking[lacks] = append(lacking[lacks], g.Name)
		}
	}
	for _, lacks := range slices.Sorted(maps.Keys(lacking)) {
		report.Note("the config does not list %s, so kops's own pool %s", display.List(lacking[lacks], 6), lacks)
	}
}

func whatKopsPoolLacks(g group) string {
	patchable := []string{"the kubelet's true capacity"}
	if g.Cluster.Spec.Networking.Cilium != nil {
		patchable = append(patchable, "Cilium's startup taint")
	}
	if g.Spec.InstanceMetadata != nil {
		patchable = append(patchable, "instanceMetadata")
	}
	if ptr.Deref(g.Spec.DetailedInstanceMonitoring, false) {
		patchable = append(patchable, "detailedInstanceMonitoring")
	}
	note := fmt.Sprintf("lacks %s. To have that added once its nodes are replaced anyway, or it has none, list the group under spec.nodePools", strings.Join(patchable, ", "))

	lost := lists.Map(leftOutByKops(g), func(f unusedField) string { return f.field })
	if len(lost) > 0 {
		note += fmt.Sprintf(". It also lacks %s, which cannot be added to it", strings.Join(lost, ", "))
	}
	return note
}
