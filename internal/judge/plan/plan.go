// Package plan decides what update, publish, delete and apply do. It has no side effect: package change carries a Plan out.
//
// This file has the order of the stages. Each stage is a function that reads a Situation and returns a Decision.
// Each run makes a new Plan from what it finds, so a run that is stopped anywhere is finished by the next.
package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Plan is what a command will do. If it has a refusal, none of it is done.
type Plan struct {
	*Situation
	Decision

	// Consequences compares the packages, and the next one with the cluster. It is nil if nothing is published.
	Consequences *diff.Report
	// Impact is what happens to the live nodes and pods. It is nil if the cluster was not seen.
	// Where it knows the nodes, Consequences says nothing about them.
	Impact *impact.Report
	// HandEdits are the changes in the cluster that the plan undoes.
	HandEdits []string
	// Hold is the reason for which nothing may be revoked yet, if there is one.
	Hold string
	// Leftovers are the objects that have left the package, and that nothing prunes.
	Leftovers []string
}

// Make plans the way from what a cluster has to what a package wants. `delete` wants the empty package.
func Make(next *contents.Package, found *state.State, o Options) *Plan {
	p := new(Plan)
	switch p.Situation, p.Decision = situationOf(next, found, o); {
	case p.Refused():
	case next.Empty():
		p.delete(p.Situation)
	default:
		p.update(p.Situation)
	}
	return p
}

// update grants before it publishes, and revokes last. So whichever controller runs, it has what it needs.
func (p *Plan) update(s *Situation) {
	p.add(checkPackage(s))       // it was rendered for this cluster as it is now, and nodes can boot from it
	p.add(guardTarget(s))        // what Terraform manages is left to Terraform
	p.add(requireAnswer(s))      // a kubeconfig that leads nowhere is not taken for none
	p.add(guardPools(s))         // no pool goes without --allow-pool-deletion
	p.add(guardReturnToKops(s))  // nor one that others have applied
	p.add(guardClassesOfKops(s)) // each pool of ours has its class
	p.add(guardPatches(s))       // no patch is left behind
	p.add(guardController(s))    // the cluster gets no second Karpenter
	p.add(checkUsersRole(s))     // a role of the user's exists, and allows what the controller needs
	p.add(guardPauses(s))        // a package that was rendered earlier lifts no pause
	p.add(guardLeftOut(s))       // a setting is not turned off by being left out of the config
	p.add(checkPrerequisites(s)) // what a new or changed pool or ServiceMonitor needs exists
	p.foresee(consequences(s))   // what happens to nodes and pods; no takeover replaces any without --adopt
	p.add(guardConsequences(p))  // no pod is stranded without --allow-stranded-pods, and --fail-on
	p.add(guardID(p))            // it is the plan that --plan names
	p.add(warnAboutUserData(s))  // nodes that cannot boot now, or will not after the next run of kops
	p.add(warnAboutConflicts(s)) // fields that another manager keeps from the patcher

	if !p.add(requireResources(s)) { // how AWS differs from the package
		return
	}
	p.add(guardLostConfig(s)) // a folder that is gone does not pass for a new cluster's
	held := findHold(s)       // what the old package needed, and whether the cluster may still use it
	p.Hold = held.reason

	p.add(logChange(s))      // for `rollout history` and `rollout undo`
	p.add(recordPauses(s))   // for `apply --pause`
	p.add(markForRestart(p)) // the nodes that a new hash version would let stay
	p.add(restrain(p))       // tighter budgets and limits are live before any node drifts
	p.add(recordTarget(s))   // for later runs
	p.add(grant(s))          // create and widen in AWS
	if s.AwaitsTerraform() {
		p.add(adviseTerraform(s))
		if !s.RunsKops {
			p.advise("Run this command again. It publishes nothing until AWS has what the controller needs.", "")
		}
		return
	}
	p.add(recordRetirement(s, held)) // note those needs, before the old package is replaced
	p.add(forgetKopsDelivery(s))     // when kops takes over from others, so that it applies all of the package
	p.add(publish(s))                // write a revision, and switch the channel to it
	p.add(stage(s))                  // write the additional objects, unless the channel delivers
	p.add(recordAppliedSpec(s))      // so that a later `update` sees the edits that kops has yet to apply
	p.add(converge(s))               // restore and delete live objects, so that the cluster matches
	p.add(restartMarked(s))          // once their class has changed
	p.add(revoke(s, held))           // narrow and delete in AWS, unless that is held back
	p.add(finishHandover(s))         // after a move to standalone mode, remove the patcher and its patches
	p.add(releaseFields(s))          // after a move between kops and others, have the earlier one let go of our objects
	p.add(sweep(s))                  // remove old revisions

	p.Leftovers = leftovers(s)
	p.add(adviseNextSteps(p, held))
}

// delete removes each thing before what it depends on. The package goes last, since it tells a second run what is left.
func (p *Plan) delete(s *Situation) {
	if !p.add(requireCluster(s)) { // unless --cloudonly does without it
		return
	}
	if !p.add(requireOthersGone(s)) { // what others deliver is not ours to delete
		return
	}
	p.add(guardTarget(s))     // what Terraform manages is left to Terraform
	p.add(stopDelivery(s))    // so that the control plane does not make again what is deleted
	p.add(removeNodes(s))     // while Karpenter still runs to drain them
	p.add(removeObjects(s))   // the controller, or the patcher and its patches
	p.add(removeResources(s)) // in AWS, once no controller uses them
	p.add(removePackage(s))
	p.add(forgetTarget(s))
}

// MakeCopy plans to publish a package in a folder that no known cluster reads.
func MakeCopy(next *contents.Package, found *state.State, o Options) *Plan {
	s := &Situation{State: found, Options: o, Next: next}
	p := &Plan{Situation: s}
	if p.add(s.readFolder()) {
		p.add(checkPublishable(s))
		p.add(guardPools(s))
		p.add(guardPatches(s))
		p.foresee(comparePackages(s))
		p.add(publish(s))
		p.add(sweep(s))
	}
	return p
}

// MakeCleanup plans to remove what `kops delete cluster` has left in AWS, above all managed policies.
func MakeCleanup(found *state.State, o Options) *Plan {
	s := &Situation{State: found, Options: o, Next: &contents.Package{}, AWSChanges: found.Resources.Value.Changes}
	p := &Plan{Situation: s}
	if p.add(requireClusterGone(s)) {
		p.add(removeResources(s))
	}
	return p
}

func (p *Plan) foresee(f forecast) {
	p.Consequences, p.Impact, p.HandEdits = f.report, f.impact, f.handEdits
	p.add(f.Decision)
}

// Changes reports whether there is anything to change, now or in a later run. Bookkeeping does not count.
func (p *Plan) Changes() bool {
	return len(p.AWSChanges) > 0 && !p.Next.Empty() || len(p.ShownSteps()) > 0 || p.kopsHasChanges() ||
		len(p.Spec.Value.Unstored) > 0 || p.restores() && len(p.Gaps) > 0
}

// Settled reports whether the cluster, as far as it was seen, is as the spec and the config say, with nothing left for us or for kops to do.
func (p *Plan) Settled() bool { return !p.Changes() && len(p.Gaps) == 0 && len(p.PendingEdits()) == 0 }

// Digest identifies the change that a plan makes. It leaves out the nodes and pods, which come and go between a review and its apply.
func (p *Plan) Digest() string {
	var kops []string
	if p.kopsIsDue() {
		kops = p.Kops.Changes
	}
	data, _ := json.Marshal([]any{ // these are all strings
		p.Cluster, p.Folder.Value.Revision, p.NextRevision, p.Spec.Value.Digest, p.Coming.Value.Digest, kops, fmt.Sprint(p.AWSChanges), p.HandEdits, kube.Names(leftOver(p.Situation)),
	})
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

func guardID(p *Plan) (d Decision) {
	if p.ID != "" && p.Consequences != nil && p.ID != p.Digest() {
		d.refuse("other-plan", "the plan is now %s, and not %s: the spec, the config, AWS or the cluster has changed since that one was made; review this one", p.Digest(), p.ID)
	}
	return d
}
