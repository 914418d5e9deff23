package generator

import (
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/terraform"
)

// assemble turns the checked draft into files.
func (d *draft) assemble() (*addons.Package, error) {
	if err := inOrder(d.addChannel, d.addTasks, d.addInputs); err != nil {
		return nil, err
	}
	decided, delivery := d.decided, ""
	if decided.ExternalDelivery {
		delivery = api.DeliveryExternal
	}
	return &addons.Package{
		Metadata: addons.Metadata{
			Cluster:           decided.Cluster.Name,
			Mode:              decided.Mode,
			KopsVersion:       decided.Kops.Version.String(),
			KarpenterVersion:  decided.Karpenter.Version.String(),
			AccountID:         decided.Account.ID,
			Region:            decided.Account.Region,
			ConfigBase:        strings.TrimSuffix(decided.Cluster.Spec.ConfigStore.Base, "/"),
			Delivery:          delivery,
			InterruptionQueue: decided.Interruption.Queue,
			KopsPools:         decided.Pools.MadeByKops,
			AssumedFacts:      slices.Sorted(slices.Values(decided.Facts.Assumed)),
		},
		Files: d.files,
	}, nil
}

func (d *draft) addChannel() (err error) {
	for addon, objects := range d.objects {
		if d.files[contents.ManifestFile(addon)], err = kube.Marshal(objects...); err != nil {
			return err
		}
	}
	if d.decided.ExternalDelivery {
		return contents.AddKustomization(d.files)
	}
	alsoPrune := map[names.Addon][]string{names.Objects: d.decided.Facts.Known.History.ObjectKinds}
	if d.decided.Controller.ServiceMonitor.Enabled {
		alsoPrune[d.mainAddon()] = []string{kube.ServiceMonitor}
	}
	d.files[addons.ChannelFile], err = contents.BuildChannel(d.files, alsoPrune)
	return err
}

func (d *draft) addTasks() (err error) {
	if d.files[addons.TasksFile], err = kube.Marshal(d.tasks...); err != nil {
		return err
	}
	// The Terraform module is made from the same tasks that `update` reads, so that the two make the same resources.
	resources, err := contents.ResourcesOf(d.tasks, d.files)
	if err != nil {
		return err
	}
	module, err := terraform.Module(resources)
	maps.Copy(d.files, module)
	return err
}

// addInputs stores the config in force and the facts, with which the same cluster renders to the same package.
func (d *draft) addInputs() (err error) {
	metadata := api.Metadata{Name: d.decided.Cluster.Name}
	config := api.Config{APIVersion: api.Version, Kind: api.ConfigKind, Metadata: metadata, Spec: d.decided.Cluster.Config}
	config.Spec.Interruption.Enabled = d.decided.Interruption.Flag
	if d.files[addons.ConfigFile], err = kube.MarshalValue(config); err != nil {
		return err
	}
	d.files[addons.FactsFile], err = kube.MarshalValue(api.Facts{APIVersion: api.Version, Kind: api.FactsKind, Metadata: metadata, Spec: d.decided.Facts.Known})
	return err
}
