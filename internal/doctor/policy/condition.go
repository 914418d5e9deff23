package policy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

func (s statement) conditionsHold(request Request) (bool, error) {
	var doubt error
	for _, operator := range slices.Sorted(maps.Keys(s.Condition)) {
		for _, key := range slices.Sorted(maps.Keys(s.Condition[operator])) {
			ok, err := holds(operator, key, s.Condition[operator][key], request)
			if err == nil && !ok {
				return false, nil
			}
			doubt = cmp.Or(doubt, err)
		}
	}
	return true, doubt
}

// comparisons has the operators without their "Not", "IfExists" and set prefixes.
var comparisons = map[string]func(want, value string) bool{
	"StringEquals":           func(want, value string) bool { return want == value },
	"StringEqualsIgnoreCase": strings.EqualFold,
	"StringLike":             like,
	"ArnEquals":              like, // takes wildcards, as ArnLike does
	"ArnLike":                like,
	"Bool":                   strings.EqualFold,
}

func holds(operator, key string, wanted []string, request Request) (bool, error) {
	value, known := request.lookup(key)
	if !known {
		return false, fmt.Errorf("depends on %s, whose value is not known here", key)
	}
	if operator == "Null" {
		return slices.Contains(wanted, fmt.Sprint(value == "")), nil
	}
	name, forAll := strings.CutPrefix(operator, "ForAllValues:")
	name, forAny := strings.CutPrefix(name, "ForAnyValue:")
	name, ifExists := strings.CutSuffix(name, "IfExists")
	negated := strings.Contains(name, "Not")
	if value == "" {
		return ifExists || forAll || negated && !forAny, nil
	}
	compare, ok := comparisons[strings.Replace(name, "Not", "", 1)]
	if !ok {
		return false, fmt.Errorf("uses the operator %s, which is not evaluated here", operator)
	}
	found, doubt := anyValue(wanted, request, func(want string) bool { return compare(want, value) })
	return found != negated, doubt
}

var variable = regexp.MustCompile(`\$\{[^}]*}`)

// anyValue reports whether one of the values passes, once its policy variables are filled in.
func anyValue(values []string, request Request, test func(string) bool) (bool, error) {
	var doubt error
	for _, value := range values {
		complete := true
		value = variable.ReplaceAllStringFunc(value, func(reference string) string {
			text, _ := request.lookup(reference[2 : len(reference)-1])
			if text == "" {
				complete, doubt = false, fmt.Errorf("depends on %s, whose value is not known here", reference)
			}
			return text
		})
		if complete && test(value) {
			return true, nil
		}
	}
	return false, doubt
}

func (r Request) lookup(key string) (value string, known bool) {
	prefix, _, _ := strings.Cut(key, "/")
	for name, value := range r.Context {
		if strings.EqualFold(name, key) {
			return value, true
		}
		known = known || strings.EqualFold(name, prefix+"/*")
	}
	return "", known
}
