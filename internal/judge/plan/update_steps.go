package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// requireResources takes the changes in AWS from the State, and refuses to plan without them.
func (p *planner) requireResources() bool {
	spec := p.Spec.Value
	if conflict, ok := errors.AsType[*cloud.ConflictError](p.Resources.Err); ok && spec.WantsKopsKarpenter && !spec.KopsRunsKarpenter {
		p.refuseUntilKops("%w", conflict) // kops has yet to make its role
		return false
	}
	p.Warnings = append(p.Warnings, p.Resources.Value.Warnings...)
	if p.changes = p.Resources.Value.Changes; p.Target != Direct {
		p.changes = cloud.WithoutTagRemovals(p.changes) // a Terraform provider adds tags of its own
	}
	return p.require(p.Resources.Err)
}

// lacksGrants reports whether AWS lacks something that the next package needs.
func (p *Plan) lacksGrants() bool {
	return slices.ContainsFunc(p.changes, func(change cloud.Change) bool { return !change.Deferred })
}

// awaitsTerraform reports whether the plan ends at the module, since only Terraform may make what AWS lacks.
func (p *Plan) awaitsTerraform() bool { return p.Target == Terraform && p.lacksGrants() }

func (p *planner) grant() {
	switch {
	case !p.lacksGrants():
	case p.Target == Direct:
		p.add(Step{Action: Grant})
	case p.Target == Terraform:
		p.add(Step{Action: WriteModule})
		if p.hold != "" {
			p.warn("Terraform takes away as it grants, and %s. The direct target would wait", p.hold)
		}
	default:
		p.refuse("AWS lacks what this package needs, and the controller would fail without it; " +
			"apply the package's Terraform module first, or use `kops-karpenter update`")
	}
}

func (p *planner) recordRetirement() {
	if !p.retirement.Empty() || !p.Folder.Value.Retirement.Empty() {
		p.add(Step{Action: RecordRetirement, Retirement: p.retirement})
	}
}

func (p *planner) publish() {
	if !p.needsPublish {
		if p.Folder.Value.HistoryLags {
			p.add(Step{Action: CompleteHistory})
		}
		return
	}
	if p.leavesExtendMode() {
		p.add(Step{Action: BeginHandover})
	}
	p.add(Step{Action: Publish, Text: "Publish at " + p.Folder.Value.ChannelURL})
}

func (p *planner) stage() {
	bootstrap, want := p.Bootstrap.Value, p.delivery.Additional
	text := fmt.Sprintf("write our %d objects to %s, from where `kops update cluster` takes them to the cluster", len(want), bootstrap.AdditionalURL)
	if p.delivery.ByChannel {
		text = fmt.Sprintf("remove our %d objects from %s, since spec.addons lists the channel; they stay in the cluster", len(bootstrap.Staged), bootstrap.AdditionalURL)
	}
	if p.delivery.External {
		text = fmt.Sprintf("remove our %d objects from %s, since others apply them; they stay in the cluster", len(bootstrap.Staged), bootstrap.AdditionalURL)
	}
	if len(p.delivery.NotStaged) > 0 {
		p.add(Step{Action: Stage, Text: text, Objects: want})
	}
}

func (p *planner) revokes() bool { return len(p.changes) > 0 && p.Resources.Value.Revokes }

func (p *planner) revoke() {
	switch {
	case p.Target == Terraform:
		p.add(Step{Action: WriteModule, HeldBy: p.hold})
	case !p.revokes():
	case p.Target == Direct:
		p.add(Step{Action: Revoke, HeldBy: p.hold})
		p.add(Step{Action: EndRetirement, HeldBy: p.hold})
	}
}

func (p *planner) sweep() {
	if p.needsPublish || p.Folder.Value.HasUnusedFiles {
		p.add(Step{Action: Sweep})
	}
}

func (p *planner) leavesExtendMode() bool {
	return p.next.ShipsController() && p.last.PatchesController()
}

// finishHandover ends a move from extend to standalone mode. The patches are removed only once
// our own objects hold the same fields, so that no setting is ever missing.
func (p *planner) finishHandover() {
	if !p.next.ShipsController() || !p.leavesExtendMode() && !p.Folder.Value.HandoverPending {
		return
	}
	live, unseen := p.LiveObjects()
	ours, bootstrap := kube.Filter(live, kube.IsOurs), p.Bootstrap.Value
	missing := kube.Filter(kube.OfKind(p.next.Objects, kube.Deployment, kube.NodePool, kube.NodeClass),
		func(object *kube.Object) bool { return kube.Find(ours, object) == nil })
	var hold string
	switch {
	case p.leavesExtendMode():
		hold = "the cluster does not run the standalone package yet"
	case len(kube.OfAddon(bootstrap.Shipped, names.PatcherAddon))+len(bootstrap.KopsAddon) > 0:
		hold = "the last `kops update cluster` was in extend mode"
	case unseen != nil:
		hold = fmt.Sprintf("this needs the cluster's API: %v", unseen)
	case len(missing) > 0:
		hold = "the control plane has not applied our " + kube.Name(missing[0]) + " yet"
	}
	p.add(Step{Action: DeleteObjects, HeldBy: hold, Objects: kube.OfAddon(ours, names.PatcherAddon)})
	p.add(Step{Action: RemovePatches, HeldBy: hold, Text: "remove the patcher of extend mode, and its patches"})
	// kops skips an addon whose hash it has recorded. Without the record, it applies these again if they return.
	p.add(Step{Action: ForgetAddons, HeldBy: hold, Names: []string{store.KarpenterAddon, names.PatcherAddon.Name()}})
	p.add(Step{Action: EndHandover, HeldBy: hold})
}

// patchNow does the patcher's work, so that nobody waits for its next run.
// It needs the patcher to have the same patches, or that would undo them.
func (p *planner) patchNow() {
	live, unseen := p.LiveObjects()
	if !p.PatchNow || cmp.Or(unseen, p.Applied.Err) != nil || p.needsPublish || len(p.delivery.NotApplied(p.Applied.Value)) > 0 || p.awaitsOthers() != "" {
		return
	}
	if pending := p.next.PendingPatches(live); len(pending) > 0 {
		p.add(Step{Action: ApplyPatches, Objects: pending, Text: "patch " + list(kube.Names(pending))})
	}
}
