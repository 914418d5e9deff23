package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
)

// grant reports whether AWS has all that the package needs once this step is done.
func (p *planner) grant() bool {
	if !p.requireResources() {
		return false
	}
	changes := p.Resources.Value.Changes
	if p.Target != Direct {
		changes = withoutTagRemovals(changes)
	}
	for _, change := range changes {
		p.changes = append(p.changes, change.String())
	}
	p.findHold()
	p.guardLostConfig()

	p.lacksGrants = slices.ContainsFunc(changes, func(change cloud.Change) bool { return !change.Deferred })
	switch {
	case !p.lacksGrants:
	case p.Target == Direct:
		p.add(Step{Action: Grant})
	case p.Target == Terraform:
		p.add(Step{Action: WriteModule})
		if p.hold != "" {
			p.warn("Terraform takes away as it grants, and %s. The direct target would wait", p.hold)
		}
		return false
	default:
		p.refuse("AWS lacks what this package needs, and the controller would fail without it; " +
			"apply the package's Terraform module first, or use `kops-karpenter update`")
	}
	return true
}

// withoutTagRemovals drops the removal of tags, since a Terraform provider adds its own.
func withoutTagRemovals(changes []cloud.Change) []cloud.Change {
	var kept []cloud.Change
	for _, change := range changes {
		fields := slices.DeleteFunc(slices.Clone(change.Fields), func(f cloud.Field) bool { return strings.HasPrefix(f.Name, "tag ") && f.New == "" })
		if len(fields) > 0 || len(change.Fields) == 0 {
			change.Fields = fields
			kept = append(kept, change)
		}
	}
	return kept
}

func (p *planner) recordRetirement() {
	if !p.retirement.Empty() || !p.Folder.Value.Retirement.Empty() {
		p.add(Step{Action: RecordRetirement, Retirement: p.retirement})
	}
}

func (p *planner) publish() {
	if !p.differs {
		return
	}
	if p.leavesExtendMode() {
		p.add(Step{Action: BeginHandover})
	}
	p.add(Step{Action: Publish, Text: "Publish at " + p.Folder.Value.ChannelURL})
}

func (p *planner) stage() {
	bootstrap, want := p.Bootstrap.Value, p.delivery.Additional
	text := fmt.Sprintf("write our %d objects to %s, since spec.addons does not list the channel", len(want), bootstrap.AdditionalURL)
	if p.delivery.ByChannel {
		text = fmt.Sprintf("remove our %d objects from %s, since spec.addons lists the channel; they stay in the cluster", len(bootstrap.Staged), bootstrap.AdditionalURL)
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
	if p.differs || p.Folder.Value.HasUnusedFiles {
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
	// Neither is in the cluster as kops has recorded it, so kops must apply them if they come again.
	p.add(Step{Action: ForgetAddons, HeldBy: hold, Names: []string{store.KarpenterAddon, names.PatcherAddon.Name()}})
	p.add(Step{Action: EndHandover, HeldBy: hold})
}
