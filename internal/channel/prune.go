package channel

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kops/channels/pkg/api"

	"github.com/kops-karpenter/kops-karpenter/internal/layout"
)

// A Kind is a kind of object that an addon prunes.
type Kind struct {
	Group, Kind string
	Namespaced  bool
}

// ServiceMonitor is pruned only by an addon that ships one: to list a kind that has no CRD is an error.
var ServiceMonitor = Kind{"monitoring.coreos.com", "ServiceMonitor", true}

const rbac = "rbac.authorization.k8s.io"

var (
	accountKinds = []Kind{
		{"", "ServiceAccount", true},
		{rbac, "ClusterRole", false},
		{rbac, "ClusterRoleBinding", false},
		{rbac, "Role", true},
		{rbac, "RoleBinding", true},
	}

	// CRDs are never pruned: one takes all its objects with it, and they take their nodes.
	prunedKinds = map[layout.Addon][]Kind{
		layout.ControllerAddon: slices.Concat([]Kind{{"apps", "Deployment", true}, {"", "Service", true}, {"policy", "PodDisruptionBudget", true}}, accountKinds),
		layout.PatcherAddon:    slices.Concat([]Kind{{"batch", "CronJob", true}, {"", "ConfigMap", true}}, accountKinds),
		layout.Pools:           {{"karpenter.sh", "NodePool", false}, {"karpenter.k8s.aws", "EC2NodeClass", false}},
	}
)

// Labels are on every object of an addon, and on no one else's.
func Labels(addon layout.Addon) map[string]string {
	return map[string]string{layout.AddonLabel: addon.Name(), layout.ManagedByLabel: layout.Manager}
}

func prune(addon layout.Addon, extra []Kind) *api.PruneSpec {
	rules := pruneRules(addon, slices.Concat(prunedKinds[addon], extra))
	if addon == layout.ControllerAddon {
		// After a move from extend mode, the patcher would go on patching our Deployment.
		rules = append(rules, pruneRules(layout.PatcherAddon, prunedKinds[layout.PatcherAddon])...)
	}
	if len(rules) == 0 {
		return nil
	}
	return &api.PruneSpec{Kinds: rules}
}

func pruneRules(addon layout.Addon, kinds []Kind) []api.PruneKindSpec {
	rules := make([]api.PruneKindSpec, len(kinds))
	for i, kind := range kinds {
		rules[i] = api.PruneKindSpec{Group: kind.Group, Kind: kind.Kind, LabelSelector: labels.FormatLabels(Labels(addon))}
		if kind.Namespaced {
			rules[i].Namespaces = []string{layout.Namespace}
		}
	}
	return rules
}
