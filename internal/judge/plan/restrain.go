package plan

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/impact"
)

// restrain puts new budgets and limits in force before a change that replaces nodes. They could otherwise come minutes after it.
func restrain(p *Plan) (d Decision) {
	_, unseen := p.LiveObjects()
	switch restraints := restraints(p); {
	case len(restraints) == 0 || !p.restores():
	case unseen == nil:
		d.take(Step{Action: Restrain, Objects: restraints, Text: "first set the new budgets and limits of " + theNodePools(restraints)})
	case len(restraintsOfKopsPools(p)) > 0: // ours come in one manifest with their class
		d.refuse("restraint-too-late", "kops would replace nodes of %s before the patcher has applied the new budgets or limits, since the cluster was not seen (%v); "+
			"run this with a kubeconfig, or apply the config and kops's edits one after the other", theNodePools(restraintsOfKopsPools(p)), unseen)
	}
	return d
}

// restraints returns, for each pool that loses nodes and gets new budgets or limits, the stricter of the old and the new.
func restraints(p *Plan) (objects []*kube.Object) {
	before, unseen := p.LiveObjects()
	if unseen != nil {
		before = slices.Concat(p.Last.Objects, p.Last.Patches, p.Bootstrap.Value.KopsAddon)
	}
	for _, next := range kube.OfKind(slices.Concat(p.Next.Objects, p.Next.Patches), kube.NodePool) {
		if old := kube.Find(before, next); old != nil && p.replacesNodesOf(next.GetName()) {
			if spec := stricter(kube.SpecOf(kube.WithDefaults(old)), kube.SpecOf(next)); len(spec) > 0 {
				restraint := kube.KindNamed(kube.NodePool).Object(next.GetName())
				restraint.Object["spec"], objects = spec, append(objects, restraint)
			}
		}
	}
	return objects
}

func restraintsOfKopsPools(p *Plan) []*kube.Object {
	return lists.Filter(restraints(p), func(pool *kube.Object) bool { return p.kopsHasChanges() && kube.Find(p.Next.Patches, pool) != nil })
}

// stricter returns the budgets and limits by which the spec of a pool restrains Karpenter more than an old one.
// Karpenter keeps to every budget in a list, so the new ones are added to the old.
func stricter(old, next map[string]any) map[string]any {
	spec, limits, budgets := map[string]any{}, map[string]any{}, slices.Clone(kube.Items(old, "disruption", "budgets"))
	for _, budget := range kube.Items(next, "disruption", "budgets") {
		if !slices.ContainsFunc(budgets, func(other any) bool { return reflect.DeepEqual(other, budget) }) {
			budgets = append(budgets, budget)
			spec["disruption"] = map[string]any{"budgets": budgets}
		}
	}
	for name, limit := range kube.Entries(next, "limits") {
		is, _ := resource.ParseQuantity(fmt.Sprint(limit)) // the CRD has admitted it
		if was, err := resource.ParseQuantity(fmt.Sprint(kube.Lookup(old, "limits", name))); err != nil || is.Cmp(was) < 0 {
			limits[name], spec["limits"] = limit, limits
		}
	}
	return spec
}

// replacesNodesOf reports whether the plan has Karpenter replace nodes of a pool, or may.
func (p *Plan) replacesNodesOf(pool string) bool {
	return p.Impact != nil && slices.ContainsFunc(p.Impact.Pools, func(live impact.Pool) bool {
		return live.Name == pool && live.Count(impact.Replaced, impact.MayBeReplaced, impact.StillDrifted) > 0
	}) || p.Consequences != nil && slices.ContainsFunc(p.Consequences.Effects, func(e diff.Effect) bool {
		return e.Pool == pool && e.Consequence == diff.ReplacesNodes
	})
}
