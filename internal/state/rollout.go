package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/kops/pkg/apis/kops"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// NeedsUpdateAnnotation is how kops and its addons ask for a node to be replaced. Karpenter does not act on it.
const NeedsUpdateAnnotation = "kops.k8s.io/needs-update"

// IsPaused reports whether the rollout of a pool is paused, by a user or for an upgrade.
func (s *State) IsPaused(pool string) bool {
	_, paused := s.Folder.Value.Pauses[pool]
	return paused || s.UpgradingTo() != "" && slices.Contains(s.PoolNames(), pool)
}

// UpgradingTo returns the version of Kubernetes for which the published package pauses all pools, or "".
func (s *State) UpgradingTo() string {
	return s.Package().Facts.UpgradingTo
}

// PoolNames names the pools that the published package and kops's addon have.
func (s *State) PoolNames() []string {
	return lists.Set(kube.NamesOfKind(slices.Concat(s.Package().Objects, s.Bootstrap.Value.KopsAddon), kube.NodePool))
}

// DescribePauses has a sentence for each pause.
func (s *State) DescribePauses() (sentences []string) {
	if version := s.UpgradingTo(); version != "" {
		sentences = append(sentences, fmt.Sprintf("all pools, until `apply` gives the workers Kubernetes %s", version))
	}
	pools, pauses := map[string][]string{}, s.Folder.Value.Pauses
	for _, name := range kube.SortedKeys(pauses) {
		cause := fmt.Sprintf("by %s on %s", pauses[name].By, display.Time(pauses[name].At))
		pools[cause] = append(pools[cause], name)
	}
	for _, cause := range kube.SortedKeys(pools) {
		sentences = append(sentences, display.Series(pools[cause])+", "+cause)
	}
	return sentences
}

// NodesKubernetes returns the version of Kubernetes in the node config of each group of workers that has one.
func (c *Cluster) NodesKubernetes(ctx context.Context) ([]string, error) {
	versions, err := parallel.Calls(c.Groups, func(group *kops.InstanceGroup) (string, error) {
		data, err := c.NodeConfig(ctx, group.Name)
		var config struct{ KubernetesVersion string }
		if err := cmp.Or(err, yaml.Unmarshal(data, &config)); err != nil {
			return "", fmt.Errorf("the node config of %s: %w", group.Name, err)
		}
		return config.KubernetesVersion, nil
	})
	return lists.Without(versions, []string{""}), err
}

// UpgradingTo returns the spec's version of Kubernetes if any worker has an older one, and else "".
// kops holds the workers' version back until the control plane has rolled, but changes the rest of their config at once.
func (c *Cluster) UpgradingTo(ctx context.Context) (string, error) {
	versions, err := c.NodesKubernetes(ctx)
	if next := c.Spec.Spec.KubernetesVersion; slices.ContainsFunc(versions, func(version string) bool { return release.IsNewer(next, version) }) {
		return next, err
	}
	return "", err
}
