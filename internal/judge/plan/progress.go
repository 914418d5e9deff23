package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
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
func ProgressOf(found *state.State, now time.Time) Progress {
	if found.Published.Value == nil {
		if found.Published.Err != nil {
			return Progress{Unknown: []error{found.Published.Err}}
		}
		return Progress{}
	}
	s, d := situationOf(found.Published.Value, found, Options{Target: Existing, Now: now})
	if d.Refused() {
		return Progress{Unknown: []error{d.Err()}}
	}
	progress := Progress{Unknown: []error{s.Resources.Err}}
	if s.Resources.Err == nil {
		if s.lacksGrants() {
			progress.Pending = append(progress.Pending, fmt.Sprintf("AWS lacks something that the package needs; `%s` shows what", s.Commands.Ours("apply")))
		}
		if held := findHold(s); held.reason != "" {
			progress.HeldBack = append(progress.HeldBack, "removing from AWS what is no longer needed: "+held.reason)
		} else if s.revokes() {
			progress.HeldBack = append(progress.HeldBack, fmt.Sprintf("removing from AWS what is no longer needed: it waits only for the next `%s`", s.Commands.Ours("apply")))
		}
	}
	handover := finishHandover(s)
	if step := handover.Step(RemovePatches); step != nil {
		progress.HeldBack = append(progress.HeldBack, "removing the patches of extend mode: "+cmp.Or(step.HeldBy, "it waits only for the next update"))
	}
	_, unseen := s.LiveObjects()
	unseen = cmp.Or(unseen, s.Applied.Err, s.OfKopsAddon.Err)
	progress.Pending = append(progress.Pending, pendingInCluster(s, unseen == nil)...)
	progress.Unknown = slices.DeleteFunc(append(progress.Unknown, unseen), func(err error) bool { return err == nil })
	return progress
}

// pendingInCluster returns what the first unfinished stage of the delivery waits for.
func pendingInCluster(s *Situation, seen bool) []string {
	if !s.Folder.Value.Serving {
		return []string{"the package is withdrawn, by a `delete` that has not finished"}
	}
	if err := s.awaitsUser(); err != nil {
		return []string{err.Error()}
	}
	if !seen {
		return nil
	}
	var pending []string
	switch awaited, err := Awaited(s.State, s.Next, s.Delivery); {
	case problem.Has(err, Differs):
		pending = append(pending, fmt.Sprintf("%v; `%s` says more", err, s.Commands.Ours("doctor")))
	case awaited != "":
		return []string{"waiting for " + awaited}
	}
	if later := s.Delivery.ShipsLater; len(later) > 0 {
		pending = append(pending, fmt.Sprintf("kops still ships an earlier version of %s, which the control plane would bring back if it applied that again; `%s` ships this one",
			list(later), s.Commands.Ours("apply", "--yes")))
	}
	for _, class := range s.StaleLive.Value {
		if class.State != userdata.Unverified {
			pending = append(pending, fmt.Sprintf("the user data of the EC2NodeClass %s is stale until you run `%s`", class.Class, s.Commands.Ours("apply", "--yes")))
		}
	}
	// kops 1.36 drops from its addon the pools that a partial update leaves out.
	if unmade := lists.Filter(s.MissingPools(), func(pool *kube.Object) bool {
		return kube.Find(s.Bootstrap.Value.KopsAddon, pool) == nil && !kube.IsOurs(pool)
	}); len(unmade) > 0 {
		pending = append(pending, fmt.Sprintf("the cluster lacks %s until you run `%s`", list(kube.Names(unmade)), s.Commands.Ours("apply", "--yes")))
	}
	return pending
}
