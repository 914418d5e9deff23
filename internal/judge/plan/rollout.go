package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// This file has what a plan does for the rollout of nodes: pauses, restarts, and the log that `rollout undo` goes back in.

func recordPauses(s *Situation) (d Decision) {
	if s.Pauses != nil && !maps.Equal(s.Pauses, s.Folder.Value.Pauses) {
		d.take(Step{Action: RecordPauses})
	}
	return d
}

func guardPauses(s *Situation) (d Decision) {
	lifted := lists.Filter(kube.SortedKeys(s.Folder.Value.Pauses), func(pool string) bool { return !drift.IsPaused(s.Next.Facts, pool) })
	if (s.NeedsPublish || s.restores()) && len(lifted) > 0 {
		d.refuse("lifts-pause", "the rollout of %s is paused, and this package was rendered without that pause; `%s` renders it again, and `%s` goes back",
			display.The("pool", lifted), s.Commands.Ours("apply"), s.Commands.Ours("rollout undo"))
	}
	return d
}

func adviseUpgrade(s *Situation) (d Decision) {
	if version := s.Next.Facts.UpgradingTo; version != "" && len(s.PendingEdits()) == 0 {
		d.advise("Roll the control plane. All pools are paused meanwhile, so that the upgrade replaces each node only once:",
			s.Commands.Kops("rolling-update cluster", "--instance-group-roles", "control-plane,apiserver", "--yes"))
		d.advise("Give the workers Kubernetes "+version+", which also ends the pause:", s.Commands.Ours("apply", "--yes"))
	}
	return d
}

// markForRestart notes on the NodeClaims themselves which are to be restarted, so that any later run can do it.
func markForRestart(p *Plan) (d Decision) {
	byClass := map[string][]string{}
	for _, pool := range cmp.Or(p.Impact, &impact.Report{}).Pools {
		for _, claim := range pool.Claims {
			if claim.RestartWith != "" {
				byClass[claim.RestartWith] = append(byClass[claim.RestartWith], claim.Name)
			}
		}
	}
	for _, hash := range kube.SortedKeys(byClass) {
		d.take(Step{Action: AnnotateClaims, Names: byClass[hash], Annotations: map[string]string{drift.RestartWithAnnotation: hash}})
	}
	return d
}

func restartMarked(s *Situation) (d Decision) {
	step := Step{Action: AnnotateClaims, Annotations: drift.Restart()}
	for _, claim := range s.Claims.Value {
		awaited := claim.Annotations[drift.RestartWithAnnotation]
		if awaited == "" || drift.IsRestarted(claim) || !s.restores() || s.kopsIsDue() {
			continue
		}
		if class, found := s.Class(claim.Spec.NodeClassRef.Name); found {
			if hash, _ := drift.Hash(kube.NodeClass, kube.SpecOf(class.Raw)); hash == awaited { // a class that cannot be hashed is not the one
				step.Names = append(step.Names, claim.Name)
			}
		}
	}
	if len(step.Names) > 0 {
		d.take(step)
	}
	return d
}

// logChange comes before kops runs, so that a change which was stopped halfway can be undone too.
func logChange(s *Situation) (d Decision) {
	if s.Change != nil && s.Reviewed != s.NextRevision {
		d.take(Step{Action: LogChange})
	}
	return d
}

// Logged returns the entry of the log for a plan that has been carried out.
func (p *Plan) Logged() store.Change {
	change := *p.Change
	if p.Consequences != nil {
		change.Consequences = p.Verdict()
	}
	images := map[string]string{}
	for name, facts := range p.Next.Facts.InstanceGroups {
		images[name] = facts.ResolvedImage.ID
	}
	change.Time, change.Revision, change.KopsVersion = p.Now.UTC().Truncate(time.Second), p.NextRevision, p.Next.KopsVersion
	change.Inputs = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, string(p.Next.Files[addons.ConfigFile]), images)))
	return change
}

// MakePause plans to store the pauses of the Options, and to put them in force for some pools. It has none of the checks of an update,
// since a pause must work whatever else is wrong. Next is the published package with nothing but those pauses changed, or nil if there is no such.
func MakePause(next *contents.Package, found *state.State, o Options, pools []string) *Plan {
	s := &Situation{State: found, Options: o, Next: cmp.Or(next, found.Published.Value)}
	p := &Plan{Situation: s}
	var err error
	if s.Delivery, err = found.DeliveryOf(s.Next); !p.require(err) || !p.add(s.readFolder()) {
		return p
	}
	live, unseen := s.LiveObjects()
	if !s.Next.External() && !p.require(unseen) {
		return p
	}
	if !s.Next.External() {
		p.take(Step{Action: Restrain, Objects: pausedBudgets(s, live, pools)}) // it is live before anything is written
	}
	p.add(recordPauses(s))
	if next == nil {
		return p
	}
	p.add(logChange(s))
	p.add(publish(s))
	p.add(stage(s))
	p.add(sweep(s))
	if !s.Next.External() {
		// The patcher gets its new patches at once, or it would fail until they are delivered.
		gaps, _ := found.Gaps(next, nil) // the cluster was seen
		p.take(Step{Action: Restore, Gaps: lists.Filter(gaps, func(gap state.Gap) bool { return gap.Wanted != nil && kube.AddonOf(gap.Wanted) == names.PatcherAddon })})
	}
	if s.Delivery.ByChannel {
		p.take(Step{Action: HandBack, Objects: p.Step(Restrain).Objects})
	}
	return p
}

// pausedBudgets returns the budgets of some live pools as the pauses of the Options want them.
func pausedBudgets(s *Situation, live []*kube.Object, pools []string) (restraints []*kube.Object) {
	for _, pool := range kube.OfKind(live, kube.NodePool) {
		budgets, name := drift.Budgets(pool), pool.GetName()
		if s.IsPaused(name) {
			budgets = drift.Resumed(budgets)
		}
		if _, paused := s.Pauses[name]; paused || s.UpgradingTo() != "" {
			budgets = drift.Paused(budgets)
		}
		if slices.Contains(pools, name) {
			restraints = append(restraints, drift.SetBudgets(kube.KindNamed(kube.NodePool).Object(name), budgets))
		}
	}
	return restraints
}

// ExposedPools names those of some pools whose live budgets kops is about to overwrite with the ones that it has shipped.
// The control plane applies an addon each minute until all its objects are healthy.
func (s *Situation) ExposedPools(pools []string) []string {
	if bootstrap := s.Bootstrap.Value; s.Applied.Value[store.AdditionalAddon].Hash != bootstrap.Hashes[store.AdditionalAddon] {
		return kube.NamesOfKind(lists.Filter(bootstrap.Shipped, func(pool *kube.Object) bool {
			budgets := kube.Items(pool.Object, "spec", "disruption", "budgets")
			return slices.Contains(pools, pool.GetName()) && budgets != nil && len(drift.Resumed(budgets)) == len(budgets)
		}), kube.NodePool)
	}
	return nil
}
