package generator

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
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
	return load(parallel.Map(sources, func(s Source) *input.File { return input.Parse(s.Name, s.Data, s.InFolder) }))
}

func load(files []*input.File) ([]*Input, error) {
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
