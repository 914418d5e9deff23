package importer

import (
	"fmt"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// Describe returns all that the user should know of the config. What matters most comes last, where it is seen.
func (r *Result) Describe() string {
	var text strings.Builder
	for _, note := range r.Notes {
		fmt.Fprintln(&text, "note:", note)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintln(&text, "warning:", warning)
	}
	listFiles := func(verb string, uses []Use) {
		const mostFiles = 20
		for _, use := range uses {
			if files := r.Account[use]; len(files) > 0 {
				fmt.Fprintf(&text, "%s: %s: %s\n", verb, use, display.List(files, mostFiles))
			}
		}
	}
	listFiles("read", Read)
	listFiles("skipped", Skipped)
	for _, lost := range r.NotKept {
		fmt.Fprintln(&text, "not kept:", lost)
	}
	if len(r.Unharmed) > 0 {
		const mostPools = 50
		fmt.Fprintf(&text, "Applying this config replaces no node of these pools: %s.\n", display.List(r.Unharmed, mostPools))
	}
	if len(r.Costs) > 0 {
		fmt.Fprintln(&text, "Applying this config has a cost, so apply may ask for --adopt:")
	}
	for _, cost := range diff.Condense(r.Costs) {
		fmt.Fprintln(&text, " ", cost)
	}
	return text.String()
}
