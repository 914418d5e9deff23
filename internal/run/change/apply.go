package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

// maxKopsRuns is one run for the spec, one to ship what it changed in our package if it could not be rehearsed, and one to spare.
const maxKopsRuns = 3

// Apply previews what kops and we would change and, with Yes, makes the cluster match. It rolls nothing.
// Specs are the Cluster and the groups to store first, if the user has given any. It returns the plan that it has shown.
func (r Run) Apply(ctx context.Context, c *state.Cluster, render Renderer, kops kopscli.Program, specs []*kube.Object) (*plan.Plan, error) {
	return r.apply(ctx, c, render, kops, func(context.Context, *state.Cluster) ([]*kube.Object, error) { return specs, nil })
}

// A preparation readies a cluster for `apply`, under the lock, and returns the specs to store.
type preparation func(context.Context, *state.Cluster) ([]*kube.Object, error)

func (r Run) apply(ctx context.Context, c *state.Cluster, render Renderer, kops kopscli.Program, prepare preparation) (*plan.Plan, error) {
	r.RunsKops, r.Waits, kops.Kubeconfig = true, true, r.Kube.Kubeconfig
	a := &application{Run: r, render: render, kops: kops}
	var last *plan.Plan
	err := r.locked(ctx, c.PublishDir(), "apply", func(ctx context.Context) (err error) {
		if err := a.preview(ctx, c, prepare); err != nil || !r.Yes {
			return err
		}
		last, err = a.alternate(ctx)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case !r.Yes:
		return a.first, a.concludePreview()
	case last == nil:
		return a.first, a.awaitTerraform()
	}
	return a.first, a.await(ctx, last)
}

// An application is one run of `apply`.
type application struct {
	Run
	render  Renderer
	kops    kopscli.Program
	cluster *state.Cluster
	// first is the plan that is previewed, and systems are what its State was read from.
	first   *plan.Plan
	systems *state.Systems
	// unrehearsed says why it is not known what kops will write, if that is so.
	unrehearsed error
}

// preview plans and shows the whole change. It finds whatever would refuse it, while kops has changed nothing yet.
func (a *application) preview(ctx context.Context, c *state.Cluster, prepare preparation) (err error) {
	if a.Yes {
		if c, err = c.Reopen(ctx); err != nil { // it was read before the wait for the lock
			return err
		}
	}
	specs, err := prepare(ctx, c)
	if err != nil {
		return err
	}
	if c.Cluster, err = c.WithSpecs(specs); err != nil {
		return err
	}
	a.cluster, c.HasGivenSpecs, c.Repair = c, true, a.Repair
	c.ReachThrough(a.Kube)
	if err := cmp.Or(a.kops.CheckFlags(), a.settleTarget(ctx, c)); err != nil {
		return err
	}
	run := a.Run
	if run.Kops, err = a.askKops(ctx); err != nil {
		return err
	}
	if a.Pause {
		if c.Pauses, err = a.withAllPaused(ctx, c, a.render); err != nil {
			return err
		}
		run.Pauses = c.Pauses
	}
	if a.first, a.systems, err = run.makePlan(ctx, c, a.render); err != nil {
		return err
	}
	p := a.first
	if a.unrehearsed != nil && c.Completed != nil {
		reason, log, _ := strings.Cut(a.unrehearsed.Error(), "\n")
		p.NotSeen = append(p.NotSeen, "The user data and the pools that kops will write: "+reason+".")
		if log != "" {
			fmt.Fprintln(a.Progress, log) // it stays out of a preview, which may be posted
		}
	}
	if a.Target == plan.Terraform {
		p.NotSeen = append(p.NotSeen, "What kops changes in AWS, which `terraform plan` shows.")
	}
	if err := a.checkSkew(ctx); err != nil {
		return err
	}
	if err := a.show(p); err != nil {
		return err
	}
	refusals := p.RefusalsAfterKops()
	if p.Refused() && p.MustPrecedeKops() {
		refusals = p.Refusals
	}
	if len(refusals) > 0 {
		return refusals
	}
	return nil
}

func (a *application) concludePreview() error {
	out := &page{}
	for _, refusal := range a.first.Refusals {
		out.line("Until kops has run, %v.", refusal)
	}
	if a.first.Changes() {
		out.line("%s\nTo make them only if they are still the same, add --plan %s.", display.PreviewOnly, a.first.Digest())
	}
	return out.writeTo(a.text())
}

// alternate stores the specs, and takes turns with kops until that has shipped all that we have staged. It returns the last plan.
func (a *application) alternate(ctx context.Context) (*plan.Plan, error) {
	c := a.cluster
	if len(c.Unstored) > 0 {
		if err := a.kops.Replace(ctx, c.Cluster); err != nil {
			return nil, err
		}
		fmt.Fprintf(a.Progress, "Stored %s\n", display.Series(c.UnstoredNames()))
	}
	if err := a.precedeKops(ctx); err != nil {
		return nil, err
	}
	if a.Target == plan.Terraform {
		return a.writeTerraform(ctx)
	}
	if a.Reviewed = a.first.NextRevision; c.After == nil {
		a.ID = "" // without a rehearsal, what kops writes is no part of the plan that was reviewed
	}
	for range maxKopsRuns {
		fmt.Fprintln(a.Progress, "==> kops update cluster --yes")
		if err := a.kops.UpdateCluster(ctx, c.Cluster, "", a.text(), a.Progress); err != nil {
			return nil, err
		}
		fmt.Fprintln(a.Progress, "==> the changes of kops-karpenter")
		p, err := a.updateAgain(ctx, c, a.render)
		if err != nil || p.Delivery.IsShipped() {
			return p, err
		}
		a.Reviewed = p.NextRevision
	}
	return nil, fmt.Errorf("after %d runs of kops, our package still changes with each; `%s` shows in what", maxKopsRuns, c.Commands.Ours("update"))
}

// firstSteps come before kops runs in any case.
var firstSteps = []plan.Action{plan.LogChange, plan.RecordPauses, plan.AnnotateClaims, plan.Restrain}

// precedeKops takes the steps that come before kops runs: the restraints, and where it may or must, the whole update.
func (a *application) precedeKops(ctx context.Context) (err error) {
	p, systems := a.first, a.systems
	if err := a.executor(p, systems).execute(ctx, firstSteps...); err != nil || !p.PrecedesKops() {
		return err
	}
	if p.ClassesWouldLead() {
		// The package must go first all the same, so it goes with the user data that kops has now.
		now, run := *a.cluster, a.Run
		now.After, run.Change = nil, nil
		run.Kops, run.ID = &kopscli.DryRun{NothingToDo: true}, ""
		if p, systems, err = run.makePlan(ctx, &now, a.render); err != nil {
			return err
		} else if p.Refused() {
			return p.Err()
		}
	}
	fmt.Fprintln(a.Progress, "==> the changes of kops-karpenter")
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(step plan.Step) bool { return slices.Contains(firstSteps, step.Action) })
	if err := a.executor(p, systems).execute(ctx); err != nil {
		return err
	}
	if waiting := p.AwaitsOthers(); waiting != "" && p.MustPrecedeKops() {
		return fmt.Errorf("the package is published, and must be in the cluster before kops runs, but %s; "+
			"write it with `%s`, have your delivery tool apply it, and run this command again", waiting, p.RenderCommand())
	}
	return nil
}

// await waits until the cluster matches, if it can be seen and the user has nothing to do first.
func (a *application) await(ctx context.Context, last *plan.Plan) (err error) {
	first, c := a.first, a.cluster
	if _, unseen := last.LiveObjects(); unseen != nil {
		if len(first.Leftovers) > 0 && len(last.Leftovers) == 0 {
			last.NextSteps = slices.Insert(last.NextSteps, 0, first.DeleteLeftovers())
		}
		a.adviseLastSteps(ctx, last)
		return a.conclude(last, fmt.Sprintf("kops and the package are up to date. Whether the cluster has the change is not known: %v", unseen))
	}
	if waiting := last.AwaitsOthers(); waiting != "" && last.NextRevision == first.Folder.Value.Revision {
		return problem.New(plan.Differs, "others apply the manifests, and %s; write the package with `%s`, and have your delivery tool apply it", waiting, last.RenderCommand())
	} else if waiting != "" { // They cannot start before the user has handed them the new package.
		return a.conclude(last, fmt.Sprintf("kops and the package are up to date. Others apply the manifests, and %s.", waiting))
	}
	if last.Delivery.ByChannel && !first.Spec.Value.AppliedListsChannel() {
		return last.ErrNeedsRoll()
	}
	if last, err = a.waitAndFinish(ctx, c); err != nil {
		return err
	}
	if a.Target == plan.Terraform { // the wait may have ended a hold, and so changed the module
		if err := a.callModule(); err != nil {
			return err
		}
	}
	if a.adviseLastSteps(ctx, last) {
		return a.conclude(last, outcome(last))
	}
	return a.conclude(last, outcome(last)+"\nNo autoscaling group needs a rolling update, although kops always says that some may.")
}

// adviseLastSteps names what is left to Terraform, to a paused rollout and to a rolling update, and reports whether one may be needed.
// For that it asks kops, which reads the cluster only through the context that has its name.
func (a *application) adviseLastSteps(ctx context.Context, p *plan.Plan) (mayRoll bool) {
	if a.Target == plan.Terraform {
		p.NextSteps = append(p.NextSteps, a.adviseTerraform())
	}
	if p.Next.Facts.UpgradingTo != "" {
		return true // the plan has said what to roll
	}
	if paused := p.Next.Facts.PausedPools; len(paused) > 0 {
		p.NextSteps = append(p.NextSteps, plan.Advice{
			Text:    "The rollout of " + display.The("pool", paused) + " is paused. To have the drifted nodes replaced, resume it. To try one node first, add --nodes 1:",
			Command: p.Commands.Ours("rollout resume", "--yes"),
		})
	}
	cloudOnly := p.Controller.Err != nil || p.Commands.Context != string(p.Cluster)
	needed, err := a.kops.NeedsRollingUpdate(ctx, a.cluster.Cluster, cloudOnly)
	advice := plan.Advice{Text: "Some autoscaling groups need a rolling update:", Command: p.Commands.Kops("rolling-update cluster", "--yes")}
	if err != nil {
		advice = plan.Advice{Text: "kops could not say whether the autoscaling groups need a rolling update. Ask it again:", Command: p.Commands.Kops("rolling-update cluster")}
	}
	if needed {
		p.NextSteps = append(p.NextSteps, advice)
	}
	// Without the cluster, kops does not see the nodes that are marked for an update. Terraform may have launch templates to change.
	return needed || cloudOnly || a.Target == plan.Terraform
}
