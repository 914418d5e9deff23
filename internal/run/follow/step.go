package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/rollout"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Step lets Karpenter replace some drifted nodes of paused pools, one after the other, and leaves the pools paused.
// Karpenter starts the new node first, and keeps to the PodDisruptionBudgets.
func (r *Run) Step(ctx context.Context, nodes int) error {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	now, err := r.look(ctx)
	if err != nil {
		return err
	}
	drifted, err := countSteppable(now)
	if err != nil {
		return err
	}
	if nodes = min(nodes, drifted); !r.Yes {
		r.show(now.Lines(false))
		_, err := fmt.Fprintf(r.Out, "This will replace %d of the %s that have drifted, and stay paused. The pools take turns, and Karpenter chooses the node.\n%s\n",
			nodes, display.Count(drifted, "node"), display.PreviewOnly)
		return err
	}
	for turn := range nodes {
		if err := r.replaceOne(ctx, turn, now.Folder.Value.Pauses); err != nil {
			return err
		}
	}
	// The work is done, so a look that fails must not have the user run this again.
	var newNodes string
	if after, err := r.look(ctx); err == nil {
		newNodes = describeNewNodes(now, after)
	}
	_, err = fmt.Fprintf(r.Out, "Replaced %s. The rollout is still paused.\n%s", display.Count(nodes, "node"), newNodes)
	return err
}

// describeNewNodes has a line for each node that has come between two looks, so that the user knows which to try.
func describeNewNodes(before, after look) (lines string) {
	for _, claim := range after.Claims.Value {
		if !slices.ContainsFunc(before.Claims.Value, func(old *karpv1.NodeClaim) bool { return old.Name == claim.Name }) {
			node, pool := cmp.Or(claim.Status.NodeName, "of "+claim.Name), claim.Labels[karpv1.NodePoolLabelKey]
			lines += display.OneLine(fmt.Sprintf("The node %s is new in the pool %s, with the image %s.", node, pool, claim.Status.ImageID)) + "\n"
		}
	}
	return lines
}

func countSteppable(now look) (drifted int, err error) {
	switch {
	case now.Published.Err != nil:
		return 0, now.Published.Err
	case now.Published.Value != nil && now.Published.Value.External():
		return 0, errors.New("others apply the manifests, and would undo a budget that lets one node through; delete a drifted NodeClaim with kubectl instead")
	case now.UpgradingTo() != "":
		return 0, fmt.Errorf("the workers are yet to get Kubernetes %s, so a new node would be replaced again; finish the upgrade with `%s` first",
			now.UpgradingTo(), now.Commands.Ours("apply", "--pause", "--yes"))
	}
	for _, pool := range now.Report.Pools {
		if !pool.Paused && len(pool.Drifted) > 0 {
			return 0, fmt.Errorf("the pool %s is not paused, so Karpenter replaces its nodes anyway; name other pools, or run `%s` first",
				pool.Name, now.Commands.Ours("rollout pause", "--yes"))
		}
		drifted += len(pool.Drifted) - pool.Going()
	}
	return drifted, nil
}

// replaceOne lets one node go, from the pools in turn, and waits until it has gone and its pods run again.
func (r *Run) replaceOne(ctx context.Context, turn int, pauses store.Pauses) error {
	var gone *disruption.Machine
	return r.await(ctx, func(now look) (_ bool, err error) {
		left := lists.Filter(now.Report.Pools, func(pool rollout.Pool) bool { return len(pool.Drifted) > 0 })
		switch busy := slices.ContainsFunc(now.Report.Pools, func(pool rollout.Pool) bool { return pool.Going()+len(pool.Starting) > 0 }); {
		case busy:
		case gone != nil && slices.ContainsFunc(now.Claims.Value, func(claim *karpv1.NodeClaim) bool { return claim.Name == gone.Claim.Name }):
			return false, fmt.Errorf("the node of %s has stayed, since Karpenter gave up its replacement; `%s` may say why", gone.Claim.Name, now.Commands.Ours("doctor"))
		case gone != nil:
			unsettled := rollout.Unsettled(now.State, gone.Workload)
			if unsettled != "" {
				r.show(append(now.Lines(r.Terminal), "Waiting for "+display.OneLine(unsettled)))
			}
			return unsettled == "", nil
		case len(left) == 0:
			return true, nil
		case !maps.Equal(now.Folder.Value.Pauses, pauses):
			return false, cmp.Or(now.Folder.Err, errors.New("someone has paused or resumed the rollout meanwhile, so no more nodes are let through"))
		default:
			gone, err = letOneGo(ctx, now, left[turn%len(left)])
			turn++ // if this pool's nodes are held, the next gets its turn
		}
		return false, err
	})
}

// letOneGo opens a pool's budget for one node, and closes it as soon as Karpenter has chosen one. It returns nil if that has chosen none for a while.
func letOneGo(ctx context.Context, now look, pool rollout.Pool) (chosen *disruption.Machine, err error) {
	const (
		// Karpenter looks for drifted nodes every ten seconds.
		patience = 40 * time.Second
		// That is how long the budget stays open at most if we are killed, less up to a minute.
		deadline = 3 * time.Minute
		// The budget has room again only once the chosen node is drained, which takes longer than this.
		glance = 200 * time.Millisecond
	)
	ctx, unlock, err := store.Lock(ctx, now.systems.Stored().PublishDir(), "rollout", io.Discard)
	if err != nil {
		return nil, err
	}
	defer unlock()
	client, live := now.systems.Cluster, lists.First(now.State.Pools.Value, func(live state.Pool) bool { return live.Name == pool.Name }).Raw
	budgets := drift.Resumed(drift.Budgets(live))
	set := func(ctx context.Context, budgets []any) error {
		return client.Restrain(ctx, live, drift.SetBudgets(kube.KindNamed(kube.NodePool).Object(pool.Name), budgets))
	}
	defer func() {
		ctx := context.Background() // The budget is closed even after a signal, or once the lock is lost.
		if closeErr := set(ctx, drift.Paused(budgets)); closeErr != nil || kube.IsManagedBy(live, names.RestraintManager) {
			err = errors.Join(err, closeErr)
		} else {
			err = errors.Join(err, client.HandBack(ctx, live))
		}
	}()
	if err := set(ctx, drift.OneAtATime(budgets, time.Now().Add(deadline))); err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < patience; {
		claims, err := now.systems.Claims(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range pool.Drifted {
			claim, exists := lists.Find(claims, func(claim *karpv1.NodeClaim) bool { return claim.Name == m.Claim.Name })
			if !exists || !(&disruption.Machine{Claim: claim}).Disrupted().IsZero() {
				return m, nil
			}
		}
		if err := parallel.Sleep(ctx, glance); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
