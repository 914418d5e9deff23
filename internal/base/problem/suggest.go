package problem

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Suggest says what to write in place of an unknown name: the nearest known one, or else the choices.
func Suggest(name string, known []string) string {
	const listed = 12
	if len(known) == 0 {
		return "there are none to choose from"
	}
	known = slices.Sorted(slices.Values(known))
	switch nearest := slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) }); {
	case Misspells(name, nearest):
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) <= listed:
		return "the choices are " + strings.Join(known, ", ")
	default:
		return fmt.Sprintf("the nearest known name is %q", nearest)
	}
}

// Misspells reports whether a name is near enough to a known one to be a slip of the keys.
func Misspells(name, known string) bool { return distance(name, known) <= max(2, len(name)/3) }

func distance(a, b string) int {
	return levenshtein.Distance(strings.ToLower(a), strings.ToLower(b), nil)
}
