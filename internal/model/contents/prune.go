package contents

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	channels "k8s.io/kops/channels/pkg/api"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

var (
	accountKinds = []string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}

	// CRDs are never pruned: one takes all its objects with it, and they take their nodes.
	// A ServiceMonitor is pruned only by an addon that ships one, since kops fails on a kind that has no CRD.
	prunedKinds = map[names.Addon][]string{
		names.ControllerAddon: slices.Concat([]string{kube.Deployment, "Service", "PodDisruptionBudget"}, accountKinds),
		names.PatcherAddon:    slices.Concat([]string{"CronJob", kube.ConfigMap}, accountKinds),
		names.Pools:           {kube.NodePool, kube.NodeClass},
		names.AddedPools:      {kube.NodePool, kube.NodeClass},
	}
)

// AddonLabels are on every object of an addon, and on no one else's.
func AddonLabels(addon names.Addon) map[string]string {
	return map[string]string{names.AddonLabel: addon.Name(), names.ManagedByLabel: names.Manager}
}

// PoolAddon returns the addon with which the package's channel prunes pools of ours, or "" if it has none.
func (p *Package) PoolAddon() names.Addon {
	return lists.First(names.Addons, func(addon names.Addon) bool {
		_, shipped := p.Files[ManifestFile(addon)]
		return shipped && addon.HasPools()
	})
}

// Prunes reports whether the package's channel deletes an object of ours that the package does not have.
func (p *Package) Prunes(object *kube.Object) bool {
	return slices.ContainsFunc(p.Channel, func(spec *channels.AddonSpec) bool {
		return *spec.Name == kube.AddonOf(object).Name() && spec.Prune != nil &&
			slices.ContainsFunc(spec.Prune.Kinds, func(rule channels.PruneKindSpec) bool { return rule.Kind == object.GetKind() })
	})
}

func prune(addon names.Addon, extraKinds []string) *channels.PruneSpec {
	rules := pruneRules(addon, slices.Concat(prunedKinds[addon], extraKinds))
	if addon == names.ControllerAddon {
		// After a move from extend mode, the patcher would go on patching our Deployment.
		rules = append(rules, pruneRules(names.PatcherAddon, prunedKinds[names.PatcherAddon])...)
	}
	if len(rules) == 0 {
		return nil
	}
	return &channels.PruneSpec{Kinds: rules}
}

func pruneRules(addon names.Addon, kinds []string) []channels.PruneKindSpec {
	rules := make([]channels.PruneKindSpec, len(kinds))
	for i, name := range kinds {
		kind := kube.KindNamed(name)
		rules[i] = channels.PruneKindSpec{Group: kind.Resource.Group, Kind: name, LabelSelector: labels.FormatLabels(AddonLabels(addon))}
		if kind.Namespaced {
			rules[i].Namespaces = []string{names.Namespace}
		}
	}
	return rules
}
