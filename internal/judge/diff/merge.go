package diff

import (
	"cmp"
	"fmt"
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

// condensed returns the report as people read it: what is the same for several pools or objects is said once, for all of them.
func (r *Report) condensed() *Report {
	short := *r
	short.Effects = Condense(r.Effects)
	short.Changes = together(r.Changes,
		func(c Change) string {
			if len(c.Fields) == 0 {
				return ""
			}
			return compact([]any{c.Action, c.Kind, c.Summary, c.Fields, c.Clusters})
		},
		func(first *Change, other Change) { first.Name += ", " + other.Name })
	return &short
}

// Condense joins the effects that differ only in their pools, so that each prints as one line.
func Condense(effects []Effect) []Effect {
	return together(effects,
		func(e Effect) string {
			if e.Pool == "" {
				return ""
			}
			return fmt.Sprintf("%q", []any{e.words(), e.Reason, e.Subjects, e.Clusters})
		},
		func(first *Effect, other Effect) { first.otherPools = append(first.otherPools, other.Pool) })
}

// together joins each item to the first that has its key. An item whose key is empty stays alone.
func together[T any](items []T, keyOf func(T) string, join func(first *T, other T)) []T {
	var joined []T
	first := map[string]int{}
	for _, item := range items {
		key := keyOf(item)
		if i, seen := first[key]; seen && key != "" {
			join(&joined[i], item)
			continue
		}
		first[key], joined = len(joined), append(joined, item)
	}
	return joined
}

// Brief returns the text without the changed fields, if those take more than a number of lines, and whether it has left them out.
func (r *Report) Brief(mostLines int) (text string, shortened bool) {
	lines := 0
	for _, change := range r.condensed().Changes {
		lines += len(change.lines())
	}
	if lines <= mostLines {
		return r.String(), false
	}
	brief := *r
	brief.Changes = nil
	return brief.String(), true
}
