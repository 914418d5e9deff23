package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// requireCluster refuses to delete anything for a cluster that was not seen, unless the user has asked for that.
func requireCluster(s *Situation) (d Decision) {
	_, unseen := s.LiveObjects()
	if unseen = cmp.Or(unseen, s.Applied.Err, s.Claims.Err, s.Running.Err); unseen != nil && !s.cloudOnly() {
		d.refuse("cluster-not-seen", "%v\nNothing is deleted unless the cluster is seen. If it is down for good, pass --cloudonly", unseen)
	}
	return d
}

// requireClusterGone keeps a mistyped --state from stripping a live cluster.
func requireClusterGone(s *Situation) (d Decision) {
	if remains := s.Remains.Value; len(remains) > 0 {
		d.refuse("cluster-exists", "AWS has %s, so the cluster still exists; pass the --state that holds it, or finish `kops delete cluster`", list(remains))
	} else {
		d.require(s.Remains.Err)
	}
	return d
}

// oursToDelete leaves out what is passing to kops, and has our labels only until kops has applied it.
func oursToDelete(s *Situation, objects []*kube.Object) []*kube.Object {
	ofKops := s.Bootstrap.Value.KopsAddon
	kopsPools := slices.Concat(s.Last.KopsPools, kube.NamesOfKind(ofKops, kube.NodePool))
	return lists.Filter(objects, func(object *kube.Object) bool {
		if kube.IsPoolOrClass(object) {
			return kube.IsOurs(object) && !slices.Contains(kopsPools, object.GetName())
		}
		return kube.IsOurs(object) && kube.Find(ofKops, object) == nil
	})
}

// liveToDelete is empty with --cloudonly.
func liveToDelete(s *Situation) []*kube.Object {
	live, _ := s.LiveObjects() // requireCluster has looked
	return oursToDelete(s, live)
}

// deletesController reports whether the controller goes too, after which nothing looks after any pool's nodes.
func deletesController(s *Situation) bool {
	stored := oursToDelete(s, earlierObjects(s))
	return len(kube.OfKind(slices.Concat(stored, liveToDelete(s)), kube.Deployment)) > 0 || slices.ContainsFunc(revokedNeeds(s), isRole) && !s.Spec.Value.KopsRunsKarpenter
}

func stopDelivery(s *Situation) (d Decision) {
	folder, bootstrap := s.Folder.Value, s.Bootstrap.Value
	if url := s.Spec.Value.ChannelCopy; url != "" {
		d.refuse("channel-copied", "the control plane reads your copy of the channel, %s, and would make our objects again; "+
			"take it out of spec.addons, update the cluster and roll the control plane first", url)
	}
	if folder.Serving && s.Last.External() {
		d.take(Step{Action: Withdraw}) // the channel is empty already
	} else if folder.Serving {
		d.take(Step{Action: Withdraw, Text: "Empty the channel " + folder.ChannelURL})
	}
	if len(bootstrap.Staged) > 0 {
		d.take(Step{Action: Stage, Text: fmt.Sprintf("Remove our %d objects from %s", len(bootstrap.Staged), bootstrap.AdditionalURL)})
	}
	if len(bootstrap.Shipped) > 0 {
		d.take(Step{Action: StopForKops, Names: []string{s.kopsUpdate().String()}, Text: fmt.Sprintf("Stop here until you have run %s", s.kopsUpdate())})
	}

	// The records go before anything is deleted, so that an update can always bring it back.
	recorded := lists.Map(names.Addons, names.Addon.Name)
	if bootstrap.Hashes[store.AdditionalAddon] == "" && !s.Last.Empty() {
		recorded = append(recorded, store.AdditionalAddon)
	}
	if s.Last.ShipsController() || len(kube.OfKind(s.Labelled.Value, kube.Deployment)) > 0 {
		// Ours has overwritten any controller that kops ran before, and kops must put its own back if it is asked to.
		recorded = append(recorded, store.KarpenterAddon)
	}
	recorded = slices.DeleteFunc(recorded, func(addon string) bool { return s.Applied.Value[addon] == state.Applied{} })
	if len(recorded) > 0 {
		d.take(Step{Action: ForgetAddons, Names: recorded, Text: "Remove kops's record of the addon " + list(recorded)})
	}
	return d
}

func removeNodes(s *Situation) (d Decision) {
	live := liveToDelete(s)
	pools, classes := kube.OfKind(live, kube.NodePool), kube.OfKind(live, kube.NodeClass)
	// A stopped run has deleted the pools already, and the package still names them.
	ours := kube.NamesOfKind(slices.Concat(live, oursToDelete(s, earlierObjects(s))), kube.NodePool)
	claims := claimsOf(s.State, ours)

	if len(pools) > 0 && !s.AllowPoolDeletion {
		d.refuse("deletes-pool", "this deletes %s, and with that the nodes (%d now); move their pods elsewhere, and pass --allow-pool-deletion",
			theNodePools(pools), len(claims))
	}
	d.add(guardOtherPools(s, ours, kube.NamesOfKind(classes, kube.NodeClass)))
	if len(pools)+len(claims) > 0 {
		d.take(Step{Action: DeletePools, Objects: pools, Names: ours,
			Text: fmt.Sprintf("Delete %s, and wait for Karpenter to drain and terminate the nodes (%d now)", display.The(kube.NodePool, ours), len(claims))})
	}
	if len(classes) > 0 {
		d.take(Step{Action: DeleteClasses, Objects: classes, Text: "Delete " + display.The(kube.NodeClass, kube.NamesOfKind(classes, kube.NodeClass))})
	}

	// EC2 knows also of an instance that has lost its NodeClaim.
	if deletesController(s) {
		ours = nil
	} else if len(ours) == 0 {
		return d
	}
	if !s.cloudOnly() {
		d.take(Step{Action: AwaitInstances, Names: ours, Text: "Wait until EC2 has no instance that this would orphan"})
	} else if ids := instancesOf(s.State, ours); d.require(s.Instances.Err) && len(ids) > 0 {
		d.refuse("orphans-instance", "this would orphan the instance %s; run without --cloudonly, so that Karpenter drains and terminates it", list(ids))
	}
	return d
}

// guardOtherPools refuses to take the controller, or its node class, from a pool that is not ours.
func guardOtherPools(s *Situation, ours, classes []string) (d Decision) {
	claims := lists.Map(s.Claims.Value, func(claim *karpv1.NodeClaim) string { return "nodeclaim/" + claim.Name })
	orphans := lists.Without(claims, claimsOf(s.State, ours))
	if len(orphans) > 0 && deletesController(s) {
		d.refuse("orphans-claim", "without the controller nothing would ever drain or terminate %s, of pools that are not ours; delete those pools first", list(orphans))
	}
	for _, pool := range s.Pools.Value {
		if class := pool.Spec.Template.Spec.NodeClassRef; class != nil && !slices.Contains(ours, pool.Name) && slices.Contains(classes, class.Name) {
			d.refuse("class-in-use", "the NodePool %s, which is not ours, uses our EC2NodeClass %s; delete it first, or give it a class of its own", pool.Name, class.Name)
		}
	}
	return d
}

// claimsOf names the NodeClaims of some pools.
func claimsOf(s *state.State, pools []string) []string {
	var claims []string
	for _, claim := range s.Claims.Value {
		if slices.Contains(pools, claim.Labels[karpv1.NodePoolLabelKey]) {
			claims = append(claims, "nodeclaim/"+claim.Name)
		}
	}
	return claims
}

// instancesOf names the instances that Karpenter has launched for some pools, or for any if none are named.
func instancesOf(s *state.State, pools []string) []string {
	return slices.DeleteFunc(kube.SortedKeys(s.Instances.Value), func(id string) bool {
		instance := s.Instances.Value[id]
		return !instance.Alive() || len(pools) > 0 && !slices.Contains(pools, instance.Pool)
	})
}

func removeObjects(s *Situation) (d Decision) {
	if s.cloudOnly() {
		if !s.Last.Empty() {
			d.warn("objects-stay", "with --cloudonly our objects and patches stay in the cluster, and a controller that uses our queue or role will fail")
		}
		return d
	}
	live, _ := s.LiveObjects() // requireCluster has looked
	ours := liveToDelete(s)
	objects := lists.Filter(ours, func(o *kube.Object) bool { return !kube.IsPoolOrClass(o) })
	if len(objects) > 0 {
		d.take(Step{Action: DeleteObjects, Objects: objects, Text: "Delete " + list(kube.Names(objects))})
	}
	patched := lists.Filter(live, func(o *kube.Object) bool { return kube.IsPatched(o) && kube.Find(ours, o) == nil })
	// The patcher runs until it is deleted, and may patch what it has not patched yet.
	if len(patched) > 0 || len(kube.OfAddon(objects, names.PatcherAddon)) > 0 {
		text := "Remove our patches from " + cmp.Or(list(kube.Names(patched)), "any object that has them by then")
		if slices.ContainsFunc(patched, kube.IsPoolOrClass) {
			text += ". Karpenter replaces the nodes that no longer match their pool"
		}
		d.take(Step{Action: RemovePatches, Text: text})
	}
	queues := []string{s.Cluster.Queue()}
	if queue := s.Last.InterruptionQueue; queue != "" && (s.Last.ShipsController() || queue != s.Cluster.KopsQueue()) {
		queues = append(queues, queue) // the user's own, which our rules feed and our policy lets the controller read
	}
	if !s.Last.Empty() || len(objects)+len(patched)+len(s.Resources.Value.Changes) > 0 {
		d.take(Step{Action: AwaitController, Names: queues, Text: "Wait until no controller uses our queue or role"})
	}
	return d
}

func removeResources(s *Situation) (d Decision) {
	if !d.add(requireResources(s)) || len(s.Resources.Value.Changes) == 0 {
		return d
	}
	if listed := listedPolicies(s, cloud.Delete); len(listed) > 0 {
		d.advise(fmt.Sprintf("Remove %s from spec.externalPolicies, or the next `kops update cluster` fails to attach it:", list(listed)), s.Commands.Kops("edit cluster"))
	}
	if s.Target == Terraform {
		d.advise("Remove our module from your Terraform configuration, and apply it.", "")
		return d
	}
	lines := append([]string{"Delete our AWS resources"}, lists.Map(s.Resources.Value.Changes, cloud.Change.String)...)
	d.take(Step{Action: Revoke, Text: strings.Join(lines, "\n     ")})
	return d
}

func removePackage(s *Situation) (d Decision) {
	folder, spec, bootstrap := s.Folder.Value, s.Spec.Value, s.Bootstrap.Value
	var leftPools []string
	if s.cloudOnly() {
		leftPools = kube.NamesOfKind(slices.Concat(oursToDelete(s, earlierObjects(s)), bootstrap.Staged, bootstrap.Shipped), kube.NodePool)
	}
	needsChannel := (spec.ListsChannel() || spec.AppliedListsChannel()) && !folder.Exists
	if !s.Last.Empty() || folder.HasUnusedFiles || folder.HandoverPending || !folder.Retirement.Empty() || !slices.Equal(leftPools, folder.LeftPools) || needsChannel {
		d.take(Step{Action: EndHandover})
		d.take(Step{Action: EndRetirement})
		d.take(Step{Action: RecordAppliedSpec})
		d.take(Step{Action: RecordPauses})
		d.take(Step{Action: ForgetChanges})
		d.take(Step{Action: Clear, Names: leftPools, Text: "Remove the published package with its config. The empty channel stays, for any control plane that lists it"})
		d.take(Step{Action: Sweep})
	}
	if spec.ListsChannel() {
		d.advise("If you will not use it again, take the channel out of spec.addons. The control plane reads it until its next roll:", s.Commands.Kops("edit cluster"))
	}
	return d
}
