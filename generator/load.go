package generator

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/kops/v1alpha2"
	"k8s.io/kops/pkg/kopscodecs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// A Source is a YAML or JSON file with any of: kops Clusters and InstanceGroups, KarpenterAddon configs, Facts, and Karpenter's CRDs.
type Source struct {
	// Name stands for the file in messages.
	Name string
	Data []byte
	// InFolder says that the file was found in a folder, and not named. It then gets no warning if it holds none of the above.
	InFolder bool
}

// An Input is all that is known of one cluster. Load or LoadObjects makes it; its fields are options to set before Generate.
type Input struct {
	// Interruption turns interruption handling on or off, whatever the sources say.
	Interruption *bool
	// AccountID and KopsVersion take the place of those facts.
	AccountID   string
	KopsVersion string
	// Strict makes every warning an error.
	Strict bool
	// KopsAddon is the manifest of the karpenter.sh addon that kops published.
	// In extend mode, pools and patches are then checked against the CRDs in it.
	KopsAddon []byte
	// Published is the cluster's package in force, if any. A controller.version of the same minor version takes its CRDs, unless the sources have some.
	// An image that it has already needs no note on copying it to the cluster's registry.
	Published *addons.Package
	// FactsLookedUp says that the facts come from the state store and AWS. It changes only the advice for one that is missing.
	FactsLookedUp bool
	// RecordKopsPools has the package record what kops renders its own pools from, so that a comparison sees edits to them.
	// Without KopsAddon it always does. With it, the package is by default one that such edits leave as it is.
	RecordKopsPools bool

	cluster *input.Cluster
	// fileWarnings are about the sources, and belong to no one cluster.
	fileWarnings []problem.Problem
}

// ClusterName returns the name of the cluster.
func (in *Input) ClusterName() string {
	if in.cluster == nil {
		return ""
	}
	return in.cluster.Name
}

// Load reads sources, and returns an Input for each Cluster in them, by name.
//
// Faults in one cluster's documents are left for Generate to return, so that they do not hide the
// other clusters. Any other fault could have cost a cluster its groups or its config, and so its pools:
// then Load returns no input, and a Problems with all the faults that it saw.
func Load(sources ...Source) ([]*Input, error) {
	return load(parallel.Map(sources, func(s Source) *input.Loader { return input.Parse(s.Name, s.Data, s.InFolder) }))
}

func load(files []*input.Loader) ([]*Input, error) {
	var loader input.Loader
	for _, file := range files {
		loader.Add(file)
	}
	clusters := loader.Clusters()

	if loader.Report.Failed() {
		for _, c := range clusters {
			loader.Report.Add(&c.Report)
		}
		return nil, problem.Sorted(loader.Report.Errors)
	}
	inputs := lists.Map(clusters, func(c *input.Cluster) *Input { return &Input{cluster: c, fileWarnings: loader.Report.Warnings} })
	return inputs, nil
}

// Objects are the documents of one cluster, as Go values.
type Objects struct {
	// Cluster and InstanceGroups are as kops stores them, before it fills in its defaults.
	Cluster        *kops.Cluster
	InstanceGroups []*kops.InstanceGroup
	// Config and Facts may be nil. Their APIVersion and Kind may be left empty.
	Config *api.Config
	Facts  *api.Facts
	// CRDs is a manifest with the CRDs of the release that the config's controller.version names, if that needs any.
	CRDs string
}

// LoadObjects is Load for a program that has the objects in hand. It does not change them, and keeps no reference to them.
//
// The File of a Problem names the object, as in "InstanceGroup workers", and its Line is zero.
// The Field of a kops object is as `kops get -o yaml` spells it.
func LoadObjects(objects Objects) (*Input, error) {
	// The objects take the way of the files, so that both have the same checks and give the same package.
	var files []*input.Loader
	var report problem.Report
	add := func(name string, value any) {
		if data, err := encode(value); err != nil {
			report.Error("wrong-type", problem.Location{File: name}, "cannot be written as YAML: %v", err)
		} else {
			files = append(files, input.ParseEncoded(name, data))
		}
	}

	if objects.Cluster == nil {
		report.Error("missing-field", problem.Location{Field: "Objects.Cluster"}, "this is nil; pass the kops Cluster")
	} else {
		add(objectName("Cluster", objects.Cluster.Name), objects.Cluster)
	}
	for i, group := range objects.InstanceGroups {
		if group == nil {
			report.Error("empty-item", problem.Location{Field: fmt.Sprintf("Objects.InstanceGroups[%d]", i)}, "this is nil; remove it")
		} else {
			add(objectName("InstanceGroup", group.Name), group)
		}
	}
	if objects.Config != nil {
		config := *objects.Config
		config.APIVersion, config.Kind = cmp.Or(config.APIVersion, api.Version), cmp.Or(config.Kind, api.ConfigKind)
		add(api.ConfigKind, config)
	}
	if objects.Facts != nil {
		facts := *objects.Facts
		facts.APIVersion, facts.Kind = cmp.Or(facts.APIVersion, api.Version), cmp.Or(facts.Kind, api.FactsKind)
		add(api.FactsKind, facts)
	}
	if objects.CRDs != "" {
		files = append(files, input.Parse("Objects.CRDs", []byte(objects.CRDs), false))
	}
	if report.Failed() {
		return nil, problem.Sorted(report.Errors)
	}

	inputs, err := load(files)
	if err != nil {
		return nil, err
	}
	return inputs[0], nil
}

func objectName(kind, name string) string { return kind + " " + cmp.Or(name, "without a name") }

func encode(value any) (data []byte, err error) {
	if object, isKops := value.(runtime.Object); isKops {
		// kops stores v1alpha2, which alone has every field. Its conversions write to their input.
		if value, err = kopscodecs.Scheme.ConvertToVersion(object.DeepCopyObject(), v1alpha2.SchemeGroupVersion); err != nil {
			return nil, err
		}
	}
	return kube.MarshalValue(value)
}
