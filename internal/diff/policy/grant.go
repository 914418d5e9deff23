package policy

import (
	"slices"
	"strings"
)

// A grant is the smallest part of a statement: one action, on one resource, for one principal.
type grant struct {
	effect                      string
	action, resource, principal scope
	conditions                  []condition
	// actionText is the action as it was written. Case does not count in it.
	actionText string
	// opaque is the text of a statement that is not understood. It equals only itself.
	opaque string
}

func (g grant) within(others []grant) bool {
	return slices.ContainsFunc(others, func(other grant) bool { return other.covers(g) })
}

// covers reports whether g is sure to apply to every request that the other does.
func (g grant) covers(other grant) bool {
	if g.opaque != "" || other.opaque != "" {
		return g.opaque == other.opaque && g.effect == other.effect
	}
	if !g.action.covers(other.action) || !g.resource.covers(other.resource) || !g.principal.covers(other.principal) {
		return false
	}
	for _, c := range g.conditions {
		if !slices.ContainsFunc(other.conditions, c.follows) {
			return false
		}
	}
	return true
}

// overlaps reports whether some request may fall under both.
func (g grant) overlaps(other grant) bool {
	if g.opaque != "" || other.opaque != "" {
		return true
	}
	for _, c := range g.conditions {
		if slices.ContainsFunc(other.conditions, c.excludes) {
			return false
		}
	}
	return g.action.overlaps(other.action) && g.resource.overlaps(other.resource) && g.principal.overlaps(other.principal)
}

// plain reports whether the grant says what it applies to, and not what it does not.
func (g grant) plain() bool {
	return g.opaque == "" && !g.action.negated && !g.resource.negated && !g.principal.negated
}

func (g grant) qualifiers() string {
	text := ""
	if principal := g.principal.String(); principal != "*" {
		text = " for " + principal
	}
	lead := " if "
	for _, c := range g.conditions {
		text += lead + c.operator + " " + c.keyText + " " + strings.Join(c.values, " | ")
		lead = " and "
	}
	return text
}

// A scope is what one pattern matches or, if negated, what none of several do.
type scope struct {
	patterns []string
	negated  bool
}

var everything = scope{patterns: []string{"*"}}

func (s scope) String() string {
	if s.negated {
		return "all but (" + strings.Join(s.patterns, ", ") + ")"
	}
	return s.patterns[0]
}

func (s scope) covers(other scope) bool {
	switch {
	case s.negated && other.negated:
		return coverAll(other.patterns, s.patterns)
	case s.negated:
		return !slices.ContainsFunc(s.patterns, func(p string) bool { return globsOverlap(p, other.patterns[0]) })
	case other.negated:
		return s.patterns[0] == "*"
	default:
		return globCovers(s.patterns[0], other.patterns[0])
	}
}

func (s scope) overlaps(other scope) bool {
	switch {
	case s.negated && other.negated:
		return true
	case s.negated:
		return !coverAll(s.patterns, other.patterns)
	case other.negated:
		return other.overlaps(s)
	default:
		return globsOverlap(s.patterns[0], other.patterns[0])
	}
}

// A condition is one key under one operator.
type condition struct {
	operator, key, keyText string
	values                 []string
}

// follows reports whether c holds whenever the other does.
func (c condition) follows(other condition) bool {
	if c.operator != other.operator || c.key != other.key {
		return false
	}
	wide, narrow := c.values, other.values
	switch {
	case !c.listsMatches() && !c.listsExceptions():
		return slices.Equal(wide, narrow)
	case c.listsExceptions():
		wide, narrow = narrow, wide
	}
	if strings.Contains(c.operator, "Like") {
		return coverAll(wide, narrow)
	}
	return !slices.ContainsFunc(narrow, func(value string) bool { return !slices.Contains(wide, value) })
}

// excludes reports whether the two can never hold together.
func (c condition) excludes(other condition) bool {
	if c.key != other.key || c.operator != other.operator || !slices.Contains([]string{"StringEquals", "ArnEquals"}, c.operator) {
		return false
	}
	return !slices.ContainsFunc(c.values, func(a string) bool {
		return slices.ContainsFunc(other.values, func(b string) bool { return globsOverlap(a, b) })
	})
}

// listsMatches reports whether another value makes the condition hold more often, and listsExceptions whether less.
func (c condition) listsMatches() bool {
	return !strings.Contains(c.operator, "Not") && c.comparesText()
}

func (c condition) listsExceptions() bool {
	return strings.Contains(c.operator, "Not") && c.comparesText()
}

func (c condition) comparesText() bool {
	return strings.Contains(c.operator, "String") || strings.Contains(c.operator, "Arn")
}
