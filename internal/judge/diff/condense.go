package diff

import "fmt"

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
