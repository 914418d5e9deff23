package plan

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// impactOf judges each node and each running pod, given the pools and classes as they will be.
func impactOf(s *Situation, live, after []*kube.Object, doubts map[string]string) *impact.Report {
	dropped, ofKops := droppedPools(s), droppedPoolsOfKops(s)
	after = lists.Filter(after, func(o *kube.Object) bool {
		return o.GetKind() != kube.NodePool || !slices.Contains(ofKops, o.GetName())
	})
	for _, pool := range lists.Filter(kube.OfKind(live, kube.NodePool), kube.IsOurs) {
		if !slices.Contains(dropped, pool.GetName()) && kube.Find(after, pool) == nil {
			after = append(after, pool) // it has left the package, but nothing prunes it
		}
	}
	change := impact.Change{Objects: after, Selected: s.Selected.Value, GroupZones: s.Spec.Value.GroupZones, Doubts: doubts, Restarts: s.restores()}
	change.Untags = s.Commands.KopsUsesTerraform || s.RunsKops && s.Target == Terraform // the second may be a switch to Terraform
	if running := s.Controller.Value; running != nil {
		next, patched := nextController(s)
		if !patched {
			for _, pool := range s.Pools.Value {
				doubts[pool.Name] = "it is not known how Karpenter will run, since our patch cannot be merged into its Deployment"
			}
		}
		if next != nil {
			change.Objects = append(after, next)
			change.Before = release.KarpenterOfImage(kube.ControllerContainer(running.Raw).Image, cmp.Or(s.Last.KarpenterVersion, s.Next.KarpenterVersion))
			change.After = release.KarpenterOfImage(kube.ControllerContainer(next).Image, s.Next.KarpenterVersion)
		}
	}
	return impact.Of(s.State, change, s.Now)
}

// nextController returns Karpenter's Deployment as it is wanted, with our patch, or nil.
// If the patch does not apply, it returns the Deployment without it, and false.
func nextController(s *Situation) (*kube.Object, bool) {
	controller := kube.KindNamed(kube.Deployment).Object(names.Controller)
	wanted, patch := kube.Find(slices.Concat(s.Next.Objects, s.KopsAddonToCome()), controller), kube.Find(s.Next.Patches, controller)
	if wanted == nil || patch == nil {
		return wanted, true
	}
	patched, err := strategicpatch.StrategicMergeMapPatch(wanted.DeepCopy().Object, patch.DeepCopy().Object, appsv1.Deployment{})
	if err != nil {
		return wanted, false // the error is not shown, since it quotes values, which may be secret
	}
	return &kube.Object{Object: patched}, true
}

// Has reports whether a consequence applies, or may.
func (p *Plan) Has(consequence diff.Consequence) bool {
	report, live := cmp.Or(p.Consequences, &diff.Report{}), cmp.Or(p.Impact, &impact.Report{})
	return p.surelyHas(consequence) || report.Has(consequence) || len(report.Failures) > 0 ||
		consequence == diff.ReplacesNodes && live.Count(impact.MayBeReplaced) > 0 ||
		consequence == diff.StrandsPods && !live.PodsKnown && p.touchesPools()
}

func (p *Plan) surelyHas(consequence diff.Consequence) bool {
	report, live := cmp.Or(p.Consequences, &diff.Report{}), cmp.Or(p.Impact, &impact.Report{})
	return slices.ContainsFunc(report.Effects, func(e diff.Effect) bool { return e.Consequence == consequence && !e.May }) ||
		consequence == diff.ReplacesNodes && live.Count(impact.Replaced, impact.Released) > 0 ||
		consequence == diff.DeletesNodes && live.Count(impact.Deleted) > 0 ||
		consequence == diff.StrandsPods && live.StrandsPods()
}

// Verdict names the consequences that apply, for people to read. Those that only may apply are marked.
func (p *Plan) Verdict() []string {
	return lists.Map(lists.Filter(diff.Consequences, p.Has), func(consequence diff.Consequence) string {
		if p.surelyHas(consequence) {
			return string(consequence)
		}
		return string(consequence) + " (may)"
	})
}

// touchesPools reports whether any pool or class may change.
func (p *Plan) touchesPools() bool {
	poolsOf := func(p *contents.Package) []*kube.Object {
		return lists.Filter(slices.Concat(p.Objects, p.Patches), kube.IsPoolOrClass)
	}
	return !slices.EqualFunc(poolsOf(p.Last), poolsOf(p.Next), kube.Equal) || p.kopsHasChanges() || len(p.PendingEdits()) > 0 ||
		slices.ContainsFunc(p.Gaps, func(gap state.Gap) bool { return kube.IsPoolOrClass(gap.Object()) })
}

// guardConsequences refuses what --fail-on names, and to strand pods. A preview shows those pods, and does not fail because of them.
func guardConsequences(p *Plan) (d Decision) {
	if p.Consequences == nil {
		return d // an earlier round has judged the package
	}
	for _, consequence := range p.FailOn {
		if p.Has(consequence) {
			d.refuse(FailedOn, "refused because of --fail-on %s: that applies, or may; nothing was changed", consequence.Flag())
		}
	}
	if p.Impact == nil || !p.Impact.StrandsPods() || p.AllowStrandedPods || !p.delivers() && !p.kopsIsDue() && !p.restores() {
		return d
	}
	workloads := lists.Map(p.Impact.Stranded, func(stranded impact.Stranded) string { return stranded.Workload })
	const text = "after this change no pool could take the running pods of %s; keep a pool that they fit, change those workloads first, or pass --allow-stranded-pods"
	if p.Preview {
		d.warn("strands-pods", text, list(workloads))
	} else {
		d.refuse("strands-pods", text, list(workloads))
	}
	return d
}
