package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Suggest says what to write in place of an unknown name: the nearest known one, or else the choices.
func Suggest(name string, known []string) string {
	const listed = 12
	known = slices.Sorted(slices.Values(known))
	nearest, distance := "", 0
	for _, candidate := range known {
		d := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil)
		if nearest == "" || d < distance {
			nearest, distance = candidate, d
		}
	}
	switch {
	case len(known) == 0:
		return "there are none to choose from"
	case distance <= max(2, len(name)/3):
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) <= listed:
		return "the choices are " + strings.Join(known, ", ")
	default:
		return fmt.Sprintf("the nearest known name is %q", nearest)
	}
}
