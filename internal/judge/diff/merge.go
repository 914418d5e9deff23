package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// merge makes one report of the results, with what clusters have in common in it once.
func merge(results []result) *Report {
	report := &Report{
		Compared: []string{}, Changed: []string{}, Failures: []Failure{},
		Effects: shared(results, func(r result) []Effect { return r.effects }, func(e *Effect, clusters []string) { e.Clusters = clusters }),
		Changes: shared(results, func(r result) []Change { return r.changes }, func(c *Change, clusters []string) { c.Clusters = clusters }),
		Notes:   shared(results, func(r result) []Note { return r.notes }, func(n *Note, clusters []string) { n.Clusters = clusters }),
	}
	for _, result := range results {
		report.Compared = append(report.Compared, result.name)
		if result.err != nil {
			report.Failures = append(report.Failures, Failure{result.name, result.err.Error()})
		} else if len(result.changes) > 0 || len(result.effects) > 0 {
			report.Changed = append(report.Changed, result.name)
		}
	}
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
func placeholders(p addons.Metadata) *strings.Replacer {
	var pairs []string
	// Only values with the shape of the real thing, which cannot be mistaken for a part of JSON's syntax or of our words.
	if strings.Contains(p.Cluster, ".") {
		pairs = append(pairs, p.Cluster, "<cluster>", strings.ReplaceAll(p.Cluster, ".", "-"), "<cluster-with-dashes>")
	}
	if p.AccountID != "" && p.Region != "" {
		pairs = append(pairs, ":"+p.AccountID+":", ":<account>:", ":"+p.Region+":"+p.AccountID+":", ":<region>:<account>:", ":"+p.Region+":", ":<region>:")
	}
	return strings.NewReplacer(pairs...)
}

// shared returns once each of the items that are equal but for placeholders. One shows those only if its clusters differ in them.
func shared[T any](results []result, itemsOf func(result) []T, setClusters func(*T, []string)) []T {
	type sighting struct {
		item                      T
		cluster, literal, general string
	}
	var sightings []sighting
	for _, result := range results {
		generalize := placeholders(result.metadata)
		for _, item := range itemsOf(result) {
			literal := compact(item)
			sightings = append(sightings, sighting{item, result.name, literal, generalize.Replace(literal)})
		}
	}
	items := []T{}
	for _, same := range lists.GroupBy(sightings, func(s sighting) string { return s.general }) {
		item, varies := same[0].item, slices.ContainsFunc(same, func(s sighting) bool { return s.literal != same[0].literal })
		if general := new(T); varies && jsondoc.Decode(same[0].general, general) == nil {
			item = *general
		}
		setClusters(&item, slices.Compact(lists.Map(same, func(s sighting) string { return s.cluster })))
		items = append(items, item)
	}
	return items
}

// condensed returns the report as people read it: what is the same for several pools or objects is said once, for all of them.
func (r *Report) condensed() *Report {
	allButName := func(c Change) string {
		if len(c.Fields) > 0 { // or else the name is all that there is to say
			c.Name = ""
		}
		return compact(c)
	}
	short := *r
	short.Effects = Condense(r.Effects)
	short.Changes = lists.Map(lists.GroupBy(r.Changes, allButName), func(same []Change) Change {
		same[0].Name = strings.Join(lists.Map(same, func(c Change) string { return c.Name }), ", ")
		return same[0]
	})
	return &short
}

// Condense joins the effects that differ only in their pools, so that each prints as one line.
func Condense(effects []Effect) []Effect {
	allButPool := func(e Effect) string {
		return compact([]any{e.words(), e.Pool == "", e.Reason, e.Subjects, e.Clusters})
	}
	return lists.Map(lists.GroupBy(effects, allButPool), func(same []Effect) Effect {
		same[0].otherPools = lists.Map(same[1:], func(e Effect) string { return e.Pool })
		return same[0]
	})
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
