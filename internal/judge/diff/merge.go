package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
)

// merge makes one report of the results, with what clusters have in common in it once.
func merge(pairs []Pair, results []result) *Report {
	report := &Report{Compared: []string{}, Changed: []string{}, Failures: []Failure{}}
	var effects merger[Effect]
	var changes merger[Change]
	var notes merger[Note]
	for i, result := range results {
		name := pairs[i].Name
		report.Compared = append(report.Compared, name)
		if result.err != nil {
			report.Failures = append(report.Failures, Failure{name, result.err.Error()})
			continue
		}
		if len(result.changes) > 0 || len(result.effects) > 0 {
			report.Changed = append(report.Changed, name)
		}
		generalize := placeholders(cmp.Or(pairs[i].New, pairs[i].Old))
		effects.add(name, result.effects, generalize)
		changes.add(name, result.changes, generalize)
		notes.add(name, result.notes, generalize)
	}
	report.Effects = effects.list(func(e *Effect, clusters []string) { e.Clusters = clusters })
	report.Changes = changes.list(func(c *Change, clusters []string) { c.Clusters = clusters })
	report.Notes = notes.list(func(n *Note, clusters []string) { n.Clusters = clusters })
	slices.SortStableFunc(report.Effects, func(a, b Effect) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Pool, b.Pool))
	})
	return report
}

// rank puts the gravest consequence first; within each, what is certain; and within that, pools.
func (e Effect) rank() int {
	rank := 4 * slices.Index(Consequences, e.Consequence)
	if e.May {
		rank += 2
	}
	if e.Pool == "" {
		rank++
	}
	return rank
}

// placeholders returns a replacer for the values by which the same change differs from cluster to cluster.
func placeholders(p *addons.Package) *strings.Replacer {
	var pairs []string
	if p == nil {
		return strings.NewReplacer()
	}
	// Only values with the shape of the real thing, which cannot be mistaken for a part of JSON's syntax or of our words.
	if strings.Contains(p.Cluster, ".") {
		pairs = append(pairs, p.Cluster, "<cluster>", strings.ReplaceAll(p.Cluster, ".", "-"), "<cluster-with-dashes>")
	}
	if p.AccountID != "" && p.Region != "" {
		pairs = append(pairs, ":"+p.AccountID+":", ":<account>:", ":"+p.Region+":"+p.AccountID+":", ":<region>:<account>:", ":"+p.Region+":", ":<region>:")
	}
	return strings.NewReplacer(pairs...)
}

// A merger collects items that are equal but for placeholders.
type merger[T any] struct {
	order  []*shared[T]
	byText map[string]*shared[T]
}

type shared[T any] struct {
	item             T
	literal, general string
	varies           bool
	clusters         []string
}

func (m *merger[T]) add(cluster string, items []T, generalize *strings.Replacer) {
	if m.byText == nil {
		m.byText = map[string]*shared[T]{}
	}
	for _, item := range items {
		literal := compact(item)
		general := generalize.Replace(literal)
		entry, ok := m.byText[general]
		if !ok {
			entry = &shared[T]{item: item, literal: literal, general: general}
			m.byText[general] = entry
			m.order = append(m.order, entry)
		}
		entry.varies = entry.varies || entry.literal != literal
		if n := len(entry.clusters); n == 0 || entry.clusters[n-1] != cluster {
			entry.clusters = append(entry.clusters, cluster)
		}
	}
}

// list returns the items. One shows placeholders only if its clusters differ in them.
func (m *merger[T]) list(setClusters func(*T, []string)) []T {
	items := make([]T, len(m.order))
	for i, entry := range m.order {
		items[i] = entry.item
		if entry.varies {
			var general T
			if jsondoc.Decode(entry.general, &general) == nil {
				items[i] = general
			}
		}
		setClusters(&items[i], entry.clusters)
	}
	return items
}
