package plan

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// prunesPools reports whether the package has an addon of pools, with which the channel deletes any other pool of that addon.
func (p *planner) prunesPools() bool { return p.next.PoolAddon() != "" }

// earlierObjects returns what earlier packages may have left in the cluster, as far as the state store shows.
func (p *planner) earlierObjects() []*kube.Object {
	objects, pools := p.last.Objects, p.Folder.Value.LeftPools
	if p.last.Empty() || p.lastIsGuess {
		objects = slices.Concat(objects, p.Bootstrap.Value.Staged)
	}
	if damage := p.Folder.Value.Damage; damage != nil {
		pools = slices.Concat(pools, damage.Pools)
	}
	for _, name := range pools {
		pool := kube.KindNamed(kube.NodePool).Object(name)
		pool.SetLabels(contents.AddonLabels(names.Pools))
		objects = append(slices.Clip(objects), pool)
	}
	return objects
}

// droppedPools names the pools that are ours now, and that neither we nor kops will have, or that we prune before kops has them.
func (p *planner) droppedPools() []string {
	earlier, addon := p.earlierObjects(), p.next.PoolAddon()
	dropped := slices.DeleteFunc(kube.NamesOfKind(earlier, kube.NodePool), func(name string) bool { return slices.Contains(p.next.KopsPools, name) })
	if addon == names.Pools {
		// A pool that we once left to kops keeps our labels until kops applies it.
		dropped = append(dropped, p.last.KopsPools...)
	}
	if p.prunesPools() && p.delivery.ByChannel && p.delivers() {
		// The channel prunes by label, whether or not any package that we know of had the pool.
		labelled := earlier
		if p.Pools.Err == nil {
			labelled = nil
			for _, pool := range p.Pools.Value {
				if pool.DeletionTimestamp == nil {
					labelled = append(labelled, pool.Raw)
				}
			}
		}
		dropped = append(dropped, kube.NamesOfKind(kube.OfAddon(labelled, addon), kube.NodePool)...)
	}
	slices.Sort(dropped)
	kept := kube.NamesOfKind(p.next.Objects, kube.NodePool)
	return slices.DeleteFunc(slices.Compact(dropped), func(name string) bool { return slices.Contains(kept, name) })
}

func (p *planner) guardPools() {
	if p.AllowPoolDeletion {
		return
	}
	if dropped := p.droppedPools(); len(dropped) > 0 {
		p.refuse("this drops the NodePool %s, and Karpenter deletes every node of a pool that goes; "+
			"keep the pool and its group in the input, or pass --allow-pool-deletion", list(dropped))
	}
	if damage := p.Folder.Value.Damage; damage != nil && !damage.PoolsKnown && p.prunesPools() && p.Pools.Err != nil {
		p.refuse("the damaged files no longer say which pools are ours, and the cluster was not seen (%v); this deletes any pool of ours "+
			"that it lacks, with its nodes, so run it with a kubeconfig, or pass --allow-pool-deletion", p.Pools.Err)
	}
	if p.prunesPools() && p.MayPruneUnknownPools() {
		p.guardPoolsOfLostChannel()
	}
}

// guardPoolsOfLostChannel asks EC2 in the cluster's place. A pool that has no instance has no node to lose.
func (p *planner) guardPoolsOfLostChannel() {
	kept := append(kube.NamesOfKind(p.next.Objects, kube.NodePool), p.next.KopsPools...)
	var others []string
	for _, instance := range p.Instances.Value {
		if instance.Alive() && !slices.Contains(kept, instance.Pool) {
			others = append(others, instance.Pool)
		}
	}
	const advice = "spec.addons lists our channel, which is missing, and the cluster was not seen. If it had the channel before, this deletes each pool of ours " +
		"that the package lacks, with its nodes; %s. Run it with a kubeconfig and your config, or pass --allow-pool-deletion"
	if err := p.Instances.Err; err != nil {
		p.refuse(advice, "EC2 could not say which pools have nodes: "+err.Error())
	} else if len(others) > 0 {
		p.refuse(advice, "EC2 has nodes of the pool "+list(others))
	}
}

// guardClassesOfKops tells of a pool of ours whose class kops does not ship, since such a pool launches nothing.
func (p *planner) guardClassesOfKops() {
	if p.RunsKops {
		return
	}
	classes := kube.NamesOfKind(slices.Concat(p.next.Objects, p.Bootstrap.Value.KopsAddon), kube.NodeClass)
	missing := map[string][]string{}
	for _, pool := range kube.OfAddon(kube.OfKind(p.next.Objects, kube.NodePool), names.AddedPools) {
		if class := kube.ClassOf(pool); !slices.Contains(classes, class) {
			missing[class] = append(missing[class], pool.GetName())
		}
	}
	for _, class := range slices.Sorted(maps.Keys(missing)) {
		p.warn("kops's addon lacks the EC2NodeClass %s, without which the pool %s launches no node. The group is new, or kops 1.36 has dropped "+
			"the class in a partial update; run %s", class, list(missing[class]), p.kopsUpdate())
	}
}

// guardPatches refuses to lose track of a patch: its fields stay until an empty patch removes them.
// A move to standalone mode has its own way of doing that, and the patch of a pool goes with the pool.
func (p *planner) guardPatches() {
	lost := kube.Filter(slices.Concat(p.last.Patches, p.Bootstrap.Value.ShippedPatches), func(patch *kube.Object) bool {
		stays := patch.GetKind() == kube.Deployment || slices.Contains(p.next.KopsPools, patch.GetName())
		return p.next.PatchesController() && stays && setsFields(patch) && kube.Find(p.next.Patches, patch) == nil
	})
	if len(lost) > 0 {
		p.refuse("this package has no patch for %s, so the fields of the last one would stay for good; "+
			"render with --name and --state, or with the published %s, to get the empty patch that removes them", list(kube.Names(lost)), addons.FactsFile)
	}
}

func setsFields(patch *kube.Object) bool {
	return patch.Object["spec"] != nil || len(patch.GetLabels()) > 0 || len(patch.GetAnnotations()) > 0
}

// guardController keeps two Karpenters apart. Each would take the other's NodeClaims for its own.
func (p *planner) guardController() {
	others := p.Neighbors.Value.Karpenters
	installed := len(kube.OfKind(p.Labelled.Value, kube.Deployment)) > 0
	if live := p.Controller.Value; live != nil && p.next.ShipsController() && !p.last.ShipsController() && !p.Adopt &&
		live.Namespace == names.Namespace && live.Name == names.Controller && !installed && live.Labels[names.ManagedByLabel] != names.KopsManager {
		fix := "pass --adopt to go ahead"
		if helm := state.HelmReleaseOf(live); helm.Name != "" {
			fix = "uninstall the Helm release " + helm.Name + " first, as docs/helm.md shows. With --adopt this goes ahead, and a later `helm uninstall` deletes our controller"
		}
		p.refuse("someone else has installed Karpenter as the Deployment %s/%s; this replaces it and its CRDs with ours, version %s, "+
			"which may replace its nodes; %s", live.Namespace, live.Name, p.next.KarpenterVersion, fix)
	}
	// One that has the chart's label is found even where not all Deployments may be listed.
	if live := p.Controller.Value; live != nil && len(others) == 0 && ptr.Deref(live.Spec.Replicas, 1) > 0 && (live.Namespace != names.Namespace || live.Name != names.Controller) {
		others = []string{live.Namespace + "/" + live.Name}
	}
	switch {
	case len(others) == 0 && p.Neighbors.Err != nil && p.Controller.Err == nil && p.next.ShipsController() && !installed:
		p.NotSeen = append(p.NotSeen, "Whether another namespace has a Karpenter: "+p.Neighbors.Err.Error())
	case len(others) == 0:
	case p.next.ShipsController() && !installed:
		p.refuse("the cluster runs Karpenter already, as the Deployment %s, and two controllers would launch and terminate each other's nodes; "+
			"scale that one to 0 first, which deletes no node", list(others))
	default:
		p.warn("the cluster runs a second Karpenter, the Deployment %s; scale it to 0, or the two will fight over the nodes", list(others))
	}
}

// guardLostConfig keeps a folder that was lost whole from passing for that of a new cluster.
func (p *planner) guardLostConfig() {
	if p.Folder.Value.Exists {
		return
	}
	spec, bootstrap := p.Spec.Value, p.Bootstrap.Value
	live, _ := p.LiveObjects() // what was not seen is no sign
	earlier := len(bootstrap.Staged)+len(bootstrap.Shipped)+len(kube.Filter(live, kube.IsOurs))+len(p.revokedNeeds()) > 0
	switch {
	case earlier && p.ConfigAssumed:
		p.refuse("%s is missing, and with it the stored config, but the cluster has had a package of ours; an empty config would undo it, "+
			"so pass your config with -f", p.Folder.Value.ChannelURL)
	case spec.AppliedListsChannel() && spec.ChannelCopy == "":
		p.warn("spec.addons lists %s, which does not exist yet; from kops 1.36 that fails validation and blocks rolling updates", spec.OurChannel)
	}
}
