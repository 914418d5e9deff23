package plan

import (
	"cmp"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// This file has what a plan knows of the run of kops that goes with it.

// PendingEdits names what kops has yet to apply, as far as a command that does not run kops can tell.
func (s *Situation) PendingEdits() []string {
	if s.RunsKops || s.Spec.Err != nil {
		return nil
	}
	groups := append(kube.SortedKeys(s.PoolEdits.Value.Pending), droppedPoolsOfKops(s)...)
	return lists.Set(s.Unapplied.Value, lists.Map(groups, func(group string) string { return "InstanceGroup " + group }))
}

// droppedPoolsOfKops names the pools that the next run of kops prunes from its addon.
func droppedPoolsOfKops(s *Situation) []string {
	if !s.Next.PatchesController() || !s.Spec.Value.WantsKopsKarpenter {
		return nil
	}
	kept := s.Spec.Value.KopsPools
	if s.Coming.Err == nil {
		kept = kube.NamesOfKind(s.Coming.Value.KopsAddon, kube.NodePool)
	}
	kept = slices.Concat(kept, kube.NamesOfKind(s.Next.Objects, kube.NodePool))
	return lists.Without(kube.NamesOfKind(s.Bootstrap.Value.KopsAddon, kube.NodePool), kept)
}

// MustPrecedeKops reports whether the package must be published before kops runs. kops is then about to delete its controller's role,
// to take over pools whose settings our patches must supply, to attach a policy that we have yet to make, or to replace nodes
// that a budget which only others can apply is meant to hold.
func (p *Plan) MustPrecedeKops() bool {
	spec := p.Spec.Value
	poolsPass := slices.ContainsFunc(kube.NamesOfKind(p.Last.Objects, kube.NodePool), func(pool string) bool { return slices.Contains(p.Next.KopsPools, pool) })
	return spec.KopsRunsKarpenter && !spec.WantsKopsKarpenter || poolsPass && release.IsNewerMinor(p.Next.KopsVersion, spec.KopsVersion) ||
		len(listedPolicies(p.Situation, cloud.Create)) > 0 || p.Next.External() && len(restraintsOfKopsPools(p)) > 0
}

// PrecedesKops reports whether the package is published before kops runs. If it need not be, it still is where one run can then ship it.
func (p *Plan) PrecedesKops() bool {
	canGrant := !p.Coming.Value.MakesResources || p.Target == Terraform
	return p.MustPrecedeKops() || p.Coming.Err == nil && canGrant && !p.Refused() && len(p.Delivery.NotStaged) > 0 && !p.ClassesWouldLead()
}

// ClassesWouldLead reports whether a class that is published now could go live before kops has written the node config that it stands for.
// Nodes would then boot with the old config, and count as new. Additional objects are safe, since kops ships them in the same run.
func (s *Situation) ClassesWouldLead() bool {
	return (s.channelIsRead() || s.Next.External()) &&
		slices.ContainsFunc(kube.OfKind(s.Next.Objects, kube.NodeClass), func(class *kube.Object) bool {
			return slices.Contains(s.Coming.Value.ChangedGroups, kube.Text(class.Object, "spec", "tags", nodegroup.GroupTag))
		})
}

// channelIsRead reports whether the control plane reads our channel, as it does until it has rolled even if the spec no longer lists that.
func (s *Situation) channelIsRead() bool {
	reads, _ := s.ControlPlane.Value.Reads(s.Spec.Value.OurChannel)
	return reads || s.Spec.Value.AppliedListsChannel()
}

// doubts says, by pool, how kops may replace nodes in a way that no object shows yet. Without a rehearsal, only its spec tells.
func doubts(s *Situation, compared *diff.Report) map[string]string {
	doubts := map[string]string{}
	if s.Coming.Err == nil {
		return doubts
	}
	for _, effect := range compared.Effects {
		if slices.Contains(diff.UpToKops, effect.Code) {
			doubts[effect.Pool] = effect.Cause()
		}
	}
	kopsPools, pending := kube.NamesOfKind(s.Bootstrap.Value.KopsAddon, kube.NodePool), s.PendingEdits()
	for _, pool := range kube.OfKind(slices.Concat(s.Bootstrap.Value.KopsAddon, s.Next.Objects), kube.NodePool) {
		name := pool.GetName()
		switch group := cmp.Or(kube.ClassOf(pool), name); {
		case s.kopsHasChanges():
			doubts[name] = "kops could not be rehearsed, and may write other user data"
		case !slices.Contains(kopsPools, group): // our own class changes only with a later update, which has its own preview
		case len(s.PoolEdits.Value.Pending[group]) > 0 && !s.RunsKops:
			doubts[name] = "kops has yet to apply the edits to " + display.Series(s.PoolEdits.Value.Pending[group])
		case slices.Contains(pending, "InstanceGroup "+group), slices.Contains(pending, "Cluster "+string(s.Cluster)):
			doubts[name] = "kops has yet to apply the edits to " + list(pending)
		}
	}
	return doubts
}
