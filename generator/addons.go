package generator

import (
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/drift"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/patch"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// chooseSchemas takes the CRDs that the cluster has, if they are at hand, and else those that we ship.
func (in *Input) chooseSchemas(decided *resolve.Decisions, report *problem.Report) release.Schemas {
	if len(in.KopsAddon) > 0 && !decided.Controller.Ours && len(decided.Pools.All)+len(decided.Cluster.Config.Objects) > 0 {
		published, err := release.SchemasIn(in.KopsAddon)
		if err == nil {
			return published
		}
		report.Error("bad-crd", problem.Location{}, "cannot read the Karpenter addon that kops published: %v; run `kops update cluster`", err)
	}
	return decided.CRDs.Schemas()
}

func (in *Input) buildPools(decided *resolve.Decisions, report *problem.Report) (nodepool.Set, error) {
	// A package for a live cluster leaves kops's pools out, or each edit that kops applies to them would need an update of ours.
	if len(in.KopsAddon) == 0 || in.RecordKopsPools {
		nodepool.RecordKopsPools(decided)
	}
	return nodepool.Build(decided, report)
}

// poolAddon returns the addon that ships our pools. It is there even when it is empty, or the last pool could never be pruned.
func poolAddon(decided *resolve.Decisions, pools nodepool.Set) byAddon {
	switch {
	case decided.Pools.Ours:
		return byAddon{names.Pools: pools.Shipped()}
	case decided.Pools.BesideKops:
		return byAddon{names.AddedPools: pools.Shipped()}
	}
	return byAddon{}
}

// poolPatches returns the patches of each pool of kops's that we change, or once changed.
func poolPatches(decided *resolve.Decisions, pools nodepool.Set) map[string][]*kube.Object {
	patches := map[string][]*kube.Object{}
	for _, name := range decided.Pools.Patched {
		patches[name] = lists.Map(pools.Patches(name), func(patch *kube.Object) *kube.Object { return withPause(decided, patch) })
	}
	return patches
}

// byAddon has the objects that each addon ships.
type byAddon = map[names.Addon][]*kube.Object

// label marks each object as its addon's. It leaves selectors and pod templates alone, since a change to those restarts or orphans pods.
func label(objects byAddon) {
	for addon, shipped := range objects {
		for _, object := range shipped {
			object.SetLabels(lists.Merged(object.GetLabels(), contents.AddonLabels(addon)))
		}
	}
}

// applyPatches replaces objects with their patched forms, in the addons and in the pools.
// It returns the last patch to change where our pod may run, or nil.
func applyPatches(c *input.Cluster, objects byAddon, pools nodepool.Set, report *problem.Report) problem.Locator {
	if len(c.Config.Patches) == 0 {
		return nil
	}
	var all []*kube.Object
	for _, addon := range slices.Sorted(maps.Keys(objects)) {
		all = append(all, objects[addon]...)
	}
	all, movedBy := patch.Apply(c, all, report)
	for addon := range objects {
		objects[addon] = kube.OfAddon(all, addon)
	}
	for _, object := range pools.ShippedObjects() {
		object.Final = kube.Find(all, object.Final)
	}
	return movedBy
}

// withPause returns an object or a patch as it is or, if it is that of a paused pool, a copy with the budget that pauses it.
func withPause(decided *resolve.Decisions, object *kube.Object) *kube.Object {
	if object.GetKind() != kube.NodePool || !drift.IsPaused(decided.Cluster.Facts, object.GetName()) {
		return object
	}
	return drift.SetBudgets(object.DeepCopy(), drift.Paused(drift.Budgets(object)))
}
