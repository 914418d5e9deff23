package iam

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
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

// A grant is the smallest part of a statement: one action, on one resource, for one principal.
// Compare works on these, so that it does not matter how they are grouped into statements.
type grant struct {
	effect                      string
	action, resource, principal scope
	conditions                  []condition
	// actionText is the action as it was written.
	actionText string
	// opaque is the text of what is not understood. It equals only itself.
	opaque string
}

// grants holds the grants of some documents, by effect.
type grants map[string][]grant

func grantsOf(documents [][]byte) grants {
	all := grants{}
	for _, data := range documents {
		switch p, err := Parse(string(data)); {
		case len(data) == 0:
		case err != nil:
			all.addOpaque(string(data))
		case !p.hasKnownForm():
			all.addOpaque(jsondoc.Line(p.document))
		default:
			for _, s := range p.Statements {
				all.add(s)
			}
		}
	}
	return all
}

func (p Policy) hasKnownForm() bool {
	for key := range p.document {
		if key != "Version" && key != "Id" && key != "Statement" {
			return false
		}
	}
	return p.document["Version"] == currentVersion || !strings.Contains(p.text, "${")
}

// addOpaque adds what is not understood, and so may allow and deny anything.
func (all grants) addOpaque(text string) {
	for _, effect := range []string{allow, deny} {
		all[effect] = append(all[effect], grant{effect, everything, everything, everything, nil, text, text})
	}
}

func (all grants) add(s Statement) {
	if len(s.faults) > 0 {
		all.addOpaque(jsondoc.Line(s.elements))
		return
	}
	ways := waysToMeet(s.conditions)
	for _, action := range s.action.parts() {
		g := grant{effect: s.effect, action: action.lowerCase(), actionText: action.String()}
		for _, g.resource = range s.resource.parts() {
			for _, g.principal = range s.principal.parts() {
				for _, g.conditions = range ways {
					all[s.effect] = append(all[s.effect], g)
				}
			}
		}
	}
}

// parts returns a scope for each pattern. Exceptions only have their meaning together.
func (s scope) parts() []scope {
	if s.negated {
		return []scope{s}
	}
	return lists.Map(s.patterns, func(pattern string) scope { return scope{patterns: []string{pattern}} })
}

// waysToMeet gives a way for each value that a key may have, so that a statement equals the same one split in two.
func waysToMeet(conditions []condition) [][]condition {
	const maxWays = 32
	ways := [][]condition{nil}
	for _, c := range conditions {
		choices := [][]string{c.values}
		anyOne := c.comparesText() && !c.negated() && !strings.HasPrefix(c.operator, "ForAllValues:")
		if anyOne && len(c.values) > 1 && len(ways)*len(c.values) <= maxWays {
			choices = slices.Collect(slices.Chunk(c.values, 1))
		}
		var longer [][]condition
		for _, way := range ways {
			for _, c.values = range choices {
				longer = append(longer, append(slices.Clip(way), c))
			}
		}
		ways = longer
	}
	return ways
}

func (g grant) within(others []grant) bool {
	return slices.ContainsFunc(others, func(other grant) bool { return other.covers(g) })
}

// covers reports whether g is sure to apply to every request that the other does.
func (g grant) covers(other grant) bool {
	if g.opaque != "" || other.opaque != "" {
		return g.opaque == other.opaque && g.effect == other.effect
	}
	return g.action.covers(other.action) && g.resource.covers(other.resource) && g.principal.covers(other.principal) &&
		!slices.ContainsFunc(g.conditions, func(c condition) bool { return !slices.ContainsFunc(other.conditions, c.followsFrom) })
}

// overlaps reports whether some request may fall under both.
func (g grant) overlaps(other grant) bool {
	if g.opaque != "" || other.opaque != "" {
		return true
	}
	return g.action.overlaps(other.action) && g.resource.overlaps(other.resource) && g.principal.overlaps(other.principal) &&
		!slices.ContainsFunc(g.conditions, func(c condition) bool { return slices.ContainsFunc(other.conditions, c.excludes) })
}

// plain reports whether the grant says what it applies to, and not what it does not.
func (g grant) plain() bool {
	return g.opaque == "" && !g.action.negated && !g.resource.negated && !g.principal.negated
}

// qualifiers returns a clause for the principals, and one for each condition.
func (g grant) qualifiers() (clauses []string) {
	if principal := g.principal.String(); principal != "*" {
		clauses = []string{"for " + principal}
	}
	lead := "if "
	for _, c := range g.conditions {
		clauses, lead = append(clauses, lead+c.operator+" "+c.key+" "+strings.Join(c.values, " | ")), "and "
	}
	return clauses
}
