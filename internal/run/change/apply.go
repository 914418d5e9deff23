package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

// maxKopsRuns is one run for the spec, one to ship what it changed in our package, and one to spare.
const maxKopsRuns = 3

// Apply runs kops and Update in the order that the change needs, until neither has anything left to do.
// It then waits until the cluster has the change, and revokes. It rolls nothing.
func (r Run) Apply(ctx context.Context, c *state.Cluster, render Renderer, kops kopscli.Program) error {
	r.Target, r.RunsKops, r.Waits, kops.Kubeconfig = plan.Direct, true, true, r.Kube.Kubeconfig
	version, err := kops.Version(ctx)
	if err != nil {
		return err
	}
	var before, last *plan.Plan
	err = r.locked(ctx, c.PublishDir(), "apply", func(ctx context.Context) error {
		if before, err = r.planBeforeKops(ctx, c, render, version); err != nil {
			return err
		}
		if err := r.checkSkew(ctx, kops, c, before.State); err != nil {
			return err
		}
		if next := version.Version.String(); c.KopsVersion != "" && next != c.KopsVersion {
			fmt.Fprintf(r.Progress, "warning: kops %s last updated the cluster, and kops %s writes other user data, so Karpenter replaces the nodes of every pool\n", c.KopsVersion, next)
		}
		if !r.Yes {
			return r.previewBoth(ctx, c, before, kops)
		}
		last, err = r.alternate(ctx, c, render, kops, before)
		return err
	})
	if err != nil || !r.Yes {
		return err
	}

	if _, unseen := last.State.LiveObjects(); unseen != nil {
		if len(before.Leftovers) > 0 && len(last.Leftovers) == 0 {
			last.NextSteps = slices.Insert(last.NextSteps, 0, before.DeleteLeftovers())
		}
		return r.conclude(last, fmt.Sprintf("kops and the package are up to date. Whether the cluster has the change is not known: %v", unseen))
	}
	if waiting := last.AwaitsOthers(); waiting != "" { // They cannot start before the user has handed them the package.
		return r.conclude(last, fmt.Sprintf("kops and the package are up to date. Others apply the manifests, and %s.", waiting))
	}
	if last.Delivery.ByChannel && !before.State.Spec.Value.AppliedListsChannel() {
		return last.ErrNeedsRoll()
	}
	if last, err = r.waitAndFinish(ctx, c, true); err != nil {
		return err
	}
	last.NextSteps = append(last.NextSteps, plan.Advice{Text: "Nothing was rolled. See whether the control plane or an autoscaling group needs it:", Command: last.Commands.Kops("rolling-update cluster")})
	return r.conclude(last, outcome(last))
}

// planBeforeKops finds whatever would refuse the update, while kops has changed nothing yet.
func (r Run) planBeforeKops(ctx context.Context, c *state.Cluster, render Renderer, version release.Kops) (*plan.Plan, error) {
	c, err := c.Reopen(ctx)
	if err != nil {
		return nil, err
	}
	if c.KopsVersion == "" { // kops has yet to make the cluster
		c.NextKopsVersion = version.Version.String()
	} else if release.IsNewerMinor(version.Version.String(), c.KopsVersion) {
		// The config may set a field that the new kops sets itself.
		c.Repair, c.NextKopsVersion = r.Repair, version.Version.String()
		if _, err := render(ctx, c); err != nil {
			return nil, err
		}
		if !poolsPassToKops(c, version) {
			c.NextKopsVersion = ""
		}
	}
	p, _, err := r.makePlan(ctx, c, render)
	switch {
	case err != nil:
		return nil, err
	case len(c.Overridden) > 0:
		return nil, fmt.Errorf("the files differ from the state store in %s, and kops applies what is stored; store them with `kops replace` first", strings.Join(c.Overridden, ", "))
	}
	refusals := p.RefusalsAfterKops()
	if p.Refused() && p.GoesBeforeKops() {
		refusals = p.Refusals
	}
	if len(refusals) > 0 {
		return nil, errors.Join(r.show(p), refusals)
	}
	return p, nil
}

// poolsPassToKops reports whether a new kops makes the pools that we ship now.
func poolsPassToKops(c *state.Cluster, next release.Kops) bool {
	last, err := release.KopsFor(c.KopsVersion)
	return err == nil && !last.MakesPools && next.MakesPools && c.RunsKopsKarpenter()
}

func (r Run) previewBoth(ctx context.Context, c *state.Cluster, p *plan.Plan, kops kopscli.Program) error {
	out := &printer{w: r.Results}
	out.line("==> kops update cluster")
	if err := kops.UpdateCluster(ctx, c.Cluster, false, r.Results, r.Progress); err != nil {
		return err
	}
	out.line("\n==> kops-karpenter update")
	p.NotSeen = append(p.NotSeen, "The user data that kops will write when it runs. If kops changes a group's user data, Karpenter replaces the nodes of that group's pools.")
	if err := r.show(p); err != nil {
		return err
	}
	for _, refusal := range p.Refusals {
		out.line("Until kops has run, %v.", refusal)
	}
	out.line(previewOnly)
	return out.err
}

// alternate takes turns with kops until it has shipped all that we have staged.
func (r Run) alternate(ctx context.Context, c *state.Cluster, render Renderer, kops kopscli.Program, before *plan.Plan) (*plan.Plan, error) {
	if before.GoesBeforeKops() {
		fmt.Fprintln(r.Progress, "==> kops-karpenter update")
		p, err := r.updateIfNeeded(ctx, c, Rendered(before.Next.Public()))
		if err != nil {
			return nil, err
		}
		if waiting := p.AwaitsOthers(); waiting != "" {
			return nil, fmt.Errorf("the package is published, and must be in the cluster before kops runs, but %s; "+
				"write it with `%s`, have your delivery tool apply it, and run this command again", waiting, p.RenderCommand())
		}
	}
	for range maxKopsRuns {
		fmt.Fprintln(r.Progress, "==> kops update cluster --yes")
		if err := kops.UpdateCluster(ctx, c.Cluster, true, r.Results, r.Progress); err != nil {
			return nil, err
		}
		fmt.Fprintln(r.Progress, "==> kops-karpenter update")
		p, err := r.updateIfNeeded(ctx, c, render)
		if err != nil {
			return nil, err
		}
		if p.Step(plan.Publish) == nil && p.Step(plan.Stage) == nil {
			fmt.Fprintln(r.Progress, "The package is up to date.")
		}
		if len(p.Delivery.NotShipped) == 0 {
			return p, nil
		}
	}
	return nil, fmt.Errorf("after %d runs of kops, our package still changes with each; `%s` shows in what", maxKopsRuns, c.Commands.Ours("update"))
}
