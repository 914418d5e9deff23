// Package assemble turns checked objects and AWS resources into the files of a package.
package assemble

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// Parts are what a render has made.
type Parts struct {
	Objects map[names.Addon][]*kube.Object
	// Tasks are the AWS resources.
	Tasks []*kube.Object
	// Files are those that are ready, such as patches and IAM documents. Package adds the rest to them.
	Files map[string][]byte
}

// Package writes the parts out, with the channel, the Terraform module and the inputs.
func (p Parts) Package(decided *resolve.Decisions) (*addons.Package, error) {
	if decided.Controller.Ours {
		p.Files[contents.ManifestFile(names.CRDs)] = decided.CRDs.Manifest()
	}
	if err := errors.Join(p.addChannel(decided), p.addTasks(), p.addInputs(decided)); err != nil {
		return nil, err
	}
	delivery := ""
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
		Files: p.Files,
	}, nil
}

func (p Parts) addChannel(decided *resolve.Decisions) (err error) {
	for addon, objects := range p.Objects {
		if p.Files[contents.ManifestFile(addon)], err = kube.Marshal(objects...); err != nil {
			return err
		}
	}
	if decided.ExternalDelivery {
		return contents.AddKustomization(p.Files)
	}
	alsoPrune := map[names.Addon][]string{names.Objects: decided.Facts.Known.History.ObjectKinds}
	if decided.Controller.ServiceMonitor.Enabled {
		alsoPrune[decided.Controller.Addon()] = []string{kube.ServiceMonitor}
	}
	p.Files[addons.ChannelFile], err = contents.BuildChannel(p.Files, alsoPrune)
	return err
}

func (p Parts) addTasks() (err error) {
	if p.Files[addons.TasksFile], err = kube.Marshal(p.Tasks...); err != nil {
		return err
	}
	// The Terraform module is made from the same tasks that `update` reads, so that the two make the same resources.
	resources, err := contents.ResourcesOf(p.Tasks, p.Files)
	if err != nil {
		return err
	}
	module, err := terraform.Module(resources)
	maps.Copy(p.Files, module)
	return err
}

// addInputs stores the config in force and the facts, with which the same cluster renders to the same package.
func (p Parts) addInputs(decided *resolve.Decisions) (err error) {
	metadata := api.Metadata{Name: decided.Cluster.Name}
	config := api.Config{APIVersion: api.Version, Kind: api.ConfigKind, Metadata: metadata}
	// By way of JSON, an empty list becomes none, as it does when the stored config is read. The next render then gives the same bytes.
	if err := kube.Convert(decided.Cluster.Config, &config.Spec); err != nil {
		return err
	}
	config.Spec.Interruption.Enabled = decided.Interruption.Flag
	if p.Files[addons.ConfigFile], err = kube.MarshalValue(config); err != nil {
		return err
	}
	p.Files[addons.FactsFile], err = kube.MarshalValue(api.Facts{APIVersion: api.Version, Kind: api.FactsKind, Metadata: metadata, Spec: decided.Facts.Known})
	return err
}
