package store

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
)

// The addons of kops's bootstrap channel that concern us.
const (
	// KarpenterAddon is kops's own Karpenter.
	KarpenterAddon = "karpenter.sh"
	// AdditionalAddon carries the additional objects.
	AdditionalAddon = "cluster-addons.kops.k8s.io"
)

// OursIn returns our objects in the manifest of AdditionalAddon.
func OursIn(manifest []byte) ([]*unstructured.Unstructured, error) {
	shipped, err := parseAdditional(manifest)
	if err != nil {
		return nil, fmt.Errorf("addon %s: %w", AdditionalAddon, err)
	}
	return shipped.Ours, nil
}

// BootstrapAddon returns the manifest of one of kops's addons, or nil.
// It goes by the channel, since kops leaves behind the manifest of an addon that it drops.
func (c *Cluster) BootstrapAddon(ctx context.Context, name string) ([]byte, error) {
	dir := c.ConfigBase.Join("addons")
	index := dir.Join("bootstrap-channel.yaml")
	data, err := c.kopsFile(ctx, index)
	if err != nil || data == nil {
		return nil, err
	}
	specs, err := contents.ParseChannel(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", index.Path(), err)
	}
	for _, spec := range specs {
		if *spec.Name != name {
			continue
		}
		manifest, err := c.kopsFile(ctx, dir.Join(*spec.Manifest))
		if err == nil && manifest == nil {
			err = fmt.Errorf("%s lists %s, which is missing; have kops update the cluster", index.Path(), *spec.Manifest)
		}
		return manifest, err
	}
	return nil, nil
}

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
