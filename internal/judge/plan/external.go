package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// This file has what a plan does for `delivery: external`, and for the moves to it and from it.

func (p *planner) returnsToKops() bool { return p.last.External() && !p.next.External() }

// guardReturnToKops keeps the channel from pruning a pool that no package of ours shows.
// Others may have applied any package, and have pruned no pool. With the cluster seen, guardPools knows them all.
func (p *planner) guardReturnToKops() {
	if p.returnsToKops() && p.delivery.ByChannel && p.prunesPools() && p.Pools.Err != nil && !p.AllowPoolDeletion {
		p.refuse("others have applied the manifests until now, and the cluster was not seen (%v); the channel deletes any pool of ours "+
			"that this package lacks, with its nodes, so run it with a kubeconfig, or pass --allow-pool-deletion", p.Pools.Err)
	}
}

// forgetKopsDelivery has kops apply the package that it gets back. It skips an addon whose hash it has recorded,
// whatever others have applied since.
func (p *planner) forgetKopsDelivery() {
	if !p.returnsToKops() {
		return
	}
	if p.Applied.Err != nil {
		p.warn("the cluster was not seen, so kops keeps its record of the package that it last applied, and skips the same one now; "+
			"`%s` finds any object that differs", p.command("kops-karpenter doctor"))
		return
	}
	recorded := []string{store.AdditionalAddon}
	if p.delivery.ByChannel {
		recorded = nil
		for _, spec := range p.next.Channel {
			recorded = append(recorded, *spec.Name)
		}
	}
	if recorded = slices.DeleteFunc(recorded, func(addon string) bool { return p.Applied.Value[addon] == state.Applied{} }); len(recorded) > 0 {
		p.add(Step{Action: ForgetAddons, Names: recorded})
	}
}

// releaseFields ends a move, once the new applier has applied an object. The API server keeps a field for as long as
// any manager has it, so until the earlier applier lets go, a field that leaves the package would stay in the cluster.
func (p *planner) releaseFields() {
	live, unseen := p.LiveObjects()
	if unseen != nil || p.last.Empty() || p.lastIsGuess || p.last.External() != p.next.External() || !p.moveHasEnded() {
		return
	}
	step := Step{Action: ReleaseFields}
	for _, object := range live {
		external := externalApplier(object)
		if external == "" || !appliedBy(object, names.KopsManager) || kube.Find(p.last.Objects, object) == nil || object.GetDeletionTimestamp() != nil {
			continue
		}
		earlier := external
		if p.next.External() {
			earlier = names.KopsManager
		}
		step.Objects, step.Names = append(step.Objects, object), append(step.Names, earlier)
	}
	if len(step.Objects) > 0 {
		step.Text = fmt.Sprintf("have the field manager %s, which no longer applies the package, let go of %d objects", list(step.Names), len(step.Objects))
		p.add(step)
	}
}

// moveHasEnded reports whether kops has stopped shipping the package in force or, if it delivers that, has applied it.
func (p *planner) moveHasEnded() bool {
	if p.last.External() {
		kopsStillRunsKarpenter := p.last.ShipsController() && len(p.Bootstrap.Value.KopsAddon) > 0
		return len(p.Bootstrap.Value.Shipped) == 0 && !p.copyIsStale() && !kopsStillRunsKarpenter
	}
	if live, _ := p.LiveObjects(); !slices.ContainsFunc(live, func(object *kube.Object) bool { return externalApplier(object) != "" }) {
		return false // there was no move, and the CRDs need not be parsed
	}
	delivery, err := p.DeliveryOf(p.last)
	return err == nil && p.Applied.Err == nil && len(delivery.NotApplied(p.Applied.Value)) == 0
}

// externalApplier names the manager that has applied our kustomization to an object on the server's side, if any.
func externalApplier(object *kube.Object) string {
	for _, entry := range object.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Manager != names.KopsManager && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+contents.DigestAnnotation+`"`)) {
			return entry.Manager
		}
	}
	return ""
}

func appliedBy(object *kube.Object, manager string) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Manager == manager
	})
}

// awaitsOthers says what others have yet to apply of the next package. It is empty if that is seen to be nothing, or if kops delivers.
func (p *Plan) awaitsOthers() string {
	switch missing, unseen := p.state.NotLive(p.next); {
	case !p.next.External():
	case unseen != nil:
		return fmt.Sprintf("the cluster was not seen: %v", unseen)
	case len(missing) > 0:
		return "the cluster does not have this package's " + list(missing) + " yet"
	}
	return ""
}

func (p *planner) adviseOthers() {
	_, unseen := p.LiveObjects()
	switch {
	case p.returnsToKops():
		p.advise("Stop whatever has applied the manifests until now, in a way that deletes nothing. In Argo CD that is a deletion without cascade, and in Flux `prune: false` first.", "")
	case p.next.External() && (p.needsPublish || p.awaitsOthers() != "" && (unseen == nil || p.RunsKops)):
		p.advise("Write the package to a folder, and have your delivery tool apply the kustomization in it:", p.renderCommand())
	}
}

// renderCommand writes the published package to a folder. It needs no input, since the config is stored.
func (p *Plan) renderCommand() string {
	if isNewerMinor(p.next.KopsVersion, p.state.Spec.Value.KopsVersion) {
		return p.command("kops-karpenter render", "--kops-version", p.next.KopsVersion, "--out", "packages")
	}
	return p.command("kops-karpenter render", "--out", "packages")
}

// requireOthersGone refuses to delete what others would make again. That they have stopped shows only in its being gone.
func (p *planner) requireOthersGone() bool {
	live := p.liveToDelete()
	if !p.last.External() || len(live) == 0 {
		return true
	}
	var commands []string
	rest := kube.Filter(live, func(object *kube.Object) bool { return !kube.IsPoolOrClass(object) })
	for _, objects := range [][]*kube.Object{kube.OfKind(live, kube.NodePool), kube.OfKind(live, kube.NodeClass), rest} {
		if len(objects) > 0 {
			commands = append(commands, "  "+p.kubectl(append([]string{"delete", "--cascade=foreground"}, kube.Names(objects)...)...))
		}
	}
	p.refuse("others apply this cluster's manifests, and would make again what this deletes. Stop that in a way that deletes nothing, "+
		"delete the objects in this order, and then run this again. A NodePool takes its nodes with it, and needs the Deployment %s to drain them:\n%s",
		names.Controller, strings.Join(commands, "\n"))
	return false
}
