package plan

import (
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// checkPackage refuses a package that was not rendered for the cluster as it is now.
func checkPackage(s *Situation) (d Decision) {
	spec, next, account := s.Spec.Value, s.Next, s.Account.Value
	if !spec.Updated {
		d.refuseUntilKops("cluster-not-made", "kops has not made %s yet; run %s first", s.Cluster, s.kopsUpdate())
	}
	d.add(checkPublishable(s))
	if next.Cluster != string(s.Cluster) {
		d.refuse("other-cluster", "the package is for %s, not for %s", next.Cluster, s.Cluster)
	}
	if d.require(s.Account.Err) && (next.AccountID != account.ID || next.Region != account.Region) {
		d.refuse("other-account", "the package is for account %s in %s, but %s is in account %s in %s", next.AccountID, next.Region, s.Cluster, account.ID, account.Region)
	}
	if spec.WantsKopsKarpenter != next.PatchesController() {
		d.refuse("other-mode", "the package is for %s mode, but spec.karpenter.enabled is %t in the state store; "+
			"store the spec with `kops replace`, or render from the state store", next.Mode, spec.WantsKopsKarpenter)
	}
	if release.IsNewerMinor(spec.KopsVersion, next.KopsVersion) {
		d.refuse("older-kops", "the package is for kops %s, but kops %s has updated the cluster, and the two would fight; render for %[2]s", next.KopsVersion, spec.KopsVersion)
	}
	theirs, ours := s.Bootstrap.Value.StagedByOthers, next.Objects
	if len(kube.OfKind(theirs, kube.CRD)) > 0 {
		crds, err := next.CRDs()
		d.require(err)
		ours = append(crds, ours...)
	}
	if twice := lists.Filter(ours, func(o *kube.Object) bool { return kube.Find(theirs, o) != nil }); len(twice) > 0 {
		d.refuse("shipped-twice", "%s already has %s, and the two would overwrite each other; remove yours from that file, which deletes nothing in the cluster",
			s.Bootstrap.Value.AdditionalURL, strings.Join(kube.Names(twice), ", "))
	}
	if folder := s.Folder.Value; s.RenderedFrom != "" && s.NeedsPublish && folder.Serving && s.RenderedFrom != folder.Revision {
		d.refuse("rendered-before", "revision %s was published after this package was rendered, and this would undo it; render the package again", folder.Revision)
	}
	d.add(checkMode(s))
	d.add(checkUserData(s))
	return d
}

func checkPublishable(s *Situation) (d Decision) {
	if err := CheckFactsKnown(s.Next.Public()); err != nil {
		d.refuseUntilKops("facts-assumed", "%v", err)
	}
	d.require(contents.VerifyChannel(s.Next.Files))
	if !s.Last.Empty() && s.Last.Cluster != s.Next.Cluster {
		d.refuse("other-cluster", "%s holds the package of %s, not of %s; give each cluster a folder of its own", s.Folder.Value.ChannelURL, s.Last.Cluster, s.Next.Cluster)
	}
	return d
}

// CheckFactsKnown refuses a package that is for review only.
func CheckFactsKnown(p *addons.Package) error {
	if len(p.AssumedFacts) == 0 {
		return nil
	}
	return fmt.Errorf("this package is for review only, since it assumes %s; "+
		"render it with --name and --state, once `kops update cluster` has made all that it uses", strings.Join(p.AssumedFacts, ", "))
}

// checkMode refuses to go from standalone to extend mode: kops skips an addon that it has applied before,
// and nothing would prune our controller's objects. A move that has not reached the cluster can be called off.
func checkMode(s *Situation) (d Decision) {
	delivered := s.Last.External() || s.Spec.Value.AppliedListsChannel() || len(kube.OfKind(s.Bootstrap.Value.Shipped, kube.Deployment)) > 0
	if !s.Last.ShipsController() || !s.Next.PatchesController() || s.Folder.Value.HandoverPending && !delivered {
		return d
	}
	d.refuse("back-to-kops", "spec.karpenter.enabled is true, but the cluster has our standalone package, and an update cannot give the controller back to kops; "+
		"turn kops's addon off again, or keep a copy of your config, run %s, remove our package with `%s`, and then update with the config",
		s.kopsUpdate(), s.Commands.Ours("delete"))
	return d
}

func checkUserData(s *Situation) (d Decision) {
	if !d.require(s.StaleNext.Err) {
		return d
	}
	fix := fmt.Sprintf("the last run of kops did not finish, or left this group out: run %s first", s.kopsUpdate())
	if s.Target == Existing {
		fix = "kops has changed it since the package was rendered: render again"
	}
	for _, class := range s.StaleNext.Value {
		switch class.State {
		case userdata.CannotBoot:
			d.refuseUntilKops("user-data-cannot-boot", "no node could boot from the EC2NodeClass %s, whose user data does not match what kops has for the group; %s", class.Class, fix)
		case userdata.Outdated:
			d.refuseUntilKops("user-data-outdated", "the user data of the EC2NodeClass %s is outdated, so its old nodes would not be replaced; %s", class.Class, fix)
		default:
			d.warn("user-data-unverified", "the user data of the EC2NodeClass %s may be stale: %s", class.Class, class.Reason)
		}
	}
	return d
}

// warnAboutUserData tells of what is wrong now, or soon will be.
func warnAboutUserData(s *Situation) (d Decision) {
	if err := s.StalePublished.Err; err != nil {
		d.warn("user-data-unverified", "it is not known whether nodes can boot from what is published: %v", err)
	}
	for _, class := range s.StalePublished.Value {
		switch class.State {
		case userdata.CannotBoot:
			d.warn("user-data-cannot-boot", "%s: no new node can boot from the EC2NodeClass %s until the new user data reaches the cluster", class.Reason, class.Class)
		case userdata.Outdated:
			d.warn("user-data-outdated", "%s: new nodes of the EC2NodeClass %s boot, and the old ones stay until the new user data reaches the cluster", class.Reason, class.Class)
		}
	}
	if edited := unappliedEdits(s); len(edited) > 0 && !s.RunsKops {
		d.warn("edits-unapplied", "kops has not applied the edits to %s yet, and they can make the user data in this package stale; run this command again after %s", list(edited), s.kopsUpdate())
	}
	return d
}

// unappliedEdits lists the edits that kops has yet to apply, if they can make our user data stale.
func unappliedEdits(s *Situation) []string {
	switch {
	case len(kube.OfKind(s.Next.Objects, kube.NodeClass)) == 0, s.kopsIsDue():
		return nil
	case s.Unapplied.Err != nil:
		return []string{fmt.Sprintf("any group (%v)", s.Unapplied.Err)}
	}
	return s.Unapplied.Value
}

// warnAboutConflicts names each field that another manager keeps from the patcher.
func warnAboutConflicts(s *Situation) (d Decision) {
	live, _ := s.LiveObjects() // the stage of the consequences says so if the cluster was not seen
	for _, conflict := range diff.PatchConflicts(s.Next, live) {
		fix := "`" + s.Commands.Restore() + "` takes the field back"
		switch {
		case conflict.WithKops():
			fix = "kops applies that field, so take it out of your config, unless kops is about to stop setting it"
		case s.restores():
			continue
		case s.Next.External() && conflict.TakeBack(s.kubectl) != "":
			fix = "once the cluster has this package, take the field back with `" + conflict.TakeBack(s.kubectl) + "`"
		}
		d.warn("patch-conflict", "the patcher can change nothing in %s, since %s; %s", conflict.Object, conflict, fix)
	}
	return d
}
