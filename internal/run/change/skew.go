package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

const ignoreSkew = "--ignore-kubelet-version-skew"

// checkSkew keeps nodes from getting a newer Kubernetes than the control plane runs. kops sees to that itself, but only
// through the context that has the cluster's name. Without it kops says nothing, and Karpenter would replace every node.
func checkSkew(ctx context.Context, k kopscli.Program, c *state.Cluster, s *state.State) error {
	_, unseen := s.LiveObjects()
	if unseen == nil && s.Commands.Context != c.Name {
		unseen = fmt.Errorf("kops does not use the context %q", s.Commands.Context)
	}
	if unseen == nil || slices.Contains(k.Flags, ignoreSkew) || slices.Contains(k.Flags, ignoreSkew+"=true") {
		return nil
	}
	for _, group := range c.Groups {
		data, err := c.NodeConfig(ctx, group.Name)
		var config struct{ KubernetesVersion string }
		if err := cmp.Or(err, yaml.Unmarshal(data, &config)); err != nil {
			return fmt.Errorf("the node config of %s: %w", group.Name, err)
		}
		if next := c.Spec.Spec.KubernetesVersion; release.IsNewerMinor(next, config.KubernetesVersion) {
			return fmt.Errorf("the nodes of %s could get Kubernetes %s before the control plane has it, since kops may not see the cluster: %w\n"+
				"Run this with a working context named %s. If the control plane has rolled, you can end the command with `-- %s` instead",
				group.Name, next, unseen, c.Name, ignoreSkew)
		}
	}
	return nil
}
