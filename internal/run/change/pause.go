package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/rollout"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// SetPaused pauses or resumes the replacement of drifted nodes in some pools, or else in all. It runs no kops, and changes nothing else.
func (r Run) SetPaused(ctx context.Context, c *state.Cluster, render Renderer, pools []string, paused bool) error {
	err := r.locked(ctx, c.PublishDir(), "rollout", func(ctx context.Context) error { return r.setPaused(ctx, c, render, pools, paused) })
	if paused && errors.Is(err, store.ErrLocked) {
		// A pause cannot wait for another command. It leaves the package to that one, whose next render finds the pause.
		return r.setPaused(ctx, c, nil, pools, paused)
	}
	return err
}

func (r Run) setPaused(ctx context.Context, c *state.Cluster, render Renderer, pools []string, paused bool) error {
	wanted := state.ForPause()
	if !r.Yes {
		wanted = state.ForRollout()
	}
	c, err := c.Reopen(ctx)
	if err != nil {
		return err
	}
	c.ReachThrough(r.Kube)
	s, systems, err := state.Read(ctx, c.Sources(), wanted)
	if err != nil {
		return err
	}
	if pools, err = poolsToPause(s, pools, paused); err != nil {
		return err
	}
	r.Now, r.Pauses = cmp.Or(r.Now, time.Now()), lists.Merged(s.Folder.Value.Pauses)
	if maps.DeleteFunc(r.Pauses, func(pool string, _ store.Pause) bool { return slices.Contains(pools, pool) }); paused {
		r.Pauses = r.withPaused(r.Pauses, pools) // the new record stops a `rollout resume --nodes` that is running
	}
	next := withPauses(ctx, c, render, s, r.Pauses)
	if next == nil && s.Published.Value.External() {
		return fmt.Errorf("others apply the manifests, so this must go into the package, which has other changes waiting; run `%s` first, or with --pause", s.Commands.Ours("apply"))
	}
	p := plan.MakePause(next, s, r.Options, pools)
	switch {
	case p.Refused():
		return p.Err()
	case !r.Yes:
		return previewPause(p, pools, paused).writeTo(r.Results)
	}
	if err := r.executor(p, systems).execute(ctx); err != nil {
		return err
	}
	if exposed := p.ExposedPools(pools); paused && len(exposed) > 0 {
		return problem.New("pause-exposed", "the rollout of %s is paused for now, but the control plane is still applying what kops last shipped, which has other budgets; "+
			"have kops ship the pause with `%s`", display.The("pool", exposed), s.Commands.Ours("apply", "--yes"))
	}
	return concludePause(p, pools, paused, next != nil).writeTo(r.Results)
}

func previewPause(p *plan.Plan, pools []string, paused bool) *page {
	out := &page{}
	if progress, err := rollout.Of(p.State, pools, p.Now); err == nil && len(pools) > 0 {
		out.section("Nodes", progress.Lines(false)...)
	}
	out.line("%s\n%s", describePause(p.State, pools, paused, "This will "+map[bool]string{true: "pause", false: "resume"}[paused]), display.PreviewOnly)
	return out
}

// poolsToPause checks the names that the user has given. With none it returns all that can be paused, or that are.
func poolsToPause(s *state.State, named []string, paused bool) ([]string, error) {
	if err := cmp.Or(s.Published.Err, s.Bootstrap.Err); err != nil {
		return nil, err
	}
	known := lists.Set(s.PoolNames(), kube.SortedKeys(s.Folder.Value.Pauses))
	switch unknown := lists.Without(named, known); {
	case s.Published.Value == nil:
		return nil, fmt.Errorf("nothing is published for %s, and a pause is part of the package; run `%s`", s.Cluster, s.Commands.Ours("apply", "--pause", "--yes"))
	case len(unknown) > 0:
		return nil, fmt.Errorf("neither kops nor the package has the pool %q; %s", unknown[0], problem.Suggest(unknown[0], known))
	case !paused && s.UpgradingTo() != "":
		return nil, fmt.Errorf("all pools are paused until the workers get Kubernetes %s, or their nodes would be replaced twice; roll the control plane, and run `%s`",
			s.UpgradingTo(), s.Commands.Ours("apply", "--yes"))
	case len(named) > 0:
		return lists.Set(named), nil
	case !paused:
		return kube.SortedKeys(s.Folder.Value.Pauses), nil
	}
	return s.PoolNames(), nil
}

// withPaused adds pools to some pauses. One that is paused already keeps its record.
func (r Run) withPaused(pauses store.Pauses, pools []string) store.Pauses {
	added := store.Pauses{}
	for _, pool := range pools {
		added[pool] = store.Pause{By: store.User(), At: cmp.Or(r.Now, time.Now()).UTC().Truncate(time.Second)}
	}
	return lists.Merged(added, pauses)
}

// withAllPaused adds to the stored pauses every pool that the next package has, of ours or of kops's.
func (r Run) withAllPaused(ctx context.Context, c *state.Cluster, render Renderer) (store.Pauses, error) {
	public, err := render(ctx, c.Next())
	if err != nil {
		return nil, err
	}
	folder, err := c.Folder(ctx)
	if err != nil {
		return nil, err
	}
	objects, objectsErr := public.Objects()
	pauses, pausesErr := folder.Pauses(ctx)
	return r.withPaused(pauses, append(kube.NamesOfKind(objects, kube.NodePool), public.KopsPools...)), cmp.Or(objectsErr, pausesErr)
}

// withPauses returns the published package with other pauses. It returns nil if a render would change anything else,
// as it would after an edit to a group, since a pause must not publish what nobody has previewed.
func withPauses(ctx context.Context, c *state.Cluster, render Renderer, s *state.State, pauses store.Pauses) *contents.Package {
	if render == nil {
		return nil
	}
	c.Nodes, c.Pauses = &state.NodeObjects{}, store.Pauses{}
	for _, pool := range s.Published.Value.Facts.PausedPools {
		c.Pauses[pool] = store.Pause{}
	}
	same, err := render(ctx, c)
	if err != nil {
		return nil
	}
	if revision, _ := store.RevisionOf(same); revision != s.Folder.Value.Revision {
		return nil
	}
	c.Pauses = pauses
	public, err := render(ctx, c)
	if err != nil {
		return nil
	}
	next, _ := contents.Parse(public) // it is nil after an error
	return next
}

func describePause(s *state.State, pools []string, paused bool, verb string) string {
	if len(pools) == 0 {
		return "No pool of " + string(s.Cluster) + map[bool]string{true: " can be paused.", false: " is paused."}[paused]
	}
	return fmt.Sprintf("%s the replacement of drifted nodes in %s.", verb, display.The("pool", pools))
}

func concludePause(p *plan.Plan, pools []string, paused, published bool) *page {
	out := &page{}
	switch {
	case p.Next.External() && len(pools) > 0:
		out.line("The package has the change. Others apply the manifests, so the cluster does not have it yet.")
		out.nextSteps([]plan.Advice{{Text: "Write the package to a folder, and have your delivery tool apply it:", Command: p.RenderCommand()}})
		return out
	case paused:
		out.line("%s", describePause(p.State, pools, true, "Paused")+" A node that Karpenter had begun to replace still goes.")
	default:
		out.line("%s", describePause(p.State, pools, false, "Resumed"))
	}
	if published && p.Commands.KopsUsesTerraform && !p.Delivery.ByChannel {
		out.line("Terraform output that was written before this lacks it, so write that again before you apply it.")
	}
	if !published && len(pools) > 0 {
		out.line("That is stored and live. The package gets it with the next `%s`, which has other changes to make too.", p.Commands.Ours("apply"))
	} else if published && !p.Delivery.ByChannel && !p.Delivery.IsShipped() {
		out.line("That is stored and live. kops still ships the pools %s the pause, and the control plane would go back to that if it applied them again.",
			map[bool]string{true: "without", false: "with"}[paused])
		out.nextSteps([]plan.Advice{{Text: "Have kops ship this change too:", Command: p.Commands.Ours("apply", "--yes")}})
	}
	return out
}
