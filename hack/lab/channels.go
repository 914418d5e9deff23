package lab

import (
	"errors"
	"slices"

	"k8s.io/kops/channels/pkg/api"
	"sigs.k8s.io/yaml"
)

// bootstrapAddons are the addons of kops that matter here. The others would wait for nodes.
var bootstrapAddons = []string{"karpenter.sh", "cluster-addons.kops.k8s.io"}

// Channels prepares one pass of the stock channels program over a channel.
func (l *Lab) Channels(url string) *Command {
	l.t.Helper()
	l.need(l.Kube != nil, "StartKubernetes")
	return l.Tool("channels", "apply", "channel", url, "--yes")
}

// ApplyChannel repeats Channels until it succeeds, as a control plane does: objects may come before their CRDs.
func (l *Lab) ApplyChannel(url string) {
	l.t.Helper()
	Eventually(l.t, "channels to apply "+url, func() error {
		if result := l.Channels(url).Run(); result.ExitCode != 0 {
			return errors.New(result.String())
		}
		return nil
	})
}

// ApplyBootstrap applies BootstrapChannel.
func (l *Lab) ApplyBootstrap(moreAddons ...string) {
	l.t.Helper()
	l.ApplyChannel(l.BootstrapChannel(moreAddons...))
}

// BootstrapChannel returns the URL of a copy of the channel that kops last published,
// cut down to Karpenter, the additional objects and any other addons that are named.
func (l *Lab) BootstrapChannel(moreAddons ...string) string {
	l.t.Helper()
	dir := l.ConfigBase() + "/addons/"
	data, found := l.ReadS3(dir + "bootstrap-channel.yaml")
	l.need(found, "CreateCluster")
	var channel api.Addons
	l.check(yaml.Unmarshal(data, &channel))

	channel.Spec.Addons = slices.DeleteFunc(channel.Spec.Addons, func(addon *api.AddonSpec) bool {
		return !slices.Contains(bootstrapAddons, *addon.Name) && !slices.Contains(moreAddons, *addon.Name)
	})
	for _, addon := range channel.Spec.Addons {
		addon.Manifest = new(dir + *addon.Manifest)
	}
	data, err := yaml.Marshal(channel)
	l.check(err)
	return "file://" + l.WriteFile("bootstrap-channel.yaml", string(data))
}
