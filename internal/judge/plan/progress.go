package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Progress is how far a cluster is from the package that is published.
type Progress struct {
	// Pending is what must happen before the cluster has it, and HeldBack what an update would not remove yet.
	Pending, HeldBack []string
	// Unknown has the reasons for which there may be more of either.
	Unknown []error
}

// ProgressOf judges as `update --wait` does, and also counts what was changed after it was applied.
func ProgressOf(s *state.State, now time.Time) Progress {
	if s.Published.Value == nil {
		if s.Published.Err != nil {
			return Progress{Unknown: []error{s.Published.Err}}
		}
		return Progress{}
	}
	p := newPlanner(s.Published.Value, s, Options{Target: Existing, Now: now})
	if !p.readStore() {
		return Progress{Unknown: p.Refusals}
	}
	var progress Progress
	if p.requireResources() {
		if p.lacksGrants() {
			progress.Pending = append(progress.Pending, fmt.Sprintf("AWS lacks something that the package needs; `%s` shows what", p.command("kops-karpenter update")))
		}
		if p.findHold(); p.hold != "" {
			progress.HeldBack = append(progress.HeldBack, "removing from AWS what is no longer needed: "+p.hold)
		} else if p.revokes() {
			progress.HeldBack = append(progress.HeldBack, fmt.Sprintf("removing from AWS what is no longer needed: it waits only for the next `%s`", p.command("kops-karpenter update")))
		}
	}
	p.finishHandover()
	if step := p.Step(RemovePatches); step != nil {
		progress.HeldBack = append(progress.HeldBack, "removing the patches of extend mode: "+cmp.Or(step.HeldBy, "it waits only for the next update"))
	}
	progress.Pending = append(progress.Pending, p.pendingInCluster()...)
	progress.Unknown = p.Refusals
	return progress
}

// pendingInCluster returns what the first unfinished stage of the delivery waits for. What it cannot see becomes a refusal.
func (p *planner) pendingInCluster() []string {
	live, unseen := p.LiveObjects()
	seen := p.require(cmp.Or(unseen, p.Applied.Err))
	if !p.Folder.Value.Serving {
		return []string{"the package is withdrawn, by a `delete` that has not finished"}
	}
	if err := p.awaitsUser(); err != nil {
		return []string{err.Error()}
	}
	if !seen {
		return nil
	}
	if awaited, _ := addonsAwaited(p.State, p.next, p.delivery); awaited != "" {
		return []string{"waiting for " + awaited}
	}
	var pending []string
	if changed := append(p.Differing(p.next), p.MissingPools()...); len(changed) > 0 {
		pending = append(pending, fmt.Sprintf("the cluster lacks %s, or has it changed; `%s` says more", list(kube.Names(changed)), p.command("kops-karpenter doctor")))
	}
	conflicts := diff.PatchConflicts(p.next, live)
	for _, conflict := range conflicts {
		pending = append(pending, fmt.Sprintf("the patch of %s is blocked, since %s", conflict.Object, conflict))
	}
	if awaited, _ := rolloutAwaited(p.State, p.next); awaited != "" && len(conflicts) == 0 {
		pending = append(pending, "waiting for "+awaited)
	}
	return pending
}
