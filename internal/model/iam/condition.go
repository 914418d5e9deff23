package iam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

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
