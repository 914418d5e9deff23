package released

import (
	"maps"
	"strings"
	"testing"
)

func TestTheHashesSeeWhatReplacesNodes(t *testing.T) {
	Each(t, func(t *testing.T, r Release) {
		files := r.unpack(t, "package")
		before := hashes(t, "", files)
		for patch, replaces := range map[string]bool{
			"kind: EC2NodeClass\nspec: {tags: {added: tag}}":                true,
			"kind: EC2NodeClass\nspec: {userData: other}":                   true,
			"kind: NodePool\nspec: {template: {spec: {expireAfter: 241h}}}": true,
			"kind: NodePool\nspec: {weight: 11}":                            false,
		} {
			files["patches/made-up.yaml"] = patch + "\nmetadata: {name: workers}\n"
			if changed := !maps.Equal(before, hashes(t, "", files)); changed != replaces {
				t.Errorf("%s: a hash changed: %t, want %t", strings.ReplaceAll(patch, "\n", ", "), changed, replaces)
			}
		}
	})
}
