package plan

import (
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// awaitsKops marks a refusal that `kops update cluster` can cure. `apply` goes on past these.
type awaitsKops struct{ error }

func (p *planner) refuseUntilKops(format string, args ...any) {
	p.Refusals = append(p.Refusals, awaitsKops{fmt.Errorf(format, args...)})
}

// checkPackage refuses a package that was not rendered for the cluster as it is now.
func (p *planner) checkPackage() {
	spec, next, account := p.Spec.Value, p.next, p.Account.Value
	if !spec.Updated {
		p.refuseUntilKops("kops has not made %s yet; run %s first", p.Cluster, p.kopsUpdate())
	}
	p.checkPublishable()
	if next.Cluster != string(p.Cluster) {
		p.refuse("the package is for %s, not for %s", next.Cluster, p.Cluster)
	}
	if p.require(p.Account.Err) && (next.AccountID != account.ID || next.Region != account.Region) {
		p.refuse("the package is for account %s in %s, but %s is in account %s in %s", next.AccountID, next.Region, p.Cluster, account.ID, account.Region)
	}
	if spec.WantsKopsKarpenter != next.PatchesController() {
		p.refuse("the package is for %s mode, but spec.karpenter.enabled is %t in the state store; "+
			"store the spec with `kops replace`, or render from the state store", next.Mode, spec.WantsKopsKarpenter)
	}
	if isNewerMinor(spec.KopsVersion, next.KopsVersion) {
		p.refuse("the package is for kops %s, but kops %s has updated the cluster, and the two would fight; render for %[2]s", next.KopsVersion, spec.KopsVersion)
	}
	theirs, ours := p.Bootstrap.Value.StagedByOthers, next.Objects
	if len(kube.OfKind(theirs, kube.CRD)) > 0 {
		crds, err := next.CRDs()
		p.require(err)
		ours = append(crds, ours...)
	}
	if twice := kube.Filter(ours, func(o *kube.Object) bool { return kube.Find(theirs, o) != nil }); len(twice) > 0 {
		p.refuse("%s already has %s, and the two would overwrite each other; remove yours from that file, which deletes nothing in the cluster",
			p.Bootstrap.Value.AdditionalURL, strings.Join(kube.Names(twice), ", "))
	}
	p.checkMode()
	p.checkUserData()
}

func (p *planner) checkPublishable() {
	if err := checkFactsKnown(p.next.Public()); err != nil {
		p.refuseUntilKops("%w", err)
	}
	p.require(contents.VerifyChannel(p.next.Files))
	if !p.last.Empty() && p.last.Cluster != p.next.Cluster {
		p.refuse("%s holds the package of %s, not of %s; give each cluster a folder of its own", p.Folder.Value.ChannelURL, p.last.Cluster, p.next.Cluster)
	}
}

func checkFactsKnown(p *addons.Package) error {
	if len(p.AssumedFacts) == 0 {
		return nil
	}
	return fmt.Errorf("this package is for review only, since it assumes %s; "+
		"render it with --name and --state, once `kops update cluster` has made all that it uses", strings.Join(p.AssumedFacts, ", "))
}

// isNewerMinor reports whether a is of a later minor version than b.
func isNewerMinor(a, b string) bool {
	versionA, errA := release.Parse(a)
	versionB, errB := release.Parse(b)
	return errA == nil && errB == nil && !versionB.AtLeast(versionA.Line())
}

// checkMode refuses to go from standalone to extend mode: kops skips an addon that it has applied before,
// and nothing would prune our controller's objects. A move that has not reached the cluster can be called off.
func (p *planner) checkMode() {
	delivered := p.last.External() || p.Spec.Value.AppliedListsChannel() || len(kube.OfKind(p.Bootstrap.Value.Shipped, kube.Deployment)) > 0
	if !p.last.ShipsController() || !p.next.PatchesController() || p.Folder.Value.HandoverPending && !delivered {
		return
	}
	p.refuse("spec.karpenter.enabled is true, but the cluster has our standalone package, and an update cannot give the controller back to kops; "+
		"turn kops's addon off again, or keep a copy of your config, run %s, remove our package with `%s`, and then update with the config",
		p.kopsUpdate(), p.command("kops-karpenter delete"))
}

func (p *planner) checkUserData() {
	if !p.require(p.StaleNext.Err) {
		return
	}
	fix := fmt.Sprintf("the last run of kops did not finish, or left this group out: run %s first", p.kopsUpdate())
	if p.Target == Existing {
		fix = "kops has changed it since the package was rendered: render again"
	}
	for _, class := range p.StaleNext.Value {
		switch class.State {
		case nodepool.CannotBoot:
			p.refuseUntilKops("no node could boot from the EC2NodeClass %s, whose user data does not match what kops has for the group; %s", class.Class, fix)
		case nodepool.Outdated:
			p.refuseUntilKops("the user data of the EC2NodeClass %s is outdated, so its old nodes would not be replaced; %s", class.Class, fix)
		default:
			p.warn("the user data of the EC2NodeClass %s may be stale: %s", class.Class, class.Reason)
		}
	}
}

// warnAboutUserData tells of what is wrong now, or soon will be.
func (p *planner) warnAboutUserData() {
	if err := p.StalePublished.Err; err != nil {
		p.warn("it is not known whether nodes can boot from what is published: %v", err)
	}
	for _, class := range p.StalePublished.Value {
		switch class.State {
		case nodepool.CannotBoot:
			p.warn("%s: no new node can boot from the EC2NodeClass %s until the new user data reaches the cluster", class.Reason, class.Class)
		case nodepool.Outdated:
			p.warn("%s: new nodes of the EC2NodeClass %s boot, and the old ones stay until the new user data reaches the cluster", class.Reason, class.Class)
		}
	}
	if edited := p.unappliedEdits(); len(edited) > 0 && !p.RunsKops {
		p.warn("kops has not applied the edits to %s yet, and they can make the user data in this package stale; run this command again after %s", list(edited), p.kopsUpdate())
	}
}

// unappliedEdits lists the edits that kops has yet to apply, if they can make our user data stale.
func (p *planner) unappliedEdits() []string {
	switch {
	case len(kube.OfKind(p.next.Objects, kube.NodeClass)) == 0:
		return nil
	case p.Unapplied.Err != nil:
		return []string{fmt.Sprintf("any group (%v)", p.Unapplied.Err)}
	}
	return p.Unapplied.Value
}
