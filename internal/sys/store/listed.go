package store

import (
	"strings"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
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
	return lists.First(channels, func(channel string) bool {
		return strings.HasSuffix(channel, "/"+names.Manager+"/"+addons.ChannelFile)
	})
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
