package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file has what a plan does for `delivery: external`, and for the moves to it and from it.

// guardReturnToKops keeps the channel from pruning a pool that no package of ours shows.
// Others may have applied any package, and have pruned no pool. With the cluster seen, guardPools knows them all.
func guardReturnToKops(s *Situation) (d Decision) {
	if s.returnsToKops() && s.Delivery.ByChannel && s.prunesPools() && s.Pools.Err != nil && !s.AllowPoolDeletion {
		d.refuse("may-delete-pool", "others have applied the manifests until now, and the cluster was not seen (%v); the channel deletes any pool of ours "+
			"that this package lacks, with its nodes, so run it with a kubeconfig, or pass --allow-pool-deletion", s.Pools.Err)
	}
	return d
}

// forgetKopsDelivery has kops apply the package that it gets back. It skips an addon whose hash it has recorded,
// whatever others have applied since.
func forgetKopsDelivery(s *Situation) (d Decision) {
	if !s.returnsToKops() {
		return d
	}
	if s.Applied.Err != nil {
		d.warn("record-kept", "the cluster was not seen, so kops keeps its record of the package that it last applied, and skips the same one now; "+
			"`%s` finds any object that differs", s.Commands.Ours("doctor"))
		return d
	}
	recorded := kube.SortedKeys(s.Delivery.Hashes) // the addons that carry the package
	if recorded = slices.DeleteFunc(recorded, func(addon string) bool { return s.Applied.Value[addon] == state.Applied{} }); len(recorded) > 0 {
		d.take(Step{Action: ForgetAddons, Names: recorded})
	}
	return d
}

// releaseFields ends a move, once the new applier has applied an object. The API server keeps a field for as long as
// any manager has it, so until the earlier applier lets go, a field that leaves the package would stay in the cluster.
func releaseFields(s *Situation) (d Decision) {
	live, unseen := s.LiveObjects()
	if unseen != nil || s.Last.Empty() || s.LastIsGuess || s.Last.External() != s.Next.External() || !moveHasEnded(s) {
		return d
	}
	step := Step{Action: ReleaseFields}
	for _, object := range live {
		external := externalApplier(object)
		if external == "" || !appliedBy(object, names.KopsManager) || kube.Find(s.Last.Objects, object) == nil || object.GetDeletionTimestamp() != nil {
			continue
		}
		earlier := external
		if s.Next.External() {
			earlier = names.KopsManager
		}
		step.Objects, step.Names = append(step.Objects, object), append(step.Names, earlier)
	}
	if len(step.Objects) > 0 {
		step.Text = fmt.Sprintf("have the field manager %s, which no longer applies the package, let go of %d objects", list(step.Names), len(step.Objects))
		d.take(step)
	}
	return d
}

// moveHasEnded reports whether kops has stopped shipping the package in force or, if it delivers that, has applied it.
func moveHasEnded(s *Situation) bool {
	if s.Last.External() {
		kopsStillRunsKarpenter := s.Last.ShipsController() && len(s.Bootstrap.Value.KopsAddon) > 0
		return len(s.Bootstrap.Value.Shipped) == 0 && !copyIsStale(s) && !kopsStillRunsKarpenter
	}
	if live, _ := s.LiveObjects(); !slices.ContainsFunc(live, func(object *kube.Object) bool { return externalApplier(object) != "" }) {
		return false // there was no move, and the CRDs need not be parsed
	}
	return s.Applied.Err == nil && s.IsDelivered(s.Last)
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

// AwaitsOthers says what others have yet to apply of the next package. It is empty if that is seen to be nothing, or if kops delivers.
func (s *Situation) AwaitsOthers() string {
	switch missing, unseen := s.NotLive(s.Next); {
	case !s.Next.External():
	case unseen != nil:
		return fmt.Sprintf("the cluster was not seen: %v", unseen)
	case len(missing) > 0:
		return "the cluster does not have this package's " + list(missing) + " yet"
	}
	return ""
}

func adviseOthers(s *Situation) (d Decision) {
	_, unseen := s.LiveObjects()
	switch {
	case s.returnsToKops():
		d.advise("Stop whatever has applied the manifests until now, in a way that deletes nothing. In Argo CD that is a deletion without cascade, and in Flux `prune: false` first.", "")
	case s.Next.External() && (s.NeedsPublish || s.AwaitsOthers() != "" && (unseen == nil || s.RunsKops)):
		d.advise("Write the package to a folder, and have your delivery tool apply the kustomization in it:", s.RenderCommand())
	}
	return d
}

// requireOthersGone refuses to delete what others would make again. That they have stopped shows only in its being gone.
func requireOthersGone(s *Situation) (d Decision) {
	live := liveToDelete(s)
	if !s.Last.External() || len(live) == 0 {
		return d
	}
	var commands []string
	rest := lists.Filter(live, func(object *kube.Object) bool { return !kube.IsPoolOrClass(object) })
	for _, objects := range [][]*kube.Object{kube.OfKind(live, kube.NodePool), kube.OfKind(live, kube.NodeClass), rest} {
		if len(objects) > 0 {
			commands = append(commands, "  "+s.kubectl(append([]string{"delete", "--cascade=foreground"}, kube.Names(objects)...)...))
		}
	}
	d.refuse("delivered-by-others", "others apply this cluster's manifests, and would make again what this deletes. Stop that in a way that deletes nothing, "+
		"delete the objects in this order, and then run this again. A NodePool takes its nodes with it, and needs the Deployment %s to drain them:\n%s",
		names.Controller, strings.Join(commands, "\n"))
	return d
}
