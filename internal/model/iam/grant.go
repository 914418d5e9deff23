package iam

import (
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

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
