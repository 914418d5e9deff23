package iam

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// A scope is what one of some patterns matches or, if negated, what none of them does.
// In a pattern, * stands for any text and ? for any one character.
type scope struct {
	patterns []string
	negated  bool
}

var everything = scope{patterns: []string{"*"}}

func (s scope) String() string {
	if s.negated {
		return "all but (" + strings.Join(s.patterns, ", ") + ")"
	}
	return strings.Join(s.patterns, ", ")
}

// lowerCase is for actions, in which case does not count.
func (s scope) lowerCase() scope {
	return scope{lists.Map(s.patterns, strings.ToLower), s.negated}
}

// covers reports whether s is sure to hold all that the other does.
func (s scope) covers(other scope) bool {
	switch {
	case s.negated && other.negated:
		return coverAll(other.patterns, s.patterns)
	case s.negated:
		return !anyOverlap(s.patterns, other.patterns)
	case other.negated:
		return slices.Contains(s.patterns, "*")
	default:
		return coverAll(s.patterns, other.patterns)
	}
}

// overlaps reports whether something may be in both scopes.
func (s scope) overlaps(other scope) bool {
	switch {
	case s.negated && other.negated:
		return true
	case s.negated:
		return !coverAll(s.patterns, other.patterns)
	case other.negated:
		return other.overlaps(s)
	default:
		return anyOverlap(s.patterns, other.patterns)
	}
}

// matches reports whether a pattern matches a plain text.
func matches(pattern, text string) bool {
	return align(pattern, text, false, func(p, t rune) bool { return p == '?' || p == t })
}

// coverAll reports whether, for each narrow pattern, one of the wide is sure to match all that it does.
func coverAll(wide, narrow []string) bool {
	return !slices.ContainsFunc(narrow, func(n string) bool {
		return !slices.ContainsFunc(wide, func(w string) bool {
			if w == n || !strings.ContainsAny(w, "*?") || strings.Contains(w, "${") {
				return w == n
			}
			return align(w, variablesAsStars(n), false, func(x, y rune) bool { return y != '*' && (x == '?' || x == y) })
		})
	})
}

// anyOverlap reports whether some text may match a pattern of each list.
func anyOverlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(a string) bool {
		return slices.ContainsFunc(others, func(b string) bool {
			return align(variablesAsStars(a), variablesAsStars(b), true, func(x, y rune) bool { return x == '?' || y == '?' || x == y })
		})
	})
}

// variable matches a policy variable, whose value is known only at the time of a request.
var variable = regexp.MustCompile(`\$\{[^}]*}`)

func variablesAsStars(pattern string) string {
	if !strings.Contains(pattern, "${") {
		return pattern
	}
	return variable.ReplaceAllString(pattern, "*")
}

// align reports whether two patterns can be walked to their ends together. A star in the first takes any run of
// the second, and if bothWild is set, a star in the second takes any run of the first. Other characters must be alike.
func align(first, second string, bothWild bool, alike func(x, y rune) bool) bool {
	a, b := []rune(first), []rune(second)
	// reached[j] says whether a[:i] and b[:j] align.
	reached, next := make([]bool, len(b)+1), make([]bool, len(b)+1)
	reached[0] = true
	for i := 0; ; i++ {
		clear(next)
		for j := range reached {
			moreA, moreB := i < len(a), j < len(b)
			switch {
			case !reached[j]:
			case (moreA && a[i] == '*') || (bothWild && moreB && b[j] == '*'):
				next[j] = next[j] || moreA
				if moreB {
					reached[j+1] = true
				}
			case moreA && moreB && alike(a[i], b[j]):
				next[j+1] = true
			}
		}
		if i == len(a) {
			return reached[len(b)]
		}
		if !slices.Contains(next, true) {
			return false
		}
		reached, next = next, reached
	}
}

// A condition is one key under one operator. Case does not count in the key.
type condition struct {
	operator, key string
	values        []string
}

// comparisons has the operators without their "Not", "IfExists" and set prefixes.
var comparisons = map[string]func(want, value string) bool{
	"StringEquals":           func(want, value string) bool { return want == value },
	"StringEqualsIgnoreCase": strings.EqualFold,
	"StringLike":             matches,
	"ArnEquals":              matches, // takes wildcards, as ArnLike does
	"ArnLike":                matches,
	"Bool":                   strings.EqualFold,
}

// negated reports whether the values are exceptions, so that one more makes the condition hold less often.
func (c condition) negated() bool { return strings.Contains(c.operator, "Not") }

func (c condition) comparesText() bool {
	return strings.Contains(c.operator, "String") || strings.Contains(c.operator, "Arn")
}

// holds reports whether a request meets the condition, or else why that cannot be told.
func (c condition) holds(request Request) (bool, error) {
	value, known := request.lookup(c.key)
	if !known {
		return false, fmt.Errorf("depends on %s, whose value is not known here", c.key)
	}
	if c.operator == "Null" {
		return slices.Contains(c.values, fmt.Sprint(value == "")), nil
	}
	name, forAll := strings.CutPrefix(c.operator, "ForAllValues:")
	name, forAny := strings.CutPrefix(name, "ForAnyValue:")
	name, ifExists := strings.CutSuffix(name, "IfExists")
	if value == "" {
		return ifExists || forAll || c.negated() && !forAny, nil
	}
	compare, ok := comparisons[strings.Replace(name, "Not", "", 1)]
	if !ok {
		return false, fmt.Errorf("uses the operator %s, which is not evaluated here", c.operator)
	}
	return request.isIn(scope{c.values, c.negated()}, value, compare)
}

// followsFrom reports whether c holds whenever the other does.
func (c condition) followsFrom(other condition) bool {
	if c.operator != other.operator || !strings.EqualFold(c.key, other.key) {
		return false
	}
	wide, narrow := c.values, other.values
	if c.negated() {
		wide, narrow = narrow, wide
	}
	switch {
	case !c.comparesText():
		return slices.Equal(wide, narrow)
	case strings.Contains(c.operator, "Like"):
		return coverAll(wide, narrow)
	default:
		return len(lists.Without(narrow, wide)) == 0
	}
}

// excludes reports whether the two can never hold together.
func (c condition) excludes(other condition) bool {
	return c.operator == other.operator && (c.operator == "StringEquals" || c.operator == "ArnEquals") &&
		strings.EqualFold(c.key, other.key) && !anyOverlap(c.values, other.values)
}
