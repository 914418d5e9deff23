package generator

import (
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/api"
	"github.com/kops-karpenter/kops-karpenter/internal/channel"
	"github.com/kops-karpenter/kops-karpenter/internal/cloudspec"
	"github.com/kops-karpenter/kops-karpenter/internal/layout"
	"github.com/kops-karpenter/kops-karpenter/internal/manifest"
	"github.com/kops-karpenter/kops-karpenter/internal/terraform"
)

// assemble turns the checked draft into files.
func (d *draft) assemble() (*addons.Package, error) {
	if err := inOrder(d.addChannel, d.addTasks, d.addInputs); err != nil {
		return nil, err
	}
	plan := d.plan
	return &addons.Package{
		Metadata: addons.Metadata{
			Cluster:           plan.Cluster.Name,
			Mode:              plan.Mode,
			KopsVersion:       plan.Kops.Version.String(),
			KarpenterVersion:  plan.Karpenter.Version.String(),
			AccountID:         plan.Account.ID,
			Region:            plan.Account.Region,
			ConfigBase:        strings.TrimSuffix(plan.Cluster.Spec.ConfigStore.Base, "/"),
			InterruptionQueue: plan.Interruption.Queue,
			KopsPools:         plan.Pools.OfKops,
			AssumedFacts:      slices.Sorted(slices.Values(plan.Facts.Assumed)),
		},
		Files: d.files,
	}, nil
}

func (d *draft) addChannel() (err error) {
	for addon, objects := range d.objects {
		if d.files[addon.File()], err = manifest.Marshal(objects...); err != nil {
			return err
		}
	}
	alsoPrune := map[layout.Addon][]channel.Kind{}
	if d.plan.Controller.ServiceMonitor.Enabled {
		alsoPrune[d.mainAddon()] = []channel.Kind{channel.ServiceMonitor}
	}
	d.files[layout.ChannelFile], err = channel.Build(d.files, alsoPrune)
	return err
}

func (d *draft) addTasks() (err error) {
	if d.files[layout.TasksFile], err = manifest.Marshal(d.tasks...); err != nil {
		return err
	}
	// The module is made from the file as `update` reads it, so the two cannot differ.
	resources, err := cloudspec.Parse(d.files)
	if err != nil {
		return err
	}
	module, err := terraform.Module(resources)
	maps.Copy(d.files, module)
	return err
}

// addInputs stores the config in force and the facts, with which the same cluster renders to the same package.
func (d *draft) addInputs() (err error) {
	metadata := api.Metadata{Name: d.plan.Cluster.Name}
	config := api.Config{APIVersion: layout.APIVersion, Kind: api.ConfigKind, Metadata: metadata, Spec: d.plan.Cluster.Config}
	config.Spec.Interruption.Enabled = d.plan.Interruption.Flag
	if d.files[layout.ConfigFile], err = manifest.MarshalValue(config); err != nil {
		return err
	}
	d.files[layout.FactsFile], err = manifest.MarshalValue(api.Facts{APIVersion: layout.APIVersion, Kind: api.FactsKind, Metadata: metadata, Spec: d.plan.Facts.Known})
	return err
}
