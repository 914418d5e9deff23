package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func (p *planner) cloudOnly() bool { return errors.Is(p.Controller.Err, state.ErrCloudOnly) }

// requireCluster refuses to delete anything for a cluster that was not seen, unless the user has asked for that.
func (p *planner) requireCluster() bool {
	_, unseen := p.LiveObjects()
	if unseen = cmp.Or(unseen, p.Applied.Err, p.Claims.Err, p.Running.Err); unseen != nil && !p.cloudOnly() {
		p.refuse("%w\nNothing is deleted unless the cluster is seen. If it is down for good, pass --cloudonly", unseen)
		return false
	}
	return true
}

// requireClusterGone keeps a mistyped --state from stripping a live cluster.
func (p *planner) requireClusterGone() bool {
	if remains := p.Remains.Value; len(remains) > 0 {
		p.refuse("AWS has %s, so the cluster still exists; pass the --state that holds it, or finish `kops delete cluster`", list(remains))
		return false
	}
	return p.require(p.Remains.Err)
}

// oursToDelete leaves out what is passing to kops, and has our labels only until kops has applied it.
func (p *planner) oursToDelete(objects []*kube.Object) []*kube.Object {
	ofKops := p.Bootstrap.Value.KopsAddon
	kopsPools := slices.Concat(p.last.KopsPools, kube.NamesOfKind(ofKops, kube.NodePool))
	return kube.Filter(objects, func(object *kube.Object) bool {
		if kube.IsPoolOrClass(object) {
			return kube.IsOurs(object) && !slices.Contains(kopsPools, object.GetName())
		}
		return kube.IsOurs(object) && kube.Find(ofKops, object) == nil
	})
}

// liveToDelete is empty with --cloudonly.
func (p *planner) liveToDelete() []*kube.Object {
	live, _ := p.LiveObjects() // requireCluster has looked
	return p.oursToDelete(live)
}

// deletesController reports whether the controller goes too, after which nothing looks after any pool's nodes.
func (p *planner) deletesController() bool {
	stored := p.oursToDelete(p.earlierObjects())
	return len(kube.OfKind(slices.Concat(stored, p.liveToDelete()), kube.Deployment)) > 0 || slices.ContainsFunc(p.revokedNeeds(), isRole) && !p.Spec.Value.KopsRunsKarpenter
}

func (p *planner) stopDelivery() {
	folder, bootstrap := p.Folder.Value, p.Bootstrap.Value
	if url := p.Spec.Value.ChannelCopy; url != "" {
		p.refuse("the control plane reads your copy of the channel, %s, and would make our objects again; "+
			"take it out of spec.addons, update the cluster and roll the control plane first", url)
	}
	if folder.Serving && p.last.External() {
		p.add(Step{Action: Withdraw}) // the channel is empty already
	} else if folder.Serving {
		p.add(Step{Action: Withdraw, Text: "Empty the channel " + folder.ChannelURL})
	}
	if len(bootstrap.Staged) > 0 {
		p.add(Step{Action: Stage, Text: fmt.Sprintf("Remove our %d objects from %s", len(bootstrap.Staged), bootstrap.AdditionalURL)})
	}
	if len(bootstrap.Shipped) > 0 {
		p.add(Step{Action: StopForKops, Names: p.kopsUpdate(), Text: fmt.Sprintf("Stop here until you have run %s", p.kopsUpdate())})
	}

	// The records go before anything is deleted, so that an update can always bring it back.
	var recorded []string
	for _, addon := range names.Addons {
		recorded = append(recorded, addon.Name())
	}
	if bootstrap.Hashes[store.AdditionalAddon] == "" && !p.last.Empty() {
		recorded = append(recorded, store.AdditionalAddon)
	}
	if p.last.ShipsController() || len(kube.OfKind(p.Labelled.Value, kube.Deployment)) > 0 {
		// Ours has overwritten any controller that kops ran before, and kops must put its own back if it is asked to.
		recorded = append(recorded, store.KarpenterAddon)
	}
	recorded = slices.DeleteFunc(recorded, func(addon string) bool { return p.Applied.Value[addon] == state.Applied{} })
	if len(recorded) > 0 {
		p.add(Step{Action: ForgetAddons, Names: recorded, Text: "Remove kops's record of the addon " + list(recorded)})
	}
}

func (p *planner) removeNodes() {
	live := p.liveToDelete()
	pools, classes := kube.OfKind(live, kube.NodePool), kube.OfKind(live, kube.NodeClass)
	// A stopped run has deleted the pools already, and the package still names them.
	ours := kube.NamesOfKind(slices.Concat(live, p.oursToDelete(p.earlierObjects())), kube.NodePool)
	claims := claimsOf(p.State, ours)

	if len(pools) > 0 && !p.AllowPoolDeletion {
		p.refuse("this deletes the NodePool %s and its nodes (%d now); move their pods elsewhere, and pass --allow-pool-deletion",
			list(kube.NamesOfKind(pools, kube.NodePool)), len(claims))
	}
	p.guardOtherPools(ours, kube.NamesOfKind(classes, kube.NodeClass))
	if len(pools)+len(claims) > 0 {
		p.add(Step{Action: DeletePools, Objects: pools, Names: ours,
			Text: fmt.Sprintf("Delete the NodePool %s, and wait for Karpenter to drain and terminate its nodes (%d now)", list(ours), len(claims))})
	}
	if len(classes) > 0 {
		p.add(Step{Action: DeleteClasses, Objects: classes, Text: "Delete the EC2NodeClass " + list(kube.NamesOfKind(classes, kube.NodeClass))})
	}

	// EC2 knows also of an instance that has lost its NodeClaim.
	if p.deletesController() {
		ours = nil
	} else if len(ours) == 0 {
		return
	}
	if !p.cloudOnly() {
		p.add(Step{Action: AwaitInstances, Names: ours, Text: "Wait until EC2 has no instance that this would orphan"})
	} else if ids := instancesOf(p.State, ours); p.require(p.Instances.Err) && len(ids) > 0 {
		p.refuse("this would orphan the instance %s; run without --cloudonly, so that Karpenter drains and terminates it", list(ids))
	}
}

// guardOtherPools refuses to take the controller, or its node class, from a pool that is not ours.
func (p *planner) guardOtherPools(ours, classes []string) {
	var orphans []string
	for _, claim := range p.Claims.Value {
		if !slices.Contains(ours, claim.Labels[karpv1.NodePoolLabelKey]) {
			orphans = append(orphans, "nodeclaim/"+claim.Name)
		}
	}
	if len(orphans) > 0 && p.deletesController() {
		p.refuse("without the controller nothing would ever drain or terminate %s, of pools that are not ours; delete those pools first", list(orphans))
	}
	for _, pool := range p.Pools.Value {
		if class := pool.Spec.Template.Spec.NodeClassRef; class != nil && !slices.Contains(ours, pool.Name) && slices.Contains(classes, class.Name) {
			p.refuse("the NodePool %s, which is not ours, uses our EC2NodeClass %s; delete it first, or give it a class of its own", pool.Name, class.Name)
		}
	}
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
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Instances.Value)), func(id string) bool {
		instance := s.Instances.Value[id]
		return !instance.Alive() || len(pools) > 0 && !slices.Contains(pools, instance.Pool)
	})
}

func (p *planner) removeObjects() {
	if p.cloudOnly() {
		if !p.last.Empty() {
			p.warn("with --cloudonly our objects and patches stay in the cluster, and a controller that uses our queue or role will fail")
		}
		return
	}
	live, _ := p.LiveObjects() // requireCluster has looked
	ours := p.liveToDelete()
	objects := kube.Filter(ours, func(o *kube.Object) bool { return !kube.IsPoolOrClass(o) })
	if len(objects) > 0 {
		p.add(Step{Action: DeleteObjects, Objects: objects, Text: "Delete " + list(kube.Names(objects))})
	}
	patched := kube.Filter(live, func(o *kube.Object) bool { return kube.IsPatched(o) && kube.Find(ours, o) == nil })
	// The patcher runs until it is deleted, and may patch what it has not patched yet.
	if len(patched) > 0 || len(kube.OfAddon(objects, names.PatcherAddon)) > 0 {
		text := "Remove our patches from " + cmp.Or(list(kube.Names(patched)), "any object that has them by then")
		if slices.ContainsFunc(patched, kube.IsPoolOrClass) {
			text += ". Karpenter replaces the nodes that no longer match their pool"
		}
		p.add(Step{Action: RemovePatches, Text: text})
	}
	queues := []string{p.Cluster.Queue()}
	if queue := p.last.InterruptionQueue; queue != "" && (p.last.ShipsController() || queue != p.Cluster.KopsQueue()) {
		queues = append(queues, queue) // the user's own, which our rules feed and our policy lets the controller read
	}
	if !p.last.Empty() || len(objects)+len(patched)+len(p.Resources.Value.Changes) > 0 {
		p.add(Step{Action: AwaitController, Names: queues, Text: "Wait until no controller uses our queue or role"})
	}
}

func (p *planner) removeResources() {
	if !p.requireResources() || len(p.Resources.Value.Changes) == 0 {
		return
	}
	if listed := p.listedPolicies(cloud.Delete); len(listed) > 0 {
		p.advise(fmt.Sprintf("Remove %s from spec.externalPolicies, or the next `kops update cluster` fails to attach it:", list(listed)), p.command("kops edit cluster"))
	}
	if p.Target == Terraform {
		p.advise("Remove our module from your Terraform configuration, and apply it.", "")
		return
	}
	lines := []string{"Delete our AWS resources"}
	for _, change := range p.Resources.Value.Changes {
		lines = append(lines, change.String())
	}
	p.add(Step{Action: Revoke, Text: strings.Join(lines, "\n     ")})
}

func (p *planner) removePackage() {
	folder, spec, bootstrap := p.Folder.Value, p.Spec.Value, p.Bootstrap.Value
	var leftPools []string
	if p.cloudOnly() {
		leftPools = kube.NamesOfKind(slices.Concat(p.oursToDelete(p.earlierObjects()), bootstrap.Staged, bootstrap.Shipped), kube.NodePool)
	}
	needsChannel := (spec.ListsChannel() || spec.AppliedListsChannel()) && !folder.Exists
	if !p.last.Empty() || folder.HasUnusedFiles || folder.HandoverPending || !folder.Retirement.Empty() || !slices.Equal(leftPools, folder.LeftPools) || needsChannel {
		p.add(Step{Action: EndHandover})
		p.add(Step{Action: EndRetirement})
		p.add(Step{Action: Clear, Names: leftPools, Text: "Remove the published package with its config. The empty channel stays, for any control plane that lists it"})
		p.add(Step{Action: Sweep})
	}
	if spec.ListsChannel() {
		p.advise("If you will not use it again, take the channel out of spec.addons. The control plane reads it until its next roll:", p.command("kops edit cluster"))
	}
}
