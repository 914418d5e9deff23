// Package input reads the user's files into kops's types and ours, and sorts them by cluster.
// It remembers the line of every field, and collects what is wrong, so that the user sees all of it at once.
package input

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// A Cluster is all that the input says about one cluster. Later stages only read it.
type Cluster struct {
	*kops.Cluster
	At KopsPlace
	// Interruption is spec.karpenter.interruption, which kops's types lack.
	Interruption *bool
	Groups       []*Group // by name

	Config   api.ConfigSpec
	ConfigAt yamldoc.Place // its spec
	Facts    api.FactsSpec
	FactsAt  yamldoc.Place // its spec
	// CRDs are all of Karpenter's in the input. They name no cluster, so each takes those that fit its version.
	CRDs []*CRD

	// Fleet has all the clusters of the input, this one included.
	Fleet []*Cluster

	// Report has the problems of the cluster's own documents, and notes on how they were read, where that could surprise.
	Report problem.Report
}

// KopsKarpenter returns spec.karpenter, which standalone mode honours too. It is empty if the Cluster has none.
func (c *Cluster) KopsKarpenter() kops.KarpenterConfig {
	return ptr.Deref(c.Spec.Karpenter, kops.KarpenterConfig{})
}

// A Group is an InstanceGroup.
type Group struct {
	*kops.InstanceGroup
	At KopsPlace

	report problem.Report
}

// An ownDocument is a config or facts, which may be for one cluster or for all.
type ownDocument[Spec any] struct {
	cluster string
	spec    Spec
	at      yamldoc.Place
	report  problem.Report
}

// NoCluster is the code for input that holds no Cluster.
const NoCluster problem.Code = "no-cluster"

// A Loader gathers files, in any order.
type Loader struct {
	// Report has the problems that belong to no one cluster.
	Report problem.Report

	clusters []*Cluster
	groups   []*Group
	configs  []*ownDocument[api.ConfigSpec]
	facts    []*ownDocument[api.FactsSpec]
	crds     []*CRD
}

// Clusters returns each cluster with its groups, config and facts, by name.
func (l *Loader) Clusters() []*Cluster {
	byName := map[string]*Cluster{}
	for _, c := range l.clusters {
		if first, ok := byName[c.Name]; ok {
			first.Report.Error("repeated-object", c.At.Path("metadata.name"), "the cluster %q is also at %s; keep one", c.Name, first.At)
			continue
		}
		byName[c.Name], c.CRDs = c, l.crds
	}
	if len(byName) == 0 {
		if !l.Report.Failed() {
			l.Report.Error(NoCluster, problem.Location{}, "the input holds no kops Cluster; pass the output of `kops get all -o yaml`, or use --name and --state")
		}
		return nil
	}
	l.assignGroups(byName)
	assign(l, byName, api.ConfigKind, l.configs, (*Cluster).setConfig)
	assign(l, byName, api.FactsKind, l.facts, (*Cluster).setFacts)
	fleet := slices.SortedFunc(maps.Values(byName), func(a, b *Cluster) int { return strings.Compare(a.Name, b.Name) })
	for _, c := range fleet {
		c.Fleet = fleet
	}
	return fleet
}

func (l *Loader) assignGroups(clusters map[string]*Cluster) {
	slices.SortStableFunc(l.groups, func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
	for _, g := range l.groups {
		label, at := g.Labels[kops.LabelClusterName], g.At.Path("metadata.labels").Key(kops.LabelClusterName)
		if label == "" && len(clusters) == 1 {
			label = l.clusters[0].Name
		}
		c, found := clusters[label]
		switch {
		case !found && g.report.Failed():
			l.Report.Add(&g.report)
		case !found && label == "":
			l.Report.Error("whose-group", at, "the input has %d clusters, so the group %q needs this label to name its own", len(clusters), g.Name)
		case !found:
			l.unknownCluster(at, label, clusters)
		case len(c.Groups) > 0 && c.Groups[len(c.Groups)-1].Name == g.Name:
			c.Report.Error("repeated-object", g.At.Path("metadata.name"), "the group %q is also at %s; keep one", g.Name, c.Groups[len(c.Groups)-1].At)
		default:
			c.Groups = append(c.Groups, g)
			c.Report.Add(&g.report)
		}
	}
}

func (c *Cluster) setFacts(own, shared *ownDocument[api.FactsSpec]) (usesShared bool) {
	if facts := cmp.Or(own, shared); facts != nil {
		c.Facts, c.FactsAt = facts.spec, facts.at.Key("spec")
		c.Report.Add(&facts.report)
	}
	return own == nil
}

// assign offers each cluster the document that names it, and the one that names none. Either may be nil.
func assign[Spec any](l *Loader, clusters map[string]*Cluster, kind string, docs []*ownDocument[Spec], set func(c *Cluster, own, shared *ownDocument[Spec]) (usesShared bool)) {
	byCluster := map[string]*ownDocument[Spec]{}
	for _, doc := range docs {
		switch first := byCluster[doc.cluster]; {
		case first != nil:
			first.report.Error("repeated-object", doc.at.Key("kind"), "the %s at %s is for the same clusters; merge the two, or name the cluster of each in metadata.name", kind, first.at)
		case doc.cluster != "" && clusters[doc.cluster] == nil:
			l.Report.Add(&doc.report)
			l.unknownCluster(doc.at.Path("metadata.name"), doc.cluster, clusters)
		default:
			byCluster[doc.cluster] = doc
		}
	}
	shared, sharedIsUsed := byCluster[""], false
	for name, c := range clusters {
		sharedIsUsed = set(c, byCluster[name], shared) || sharedIsUsed
	}
	if shared != nil && !sharedIsUsed {
		l.Report.Add(&shared.report)
		fix := "remove it"
		if kind == api.ConfigKind {
			fix = "set spec.inherit: true in those that should be laid over it"
		}
		l.Report.Warn("not-used", shared.at.Key("kind"), "not used: every cluster has a %s of its own; %s", kind, fix)
	}
}

func (l *Loader) unknownCluster(at problem.Locator, name string, clusters map[string]*Cluster) {
	l.Report.Error("unknown-cluster", at, "the input has no cluster %q; %s", name, problem.Suggest(name, slices.Collect(maps.Keys(clusters))))
}

// Explains reports whether a problem that was found while reading may be the cause of a later one.
// That is so if the two are in the same document, and the field of one is or holds that of the other.
func (c *Cluster) Explains(first, later problem.Problem) bool {
	return first.File == later.File && c.documentOf(first) == c.documentOf(later) && (holds(first.Field, later.Field) || holds(later.Field, first.Field))
}

func holds(outer, inner string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (outer == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// documentOf returns the first line of the kops document in which, or after which, a problem is. Ours share no field with those.
func (c *Cluster) documentOf(p problem.Problem) (line int) {
	starts := []yamldoc.Place{c.At.Place}
	for _, g := range c.Groups {
		starts = append(starts, g.At.Place)
	}
	for _, start := range starts {
		if start := start.Locate(); start.File == p.File && start.Line <= p.Line {
			line = max(line, start.Line)
		}
	}
	return line
}
