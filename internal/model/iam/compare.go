package iam

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// A Delta is the difference between two sets of policy documents.
type Delta struct {
	Wider, Narrower Shift
	// Added and Removed say what the new documents have and the old lack, and the reverse.
	Added, Removed []Line
}

// A Shift is what one set of documents allows and the other does not.
type Shift struct {
	// Actions is empty if there is no such thing.
	Actions []string
	// Certain is set if it is proven for at least one request.
	Certain bool

	// allowed are the new grants that allow, and undenied the old ones that denied.
	allowed, undenied []grant
}

// A Line describes some grants.
type Line struct {
	Effect, Text string
	// Clauses are the parts of Text: the actions, and then the resources, the principals and each condition.
	Clauses []string
}

// Compare compares policies by what they allow. It takes each side as the documents that apply together.
// Where it cannot prove the two equal, they differ.
func Compare(before, after [][]byte) Delta {
	if slices.EqualFunc(before, after, bytes.Equal) {
		return Delta{}
	}
	was, is := grantsOf(before), grantsOf(after)
	d := Delta{Wider: widening(was, is), Narrower: widening(is, was)}
	d.Added = describe(slices.Concat(d.Wider.allowed, d.Narrower.undenied))
	d.Removed = describe(slices.Concat(d.Narrower.allowed, d.Wider.undenied))
	return d
}

// Lacking returns the actions of a wanted policy that some policies are not sure to allow, or are sure to deny.
func Lacking(has [][]byte, wanted []byte) []string {
	given := grantsOf(has)
	var actions []string
	for _, g := range grantsOf([][]byte{wanted})[allow] {
		if !g.within(given[allow]) || g.within(given[deny]) {
			actions = append(actions, g.actionText)
		}
	}
	return lists.Set(actions)
}

// Touches reports whether the shift may concern an action on a resource, which may have wildcards.
func (s Shift) Touches(action, resource string) bool {
	request := grant{action: scope{patterns: []string{strings.ToLower(action)}}, resource: scope{patterns: []string{resource}}, principal: everything}
	return slices.ContainsFunc(slices.Concat(s.allowed, s.undenied), request.overlaps)
}

func widening(from, to grants) Shift {
	var s Shift
	for _, g := range to[allow] {
		if g.within(from[allow]) || g.within(to[deny]) {
			continue
		}
		s.allowed = append(s.allowed, g)
		// Old grants that each fall short of it might together cover it, unless they are all parts of it.
		mayBeCovered := slices.ContainsFunc(from[allow], func(old grant) bool { return g.overlaps(old) && !g.covers(old) })
		s.Certain = s.Certain || (g.plain() && !mayBeCovered && !slices.ContainsFunc(to[deny], g.overlaps))
	}
	for _, g := range from[deny] {
		if g.within(to[deny]) {
			continue
		}
		// Even with no allowance here, a policy that we do not see may have one.
		s.undenied = append(s.undenied, g)
		allowed := g.within(to[allow]) || slices.ContainsFunc(to[allow], g.covers)
		s.Certain = s.Certain || (g.plain() && allowed && !slices.ContainsFunc(to[deny], g.overlaps))
	}
	s.Actions = lists.Set(lists.Map(slices.Concat(s.allowed, s.undenied), func(g grant) string { return g.actionText }))
	return s
}

// describe puts grants back together, into as few lines as it simply can.
func describe(list []grant) []Line {
	// Clauses are joined to make the keys of maps, with a character that no policy has.
	const between = "\x00"
	type use struct{ effect, action, clauses string }
	resources := map[use][]string{}
	for _, g := range list {
		key := use{g.effect, g.actionText, strings.Join(g.qualifiers(), between)}
		resources[key] = append(resources[key], g.resource.String())
	}
	actions := map[use][]string{}
	for key, named := range resources {
		shared := use{effect: key.effect, clauses: key.clauses}
		if on := strings.Join(lists.Set(named), ", "); on != "*" {
			shared.clauses = "on " + on + between + key.clauses
		}
		actions[shared] = append(actions[shared], key.action)
	}
	var lines []Line
	for shared, named := range actions {
		clauses := strings.Split(strings.TrimRight(strings.Join(lists.Set(named), ", ")+between+shared.clauses, between), between)
		lines = append(lines, Line{shared.effect, strings.Join(clauses, " "), clauses})
	}
	slices.SortFunc(lines, func(a, b Line) int { return strings.Compare(a.Effect+a.Text, b.Effect+b.Text) })
	return lines
}
