package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/iamdoc"
)

const (
	allow = "Allow"
	deny  = "Deny"
	// Under an older version, a policy variable is plain text.
	currentVersion = "2012-10-17"
)

type statement iamdoc.Statement

func parse(documents [][]byte) permissions {
	var p permissions
	for _, data := range documents {
		var document struct {
			Version, ID string
			Statement   json.RawMessage
		}
		if len(data) == 0 || string(data) == "null" {
			continue
		}
		if iamdoc.Decode(data, &document) != nil || (document.Version != currentVersion && bytes.Contains(data, []byte("${"))) {
			p.addOpaque(data)
			continue
		}
		for _, raw := range iamdoc.OneOrMany(document.Statement) {
			var s statement
			switch err := iamdoc.Decode(raw, &s); {
			case err != nil || !s.valid():
				p.addOpaque(raw)
			case s.Effect == allow:
				p.allow = append(p.allow, s.grants()...)
			default:
				p.deny = append(p.deny, s.grants()...)
			}
		}
	}
	return p
}

// addOpaque adds what is not understood, and so may allow and deny anything.
func (p *permissions) addOpaque(data []byte) {
	var value any
	if iamdoc.Decode(data, &value) == nil {
		if sorted, err := json.Marshal(value); err == nil {
			data = sorted
		}
	}
	g := grant{opaque: string(data), actionText: string(data), action: everything, resource: everything, principal: everything}
	g.effect = allow
	p.allow = append(p.allow, g)
	g.effect = deny
	p.deny = append(p.deny, g)
}

func (s statement) valid() bool {
	return (s.Effect == allow || s.Effect == deny) && (s.Action == nil) != (s.NotAction == nil) &&
		(s.Resource == nil || s.NotResource == nil) && (s.Principal == nil || s.NotPrincipal == nil)
}

func (s statement) grants() []grant {
	var grants []grant
	alternatives := s.conditions()
	for _, action := range scopes(s.Action, s.NotAction) {
		g := grant{effect: s.Effect, actionText: action.String(), action: scope{negated: action.negated}}
		for _, pattern := range action.patterns {
			g.action.patterns = append(g.action.patterns, strings.ToLower(pattern))
		}
		for _, g.resource = range scopes(s.Resource, s.NotResource) {
			for _, g.principal = range scopes(s.Principal, s.NotPrincipal) {
				for _, g.conditions = range alternatives {
					grants = append(grants, g)
				}
			}
		}
	}
	return grants
}

// conditions returns the ways to meet the statement's conditions. A key that may have any of
// several values gives a way for each, so that a statement equals the same one split in two.
func (s statement) conditions() [][]condition {
	const maxWays = 32
	ways := [][]condition{nil}
	for _, operator := range slices.Sorted(maps.Keys(s.Condition)) {
		for _, key := range slices.Sorted(maps.Keys(s.Condition[operator])) {
			c := condition{operator, strings.ToLower(key), key, s.Condition[operator][key]}
			choices := [][]string{c.values}
			if c.listsMatches() && !strings.HasPrefix(operator, "ForAllValues:") && len(ways)*len(c.values) <= maxWays {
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
	}
	return ways
}

func scopes(listed, excepted []string) []scope {
	if excepted != nil {
		return []scope{{patterns: excepted, negated: true}}
	}
	if listed == nil {
		return []scope{everything}
	}
	all := make([]scope, len(listed))
	for i, pattern := range listed {
		all[i] = scope{patterns: []string{pattern}}
	}
	return all
}
