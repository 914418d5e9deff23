package input

import (
	"cmp"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// Contents is what the files say of one cluster, whether or not that is enough to render it.
// It decides what the state store must add. Each part may be missing.
type Contents struct {
	Cluster *Cluster
	Groups  []*Group
	Config  *api.ConfigSpec
	Facts   *api.FactsSpec
	// ConfigAt is the config's document, which also shows what is set to a zero value.
	ConfigAt yamldoc.Place
}

// ClusterNames lists the Clusters in the files.
func (l *Loader) ClusterNames() []string {
	return lists.Set(lists.Map(l.clusters, func(c *Cluster) string { return c.Name }))
}

// Contents returns the documents that Clusters would give to the named cluster.
func (l *Loader) Contents(name string) Contents {
	var contents Contents
	if config := inherited(documentFor(l.configs, name), documentFor(l.configs, "")); config != nil {
		contents.Config, contents.ConfigAt = &config.spec, config.at
	}
	if facts := cmp.Or(documentFor(l.facts, name), documentFor(l.facts, "")); facts != nil {
		contents.Facts = &facts.spec
	}
	contents.Cluster = lists.First(l.clusters, func(c *Cluster) bool { return c.Name == name })
	for _, g := range l.groups {
		if label := g.Labels[kops.LabelClusterName]; label == name || label == "" {
			contents.Groups = append(contents.Groups, g)
		}
	}
	return contents
}

func documentFor[Spec any](docs []*ownDocument[Spec], cluster string) *ownDocument[Spec] {
	return lists.First(docs, func(doc *ownDocument[Spec]) bool { return doc.cluster == cluster })
}
