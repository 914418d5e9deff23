package iam

import (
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
