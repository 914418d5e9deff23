// Package gather collects what a render needs and the user's files lack, from the state store and AWS.
package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Files are the user's input files.
type Files struct {
	*input.Loader
	sources []generator.Source
}

// Scan finds the documents in sources. What is wrong with them is left for Load to report.
func Scan(sources []generator.Source) Files {
	var loader input.Loader
	for _, source := range sources {
		loader.Add(input.Parse(source.Name, source.Data, source.InFolder))
	}
	return Files{&loader, sources}
}

// Broken reports whether a file cannot be read, and so may hold anything.
func (f Files) Broken() bool { return f.Report.Failed() }

// HaveFacts reports whether the files bring the facts of a cluster.
func (f Files) HaveFacts(cluster string) bool { return f.Contents(cluster).Facts != nil }

// Specs returns the documents of a cluster's Cluster and groups, as they are written.
func (f Files) Specs(cluster string) (documents []*kube.Object) {
	given := f.Contents(cluster)
	if given.Cluster != nil {
		documents = append(documents, given.Cluster.At.Object())
	}
	for _, group := range given.Groups {
		documents = append(documents, group.At.Object())
	}
	return documents
}

// Check refuses files that hold Clusters, but not the named one.
func (f Files) Check(cluster string) error {
	if names := f.ClusterNames(); len(names) > 0 && !slices.Contains(names, cluster) {
		return fmt.Errorf("the cluster is %s, but the files hold %s", cluster, strings.Join(names, ", "))
	}
	return nil
}

// A Query asks for the inputs of clusters in a state store.
type Query struct {
	Files Files
	// Options sets the options of each input.
	Options func(*generator.Input)
}

// Inputs returns an input for each of the clusters: the files, and what they lack from the state store and AWS.
func (q Query) Inputs(ctx context.Context, clusters ...*state.Cluster) ([]*generator.Input, error) {
	sources := slices.Clone(q.Files.sources)
	byName := map[string]*state.Cluster{}
	for _, c := range clusters {
		stored, err := Sources(ctx, c, q.Files)
		if err != nil {
			return nil, err
		}
		sources, byName[c.Name] = append(sources, stored...), c
	}
	inputs, err := generator.Load(sources...)
	if err != nil {
		return nil, err
	}
	inputs = slices.DeleteFunc(inputs, func(in *generator.Input) bool { return byName[in.ClusterName()] == nil })
	for _, in := range inputs {
		q.Options(in)
		c := byName[in.ClusterName()]
		in.KopsVersion, in.FactsLookedUp = cmp.Or(in.KopsVersion, c.NextKopsVersion), !q.Files.HaveFacts(c.Name)
		if err := addKopsAddon(ctx, c, in); err != nil {
			return nil, err
		}
		// A render that needs no CRDs can do without a damaged folder, and one that needs them asks for them.
		in.Published, _ = c.LastPackage(ctx)
	}
	return inputs, nil
}

// addKopsAddon has an input checked against the CRDs that kops has published, unless it is for another version of kops.
func addKopsAddon(ctx context.Context, c *state.Cluster, in *generator.Input) (err error) {
	asked, askedErr := release.Parse(in.KopsVersion)
	applied, appliedErr := release.Parse(c.KopsVersion)
	if askedErr != nil || appliedErr == nil && asked.Line() == applied.Line() {
		in.KopsAddon, err = c.BootstrapAddon(ctx, store.KarpenterAddon)
	}
	return err
}
