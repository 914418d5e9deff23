package plan

import (
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// requireResources refuses to plan without the changes in AWS.
func requireResources(s *Situation) (d Decision) {
	spec := s.Spec.Value
	if conflict, ok := errors.AsType[*cloud.ConflictError](s.Resources.Err); ok && spec.WantsKopsKarpenter && !spec.KopsRunsKarpenter {
		d.refuseUntilKops("kops-role-missing", "%v", conflict) // kops has yet to make its role
		return d
	}
	for _, warning := range s.Resources.Value.Warnings {
		d.warn("aws-name-taken", "%s", warning)
	}
	d.require(s.Resources.Err)
	return d
}

func grant(s *Situation) (d Decision) {
	switch {
	case !s.lacksGrants():
	case s.Target == Direct:
		d.take(Step{Action: Grant})
	case s.Target == Terraform:
		d.add(writeModule(s, s.revokes()))
	default:
		d.refuse("aws-lacks-grants", "AWS lacks what this package needs, and the controller would fail without it; "+
			"apply the package's Terraform module first, or pass its config to `%s`", s.Commands.Ours("apply"))
	}
	return d
}

// writeModule leaves AWS to Terraform, which takes away as it grants. So until it is safe to revoke, the module keeps what AWS has.
func writeModule(s *Situation, keep bool) (d Decision) {
	step, err := Step{Action: WriteModule, Package: s.Next.Public()}, error(nil)
	if keep {
		step.Package, err = terraform.WithModule(step.Package, s.Resources.Value.Granted)
	}
	if d.require(err) {
		d.take(step)
	}
	return d
}

func recordRetirement(s *Situation, held hold) (d Decision) {
	if !held.retirement.Empty() || !s.Folder.Value.Retirement.Empty() {
		d.take(Step{Action: RecordRetirement, Retirement: held.retirement})
	}
	return d
}

func publish(s *Situation) (d Decision) {
	if !s.NeedsPublish {
		if s.Folder.Value.HistoryLags {
			d.take(Step{Action: CompleteHistory})
		}
		return d
	}
	if s.leavesExtendMode() {
		d.take(Step{Action: BeginHandover})
	}
	d.take(Step{Action: Publish, Text: "Publish at " + s.Folder.Value.ChannelURL})
	return d
}

func stage(s *Situation) (d Decision) {
	bootstrap, want := s.Bootstrap.Value, s.Delivery.Additional
	text := fmt.Sprintf("write our %d objects to %s, from where `kops update cluster` takes them to the cluster", len(want), bootstrap.AdditionalURL)
	if s.Delivery.ByChannel {
		text = fmt.Sprintf("remove our %d objects from %s, since spec.addons lists the channel; they stay in the cluster", len(bootstrap.Staged), bootstrap.AdditionalURL)
	}
	if s.Delivery.External {
		text = fmt.Sprintf("remove our %d objects from %s, since others apply them; they stay in the cluster", len(bootstrap.Staged), bootstrap.AdditionalURL)
	}
	if len(s.Delivery.NotStaged) > 0 {
		d.take(Step{Action: Stage, Text: text, Objects: want})
	}
	return d
}

func revoke(s *Situation, held hold) (d Decision) {
	switch {
	case s.Target == Terraform && s.lacksGrants(): // grant has written the module
	case s.Target == Terraform:
		d.add(writeModule(s, held.reason != ""))
	case !s.revokes():
	case s.Target == Direct:
		d.take(Step{Action: Revoke, HeldBy: held.reason})
		d.take(Step{Action: EndRetirement, HeldBy: held.reason})
	}
	return d
}

func sweep(s *Situation) (d Decision) {
	if s.NeedsPublish || s.Folder.Value.HasUnusedFiles {
		d.take(Step{Action: Sweep})
	}
	return d
}

// recordAppliedSpec keeps the earlier record of a group for as long as kops has an edit to apply to it.
func recordAppliedSpec(s *Situation) (d Decision) {
	edits := s.PoolEdits.Value
	record := maps.Clone(edits.Present)
	for _, group := range kube.SortedKeys(edits.Pending) {
		if !s.RunsKops {
			record[group] = edits.Recorded[group]
		}
	}
	certain := !s.kopsIsDue() && (s.RunsKops || s.Unapplied.Err == nil && len(s.Unapplied.Value) == 0)
	if s.PoolEdits.Err == nil && certain && !equality.Semantic.DeepEqual(record, edits.Recorded) {
		d.take(Step{Action: RecordAppliedSpec, AppliedSpec: record})
	}
	return d
}

// finishHandover ends a move from extend to standalone mode. The patches are removed only once
// our own objects hold the same fields, so that no setting is ever missing.
func finishHandover(s *Situation) (d Decision) {
	if !s.Next.ShipsController() || !s.leavesExtendMode() && !s.Folder.Value.HandoverPending {
		return d
	}
	live, unseen := s.LiveObjects()
	ours, bootstrap := lists.Filter(live, kube.IsOurs), s.Bootstrap.Value
	missing := lists.Filter(kube.OfKind(s.Next.Objects, kube.Deployment, kube.NodePool, kube.NodeClass),
		func(object *kube.Object) bool { return kube.Find(ours, object) == nil })
	var hold string
	switch {
	case s.leavesExtendMode():
		hold = "the cluster does not run the standalone package yet"
	case len(kube.OfAddon(bootstrap.Shipped, names.PatcherAddon))+len(bootstrap.KopsAddon) > 0:
		hold = "the last `kops update cluster` was in extend mode"
	case unseen != nil:
		hold = fmt.Sprintf("this needs the cluster's API: %v", unseen)
	case len(missing) > 0:
		hold = "the control plane has not applied our " + kube.Name(missing[0]) + " yet"
	}
	d.take(Step{Action: DeleteObjects, HeldBy: hold, Objects: kube.OfAddon(ours, names.PatcherAddon)})
	d.take(Step{Action: RemovePatches, HeldBy: hold, Text: "remove the patcher of extend mode, and its patches"})
	// kops skips an addon whose hash it has recorded. Without the record, it applies these again if they return.
	d.take(Step{Action: ForgetAddons, HeldBy: hold, Names: []string{store.KarpenterAddon, names.PatcherAddon.Name()}})
	d.take(Step{Action: EndHandover, HeldBy: hold})
	return d
}
