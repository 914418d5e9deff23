package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Undo is Apply with the config and kops's spec of an earlier change: that with a number, or else the last that had others than now.
func (r Run) Undo(ctx context.Context, c *state.Cluster, render Renderer, kops kopscli.Program, to int) (*plan.Plan, error) {
	return r.apply(ctx, c, render, kops, func(ctx context.Context, c *state.Cluster) ([]*kube.Object, error) {
		folder, err := c.Folder(ctx)
		if err != nil {
			return nil, err
		}
		log, err := folder.Changes(ctx)
		if err != nil {
			return nil, err
		}
		target, err := changeToGoBackTo(c, log, to)
		if err != nil {
			return nil, err
		}
		specs, err := folder.Specs(ctx, target)
		if err != nil {
			return nil, err
		}
		if c.Earlier, err = folder.EarlierPackage(ctx, target); err != nil {
			return nil, err
		}
		if r.Change != nil {
			r.Change.UndoTo = target.Number
		}
		fmt.Fprintf(r.Progress, "Going back to change %d, of %s.\n", target.Number, display.Time(target.Time))
		return specs, checkUndo(c, log[len(log)-1], target, specs)
	})
}

// changeToGoBackTo takes an undo that is run again for the same undo, or it would bring back what that has just taken away.
func changeToGoBackTo(c *state.Cluster, log []store.Change, number int) (store.Change, error) {
	for _, change := range slices.Backward(log) {
		switch now := log[len(log)-1]; {
		case change.Number == number, number == 0 && (change.Specs != now.Specs || change.Inputs != now.Inputs):
			return change, nil
		case number == 0:
			number = change.UndoTo
		}
	}
	return store.Change{}, problem.New("no-such-change", "there is no such change to go back to; `%s` lists those that are kept", c.Commands.Ours("rollout history"))
}

func checkUndo(c *state.Cluster, now, target store.Change, specs []*kube.Object) error {
	then, err := c.WithSpecs(specs)
	if err != nil {
		return err
	}
	var refusals problem.List
	lower := func(what, from, to string) {
		if release.IsNewer(from, to) {
			refusals = append(refusals, problem.New("lowers-version", "change %d had %s %s, and the cluster has %s, which cannot be lowered; "+
				"choose a later change, or make the edits with kops and `apply`", target.Number, what, to, from))
		}
	}
	lower("Kubernetes", c.Spec.Spec.KubernetesVersion, then.Spec.Spec.KubernetesVersion)
	lower("kops", c.KopsVersion, target.KopsVersion)
	// An undo that was stopped has stored those very specs.
	if c.SpecsDigest() != now.Specs && len(then.Unstored) > 0 {
		refusals = append(refusals, problem.New("edits-unapplied", "the Cluster or a group has been edited since change %d, and this would overwrite that; "+
			"apply those edits first, or take them back. `%s` shows them", now.Number, c.Commands.Ours("apply")))
	}
	if len(refusals) > 0 {
		return refusals
	}
	return nil
}
