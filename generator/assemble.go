package generator

import (
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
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
			KopsPools:         plan.Pools.MadeByKops,
			AssumedFacts:      slices.Sorted(slices.Values(plan.Facts.Assumed)),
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
	alsoPrune := map[names.Addon][]string{}
	if d.plan.Controller.ServiceMonitor.Enabled {
		alsoPrune[d.mainAddon()] = []string{kube.ServiceMonitor}
	}
	d.files[addons.ChannelFile], err = contents.BuildChannel(d.files, alsoPrune)
	return err
}

func (d *draft) addTasks() (err error) {
	if d.files[addons.TasksFile], err = kube.Marshal(d.tasks...); err != nil {
		return err
	}
	// The Terraform module is made from the same file that `update` reads, so that the two make the same resources.
	resources, err := contents.ParseResources(d.files)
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
	config := api.Config{APIVersion: api.Version, Kind: api.ConfigKind, Metadata: metadata, Spec: d.plan.Cluster.Config}
	config.Spec.Interruption.Enabled = d.plan.Interruption.Flag
	if d.files[addons.ConfigFile], err = kube.MarshalValue(config); err != nil {
		return err
	}
	d.files[addons.FactsFile], err = kube.MarshalValue(api.Facts{APIVersion: api.Version, Kind: api.FactsKind, Metadata: metadata, Spec: d.plan.Facts.Known})
	return err
}
