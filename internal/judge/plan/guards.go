package plan

import (
	"errors"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// earlierObjects returns what earlier packages may have left in the cluster, as far as the state store shows.
func earlierObjects(s *Situation) []*kube.Object {
	objects, pools := s.Last.Objects, s.Folder.Value.LeftPools
	if s.Last.Empty() || s.LastIsGuess {
		objects = slices.Concat(objects, s.Bootstrap.Value.Staged)
	}
	if damage := s.Folder.Value.Damage; damage != nil {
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
func droppedPools(s *Situation) []string {
	earlier, addon := earlierObjects(s), s.Next.PoolAddon()
	dropped := lists.Without(kube.NamesOfKind(earlier, kube.NodePool), s.Next.KopsPools)
	if addon == names.Pools {
		// A pool that we once left to kops keeps our labels until kops applies it.
		dropped = append(dropped, s.Last.KopsPools...)
	}
	if s.prunesPools() && s.Delivery.ByChannel && s.delivers() {
		// The channel prunes by label, whether or not any package that we know of had the pool.
		labelled := earlier
		if s.Pools.Err == nil {
			live, _ := s.LiveObjects() // it has the pools, whatever else was not seen
			labelled = lists.Filter(live, func(object *kube.Object) bool { return object.GetDeletionTimestamp() == nil })
		}
		dropped = append(dropped, kube.NamesOfKind(kube.OfAddon(labelled, addon), kube.NodePool)...)
	}
	return lists.Without(lists.Set(dropped, kube.NamesOfKind(s.Pruned(), kube.NodePool)), kube.NamesOfKind(s.Next.Objects, kube.NodePool))
}

func guardPools(s *Situation) (d Decision) {
	if s.AllowPoolDeletion {
		return d
	}
	if dropped := droppedPools(s); len(dropped) > 0 {
		d.refuse("deletes-pool", "this drops %s, and Karpenter deletes every node of a pool that goes; "+
			"keep the pool and its group in the input, or pass --allow-pool-deletion", display.The(kube.NodePool, dropped))
	}
	if dropped := droppedPoolsOfKops(s); len(dropped) > 0 && s.kopsIsDue() {
		d.refuse("deletes-pool", "kops drops %s, since no InstanceGroup asks for it any more, and Karpenter deletes every node of a pool that goes; "+
			"create the group again, or pass --allow-pool-deletion", display.The(kube.NodePool, dropped))
	}
	if damage := s.Folder.Value.Damage; damage != nil && !damage.PoolsKnown && s.prunesPools() && s.Pools.Err != nil {
		d.refuse("may-delete-pool", "the damaged files no longer say which pools are ours, and the cluster was not seen (%v); this deletes any pool of ours "+
			"that it lacks, with its nodes, so run it with a kubeconfig, or pass --allow-pool-deletion", s.Pools.Err)
	}
	if s.prunesPools() && s.MayPruneUnknownPools() {
		d.add(guardPoolsOfLostChannel(s))
	}
	return d
}

// guardPoolsOfLostChannel asks EC2 in the cluster's place. A pool that has no instance has no node to lose.
func guardPoolsOfLostChannel(s *Situation) (d Decision) {
	kept := append(kube.NamesOfKind(s.Next.Objects, kube.NodePool), s.Next.KopsPools...)
	var others []string
	for _, instance := range s.Instances.Value {
		if instance.Alive() && !slices.Contains(kept, instance.Pool) {
			others = append(others, instance.Pool)
		}
	}
	const advice = "spec.addons lists our channel, which is missing, and the cluster was not seen. If it had the channel before, this deletes each pool of ours " +
		"that the package lacks, with its nodes; %s. Run it with a kubeconfig and your config, or pass --allow-pool-deletion"
	if err := s.Instances.Err; err != nil {
		d.refuse("may-delete-pool", advice, "EC2 could not say which pools have nodes: "+err.Error())
	} else if len(others) > 0 {
		d.refuse("may-delete-pool", advice, "EC2 has nodes of the pool "+list(others))
	}
	return d
}

// guardClassesOfKops tells of a pool of ours whose class kops does not ship, since such a pool launches nothing.
func guardClassesOfKops(s *Situation) (d Decision) {
	if s.RunsKops {
		return d
	}
	classes := kube.NamesOfKind(slices.Concat(s.Next.Objects, s.Bootstrap.Value.KopsAddon), kube.NodeClass)
	missing := map[string][]string{}
	for _, pool := range kube.OfAddon(kube.OfKind(s.Next.Objects, kube.NodePool), names.AddedPools) {
		if class := kube.ClassOf(pool); !slices.Contains(classes, class) {
			missing[class] = append(missing[class], pool.GetName())
		}
	}
	for _, class := range kube.SortedKeys(missing) {
		d.warn("class-missing", "kops's addon lacks the EC2NodeClass %s, without which %s can launch no node. The group is new, or kops 1.36 has dropped "+
			"the class in a partial update; run %s", class, display.The("pool", missing[class]), s.kopsUpdate())
	}
	return d
}

// guardPatches refuses to lose track of a patch: its fields stay until an empty patch removes them.
// A move to standalone mode has its own way of doing that, and the patch of a pool goes with the pool.
func guardPatches(s *Situation) (d Decision) {
	lost := lists.Filter(slices.Concat(s.Last.Patches, s.Bootstrap.Value.ShippedPatches), func(patch *kube.Object) bool {
		stays := patch.GetKind() == kube.Deployment || slices.Contains(s.Next.KopsPools, patch.GetName())
		return s.Next.PatchesController() && stays && setsFields(patch) && kube.Find(s.Next.Patches, patch) == nil
	})
	if len(lost) > 0 {
		d.refuse("patch-left-behind", "this package has no patch for %s, so the fields of the last one would stay for good; "+
			"render with --name and --state, or with the published %s, to get the empty patch that removes them", list(kube.Names(lost)), addons.FactsFile)
	}
	return d
}

func setsFields(patch *kube.Object) bool {
	return patch.Object["spec"] != nil || len(patch.GetLabels()) > 0 || len(patch.GetAnnotations()) > 0
}

// guardController keeps two Karpenters apart. Each would take the other's NodeClaims for its own.
func guardController(s *Situation) (d Decision) {
	others := s.Neighbors.Value.Karpenters
	installed := len(kube.OfKind(s.Labelled.Value, kube.Deployment)) > 0
	if live := s.Controller.Value; live != nil && s.Next.ShipsController() && !s.Last.ShipsController() && !s.Adopt &&
		live.Namespace == names.Namespace && live.Name == names.Controller && !installed && live.Labels[names.ManagedByLabel] != names.KopsManager {
		fix := "pass --adopt to go ahead"
		if helm := state.HelmReleaseOf(live); helm.Name != "" {
			release := "the Helm release " + helm.Name
			if helm.Flux.Name != "" {
				release = "the Flux HelmRelease " + helm.Flux.String()
			}
			fix = "remove " + release + " first, by the steps that `" + s.Commands.Ours("import") + "` prints, since uninstalling a release can delete the CRDs and every node. " +
				"With --adopt this goes ahead, and removing the release later deletes our controller"
		}
		d.refuse("takes-over-controller", "someone else has installed Karpenter as the Deployment %s/%s; this replaces it and its CRDs with ours, version %s, "+
			"which may replace its nodes; %s", live.Namespace, live.Name, s.Next.KarpenterVersion, fix)
	}
	// One that has the chart's label is found even where not all Deployments may be listed.
	if live := s.Controller.Value; live != nil && len(others) == 0 && ptr.Deref(live.Spec.Replicas, 1) > 0 && (live.Namespace != names.Namespace || live.Name != names.Controller) {
		others = []string{live.Namespace + "/" + live.Name}
	}
	switch {
	case len(others) == 0 && s.Neighbors.Err != nil && s.Controller.Err == nil && s.Next.ShipsController() && !installed:
		d.NotSeen = append(d.NotSeen, "Whether another namespace has a Karpenter: "+s.Neighbors.Err.Error())
	case len(others) == 0:
	case s.Next.ShipsController() && !installed:
		d.refuse("second-controller", "the cluster runs Karpenter already, as the Deployment %s, and two controllers would launch and terminate each other's nodes; "+
			"scale that one to 0 first, which deletes no node", list(others))
	default:
		d.warn("second-controller", "the cluster runs a second Karpenter, the Deployment %s; scale it to 0, or the two will fight over the nodes", list(others))
	}
	return d
}

// guardLostConfig keeps a folder that was lost whole from passing for that of a new cluster.
func guardLostConfig(s *Situation) (d Decision) {
	if s.Folder.Value.Exists {
		return d
	}
	spec, bootstrap := s.Spec.Value, s.Bootstrap.Value
	live, _ := s.LiveObjects() // what was not seen is no sign
	earlier := len(bootstrap.Staged)+len(bootstrap.Shipped)+len(lists.Filter(live, kube.IsOurs))+len(revokedNeeds(s)) > 0
	switch {
	case earlier && s.ConfigAssumed:
		d.refuse("config-lost", "%s is missing, and with it the stored config, but the cluster has had a package of ours; an empty config would undo it, "+
			"so pass your config with -f", s.Folder.Value.ChannelURL)
	case spec.AppliedListsChannel() && spec.ChannelCopy == "":
		d.warn("channel-missing", "spec.addons lists %s, which does not exist yet; from kops 1.36 that fails validation and blocks rolling updates", spec.OurChannel)
	}
	return d
}

// requireAnswer keeps `apply` from going on blind because a token has expired or a tunnel is down.
func requireAnswer(s *Situation) (d Decision) {
	if unseen := s.Unanswered(); unseen != nil && s.kopsIsDue() && !s.Preview && s.Spec.Value.Updated {
		d.refuse("cluster-unseen", "what this does to nodes and pods is not known (%v); mend that, or pass --cloudonly to go on without the cluster", unseen)
	}
	return d
}

// Unanswered says why a cluster was not seen although the user has given a way to it, or returns nil.
func (s *Situation) Unanswered() error {
	if _, unseen := s.ObjectsWithKops(); !s.cloudOnly() && !errors.Is(unseen, kubeapi.ErrNoContext) {
		return unseen
	}
	return nil
}
