package policy

import (
	"regexp"
	"slices"
	"strings"
)

// variable matches a policy variable, whose value is known only at the time of a request.
var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// anyValue lets each variable in a pattern stand for anything.
func anyValue(pattern string) string {
	if !strings.Contains(pattern, "${") {
		return pattern
	}
	return variable.ReplaceAllString(pattern, "*")
}

// coverAll reports whether each narrow pattern is covered by one of the wide.
func coverAll(wide, narrow []string) bool {
	return !slices.ContainsFunc(narrow, func(n string) bool {
		return !slices.ContainsFunc(wide, func(w string) bool { return globCovers(w, n) })
	})
}

// globCovers reports whether the wide pattern is sure to match all that the narrow one does.
func globCovers(wide, narrow string) bool {
	if wide == narrow || !strings.ContainsAny(wide, "*?") || strings.Contains(wide, "${") {
		return wide == narrow
	}
	return align(wide, anyValue(narrow), false, func(w, n byte) bool { return n != '*' && (w == '?' || w == n) })
}

// globsOverlap reports whether some text may match both patterns.
func globsOverlap(a, b string) bool {
	return align(anyValue(a), anyValue(b), true, func(x, y byte) bool { return x == '?' || y == '?' || x == y })
}

// align reports whether the patterns can be walked to their ends together. A star in a takes any
// run of b, and a star in b takes any run of a if both are wild. Other characters must be alike.
func align(a, b string, bothWild bool, alike func(x, y byte) bool) bool {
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
