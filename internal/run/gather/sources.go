package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/pkg/apis/kops"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Sources returns what a render of the cluster needs besides the user's files, which may be none:
// the Cluster, its groups, the config in force and the facts, less what the files bring.
func Sources(ctx context.Context, c *state.Cluster, files Files) ([]generator.Source, error) {
	if err := files.Check(c.Name); err != nil {
		return nil, err
	}
	given := files.Contents(c.Name)
	if !c.HasGivenSpecs {
		c.Overridden = overridden(c, given)
	}
	sources, err := specSources(c, given)
	if err != nil {
		return nil, err
	}
	if given.Config == nil {
		config, err := storedConfig(ctx, c, given.Cluster)
		if err != nil {
			return nil, err
		}
		sources = append(sources, config...)
	}
	stored := Scan(sources).Contents(c.Name)
	if c.Config = given.ConfigAt; given.Config == nil {
		c.Config = stored.ConfigAt
	}
	if given.Facts != nil {
		return sources, nil
	}
	if _, err := c.Connect(ctx); err != nil {
		return nil, err
	}
	facts, err := lookUpFacts(ctx, c, poolGroups(given, stored))
	if err != nil {
		return nil, err
	}
	data, err := yaml.Marshal(facts)
	return append(sources, generator.Source{Name: "the facts of " + c.Name, Data: data}), err
}

func overridden(c *state.Cluster, given input.Contents) []string {
	var differing []string
	if given.Cluster != nil && !store.IsSubset(given.Cluster.Spec, c.Spec.Spec) {
		differing = append(differing, "Cluster "+c.Name)
	}
	for _, group := range given.Groups {
		if !slices.ContainsFunc(c.Groups, func(stored *kops.InstanceGroup) bool {
			return stored.Name == group.Name && store.IsSubset(group.Spec, stored.Spec)
		}) {
			differing = append(differing, "InstanceGroup "+group.Name)
		}
	}
	return differing
}

// specSources returns the Cluster and groups that the files lack. Files with a Cluster and any group are
// taken for the whole spec, so that a group which is missing from them is seen to go.
// That is not so for `apply`, which deletes no group.
func specSources(c *state.Cluster, given input.Contents) ([]generator.Source, error) {
	var sources []generator.Source
	if given.Cluster == nil {
		sources = append(sources, generator.Source{Name: c.SpecFile.Name, Data: c.SpecFile.Data})
	} else if len(given.Groups) > 0 && !c.HasGivenSpecs {
		return nil, nil
	}
	for i, group := range c.Groups {
		if slices.ContainsFunc(given.Groups, func(g *input.Group) bool { return g.Name == group.Name }) {
			continue
		}
		source := generator.Source{Name: c.GroupFiles[i].Name, Data: c.GroupFiles[i].Data}
		// kops goes by the folder, whatever the label says.
		if group.Labels[kops.LabelClusterName] != c.Name {
			if err := edit(&source, func(object map[string]any) error {
				return unstructured.SetNestedField(object, c.Name, "metadata", "labels", kops.LabelClusterName)
			}); err != nil {
				return nil, err
			}
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func storedConfig(ctx context.Context, c *state.Cluster, given *input.Cluster) ([]generator.Source, error) {
	last, err := c.LastPackage(ctx)
	if err != nil {
		return nil, err
	}
	if last == nil {
		// A damaged folder had a config, which must not be taken to be empty.
		folder, err := c.Folder(ctx)
		if err == nil {
			_, err = folder.Package()
		}
		c.ConfigAssumed = true
		return nil, err
	}
	source := generator.Source{Name: "the stored config of " + c.Name, Data: cmp.Or(c.Earlier, last).Files[addons.ConfigFile]}
	if given != nil && given.Interruption != nil {
		// The stored value would outrank what the user has just written in the Cluster.
		err = edit(&source, func(object map[string]any) error {
			unstructured.RemoveNestedField(object, "spec", "interruption", "enabled")
			return nil
		})
	}
	return []generator.Source{source}, err
}

func edit(source *generator.Source, change func(map[string]any) error) error {
	var object unstructured.Unstructured
	err := yaml.Unmarshal(source.Data, &object)
	if err == nil {
		err = change(object.Object)
	}
	if err == nil {
		source.Data, err = yaml.Marshal(object.Object)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source.Name, err)
	}
	return nil
}

// poolGroups returns the groups whose facts a render can need. AWS is not asked about the others.
func poolGroups(given, stored input.Contents) []*kops.InstanceGroup {
	cluster, config := cmp.Or(given.Cluster, stored.Cluster, &input.Cluster{}), cmp.Or(given.Config, stored.Config)
	groups := lists.Map(slices.Concat(given.Groups, stored.Groups), func(group *input.Group) *kops.InstanceGroup { return group.InstanceGroup })
	return lists.Filter(groups, func(group *kops.InstanceGroup) bool { return resolve.WantsPool(cluster.Cluster, config, group) })
}
