package generator

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/patch"
)

// byAddon has the objects that each addon ships.
type byAddon = map[names.Addon][]*kube.Object

func label(objects byAddon) (err error) {
	for addon, shipped := range objects {
		err = cmp.Or(err, kube.AddLabels(shipped, contents.AddonLabels(addon)))
	}
	return err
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
