package store

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// Channels returns the entries of spec.addons. The spec may be nil.
func Channels(spec *kops.Cluster) []string {
	var channels []string
	if spec != nil {
		for _, addon := range spec.Spec.Addons {
			channels = append(channels, addon.Manifest)
		}
	}
	return channels
}

// OurChannelIn returns the entry that is ours, which it tells by the name of its folder, or "".
func OurChannelIn(channels []string) string {
	for _, channel := range channels {
		if strings.HasSuffix(channel, "/"+names.Manager+"/"+addons.ChannelFile) {
			return channel
		}
	}
	return ""
}

// ChannelURL is where the cluster's package is published.
func (c *Cluster) ChannelURL() string { return c.PublishDir().Join(addons.ChannelFile).Path() }

// ChannelCopy returns the channel that the cluster lists if that is a copy which the user keeps, and else "".
func (c *Cluster) ChannelCopy() string {
	listed := OurChannelIn(append(Channels(c.Spec), Channels(c.Completed)...))
	if path, err := Path(listed); err == nil && path.Path() == c.ChannelURL() {
		return ""
	}
	return listed
}

// PublishDir is the folder of the cluster's package.
func (c *Cluster) PublishDir() vfs.Path { return c.ConfigBase.Join(names.PublishDir) }

// Folder returns the place of the cluster's package. It is read once.
func (c *Cluster) Folder(ctx context.Context) (*Folder, error) {
	c.folderMutex.Lock()
	defer c.folderMutex.Unlock()
	if c.folder != nil {
		return c.folder, nil
	}
	folder, err := OpenFolder(ctx, c.PublishDir())
	if err != nil {
		return nil, err
	}
	if p := folder.inForce; p != nil && p.Cluster != c.Name {
		return nil, fmt.Errorf("%s holds the package of %s, not of %s; give each cluster a configBase of its own", folder.ChannelURL(), p.Cluster, c.Name)
	}
	if folder.Damage != nil {
		folder.Damage.cluster = c
	}
	c.folder = folder
	return folder, nil
}
