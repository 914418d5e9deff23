package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// maxKopsRuns is one run for the spec, one to ship what it changed in our package, and one to spare.
const maxKopsRuns = 3

// Apply runs kops and Update in the order that the change needs, until neither has anything left to do.
// It then waits until the cluster has the change, and revokes. It rolls nothing.
func (r Run) Apply(ctx context.Context, c *state.Cluster, render Renderer, kops Kops) error {
	r.Target, r.RunsKops, r.Waits, kops.kubeconfig = Direct, true, true, r.Kube.Kubeconfig
	version, err := kops.version(ctx)
	if err != nil {
		return err
	}
	var before, last *Plan
	err = r.locked(ctx, c.PublishDir(), "apply", func(ctx context.Context) error {
		if before, err = r.planBeforeKops(ctx, c, render, version); err != nil {
			return err
		}
		if err := kops.checkSkew(ctx, c, before.state); err != nil {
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

	if _, unseen := last.state.LiveObjects(); unseen != nil {
		if len(before.leftovers) > 0 && len(last.leftovers) == 0 {
			last.NextSteps = slices.Insert(last.NextSteps, 0, before.deleteLeftovers())
		}
		return r.conclude(last, fmt.Sprintf("kops and the package are up to date. Whether the cluster has the change is not known: %v", unseen))
	}
	if waiting := last.awaitsOthers(); waiting != "" { // They cannot start before the user has handed them the package.
		return r.conclude(last, fmt.Sprintf("kops and the package are up to date. Others apply the manifests, and %s.", waiting))
	}
	if last.delivery.ByChannel && !before.state.Spec.Value.AppliedListsChannel() {
		return last.errNeedsRoll()
	}
	if last, err = r.waitAndFinish(ctx, c, true); err != nil {
		return err
	}
	last.NextSteps = append(last.NextSteps, Advice{"Nothing was rolled. See whether the control plane or an autoscaling group needs it:", last.command("kops rolling-update cluster")})
	return r.conclude(last, last.outcome())
}

// planBeforeKops finds whatever would refuse the update, while kops has changed nothing yet.
func (r Run) planBeforeKops(ctx context.Context, c *state.Cluster, render Renderer, version release.Kops) (*Plan, error) {
	c, err := c.Reopen(ctx)
	if err != nil {
		return nil, err
	}
	if c.KopsVersion == "" { // kops has yet to make the cluster
		c.NextKopsVersion = version.Version.String()
	} else if isNewerMinor(version.Version.String(), c.KopsVersion) {
		// The config may set a field that the new kops sets itself.
		c.Repair, c.NextKopsVersion = r.Repair, version.Version.String()
		if _, err := render(ctx, c); err != nil {
			return nil, err
		}
		if !poolsPassToKops(c, version) {
			c.NextKopsVersion = ""
		}
	}
	plan, _, err := r.plan(ctx, c, render)
	switch {
	case err != nil:
		return nil, err
	case len(c.Overridden) > 0:
		return nil, fmt.Errorf("the files differ from the state store in %s, and kops applies what is stored; store them with `kops replace` first", list(c.Overridden))
	}
	curable := func(refusal error) bool {
		_, ok := errors.AsType[awaitsKops](refusal)
		return ok && !plan.goesBeforeKops()
	}
	if refusals := slices.DeleteFunc(slices.Clone(plan.Refusals), curable); len(refusals) > 0 {
		return nil, errors.Join(r.show(plan), errors.Join(refusals...))
	}
	return plan, nil
}

// poolsPassToKops reports whether a new kops makes the pools that we ship now.
func poolsPassToKops(c *state.Cluster, next release.Kops) bool {
	last, err := release.KopsFor(c.KopsVersion)
	return err == nil && !last.MakesPools && next.MakesPools && c.RunsKopsKarpenter()
}

// goesBeforeKops reports whether the package must be published before kops runs. There are three such cases: kops is about to delete
// its controller's role, to take over pools whose settings our patches must then supply, or to attach a policy that we have yet to make.
func (p *Plan) goesBeforeKops() bool {
	spec := p.state.Spec.Value
	return spec.KopsRunsKarpenter && !spec.WantsKopsKarpenter || isNewerMinor(p.next.KopsVersion, spec.KopsVersion) || len(p.listedPolicies(cloud.Create)) > 0
}

func (r Run) previewBoth(ctx context.Context, c *state.Cluster, plan *Plan, kops Kops) error {
	out := &printer{w: r.Results}
	out.line("==> kops update cluster")
	if err := kops.updateCluster(ctx, c, false, r.Results, r.Progress); err != nil {
		return err
	}
	out.line("\n==> kops-karpenter update")
	plan.NotSeen = append(plan.NotSeen, "The user data that kops will write when it runs. If kops changes a group's user data, Karpenter replaces the nodes of that group's pools.")
	if err := r.show(plan); err != nil {
		return err
	}
	for _, refusal := range plan.Refusals {
		out.line("Until kops has run, %v.", refusal)
	}
	out.line(previewOnly)
	return out.err
}

// alternate takes turns with kops until it has shipped all that we have staged.
func (r Run) alternate(ctx context.Context, c *state.Cluster, render Renderer, kops Kops, before *Plan) (*Plan, error) {
	if before.goesBeforeKops() {
		fmt.Fprintln(r.Progress, "==> kops-karpenter update")
		plan, err := r.updateIfNeeded(ctx, c, Rendered(before.next.Public()))
		if err != nil {
			return nil, err
		}
		if waiting := plan.awaitsOthers(); waiting != "" {
			return nil, fmt.Errorf("the package is published, and must be in the cluster before kops runs, but %s; "+
				"write it with `%s`, have your delivery tool apply it, and run this command again", waiting, plan.renderCommand())
		}
	}
	for range maxKopsRuns {
		fmt.Fprintln(r.Progress, "==> kops update cluster --yes")
		if err := kops.updateCluster(ctx, c, true, r.Results, r.Progress); err != nil {
			return nil, err
		}
		fmt.Fprintln(r.Progress, "==> kops-karpenter update")
		plan, err := r.updateIfNeeded(ctx, c, render)
		if err != nil {
			return nil, err
		}
		if plan.Step(Publish) == nil && plan.Step(Stage) == nil {
			fmt.Fprintln(r.Progress, "The package is up to date.")
		}
		if len(plan.delivery.NotShipped) == 0 {
			return plan, nil
		}
	}
	return nil, fmt.Errorf("after %d runs of kops, our package still changes with each; `%s` shows in what", maxKopsRuns, c.Command("kops-karpenter update"))
}
