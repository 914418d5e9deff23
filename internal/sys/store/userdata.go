package store

import (
	"context"

	"k8s.io/kops/util/pkg/vfs"
)

// The files that kops writes for each group.
const (
	nodeConfigFile = "nodeupconfig.yaml"
	nodeScriptFile = "nodeupscript.sh"
)

func (c *Cluster) groupFile(group, name string) vfs.Path {
	return c.ConfigBase.Join("igconfig", "node", group, name)
}

// NodeScript returns the script that kops wrote for a group with `manager: Karpenter`, or nil.
func (c *Cluster) NodeScript(ctx context.Context, group string) ([]byte, error) {
	return c.kopsFile(ctx, c.groupFile(group, nodeScriptFile))
}

// NodeConfig returns the config that nodeup gets on a node of the group, or nil.
func (c *Cluster) NodeConfig(ctx context.Context, group string) ([]byte, error) {
	return c.kopsFile(ctx, c.groupFile(group, nodeConfigFile))
}
