package interruptions

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// sampleEvent returns an event with the given detail, as AWS would send it in an account.
func sampleEvent(e release.Event, account names.Account, detail release.Detail) map[string]any {
	resource := account.ARN("ec2", "instance/"+release.SampleInstance)
	if e.Source == "aws.health" {
		resource = release.SampleInstance
	}
	return map[string]any{
		"version": "0", "id": "00000000-0000-0000-0000-000000000000", "time": "2026-01-01T00:00:00Z", "source": e.Source, "detail-type": e.DetailType,
		"account": account.ID, "region": account.Region, "resources": []any{resource}, "detail": detail,
	}
}

// patternFor matches every event of a kind. Karpenter drops those that it has no use for.
func patternFor(e release.Event) string {
	return check.JSON(map[string]any{"source": []string{e.Source}, "detail-type": []string{e.DetailType}})
}

// matchEventPattern reports, without a call to AWS, whether an EventBridge pattern matches an event of strings,
// objects and lists. It returns an error when the answer depends on something that it does not understand.
func matchEventPattern(pattern string, event map[string]any) (bool, error) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(pattern), &fields); err != nil {
		return false, fmt.Errorf("the pattern is not a JSON object: %w", err)
	}
	return matchObject(fields, event)
}

func matchObject(pattern, event map[string]any) (bool, error) {
	var doubt error
	for _, key := range slices.Sorted(maps.Keys(pattern)) {
		ok, err := matchField(key, pattern[key], event)
		if err == nil && !ok {
			return false, nil
		}
		doubt = errors.Join(doubt, err)
	}
	return doubt == nil, doubt
}

func matchField(key string, want any, event map[string]any) (bool, error) {
	// EventBridge flattens both sides, so "detail.state" and a nested object mean the same.
	if head, rest, dotted := strings.Cut(key, "."); dotted {
		key, want = head, map[string]any{rest: want}
	}
	values := eventValues(event[key])
	switch want := want.(type) {
	case map[string]any:
		if len(values) == 0 {
			return matchObject(want, nil)
		}
		return anyPasses(values, func(value any) (bool, error) {
			nested, _ := value.(map[string]any)
			return matchObject(want, nested)
		})
	case []any:
		return anyPasses(want, func(choice any) (bool, error) {
			if branch, ok := choice.(map[string]any); ok && key == "$or" {
				return matchObject(branch, event)
			}
			return matchLeaf(choice, values)
		})
	}
	return false, fmt.Errorf("%q is neither an object nor a list", key)
}

func matchLeaf(want any, values []any) (bool, error) {
	var leaves []string
	for _, value := range values {
		if text, ok := value.(string); ok {
			leaves = append(leaves, text)
		}
	}
	if operator, ok := want.(map[string]any); ok && operator["exists"] != nil {
		return operator["exists"] == (len(leaves) > 0), nil
	}
	return anyPasses(leaves, func(leaf string) (bool, error) { return matchValue(want, leaf) })
}

func matchValue(want any, value string) (bool, error) {
	operators, ok := want.(map[string]any)
	if !ok {
		return want == value, nil
	}
	return anyPasses(slices.Sorted(maps.Keys(operators)), func(name string) (bool, error) {
		ok, err := anyPasses(eventValues(operators[name]), func(operand any) (bool, error) { return matchOperator(name, operand, value) })
		if name == "anything-but" {
			return !ok && err == nil, err
		}
		return ok, err
	})
}

func matchOperator(operator string, operand any, value string) (bool, error) {
	switch operator {
	case "anything-but":
		return matchValue(operand, value)
	case "numeric", "cidr":
		return false, nil // no interruption event holds a number or an address
	}
	text, ok := operand.(string)
	if nested, isObject := operand.(map[string]any); isObject {
		text, ok = nested["equals-ignore-case"].(string)
		text, value = strings.ToLower(text), strings.ToLower(value)
	}
	switch {
	case ok && operator == "prefix":
		return strings.HasPrefix(value, text), nil
	case ok && operator == "suffix":
		return strings.HasSuffix(value, text), nil
	case ok && operator == "equals-ignore-case":
		return strings.EqualFold(value, text), nil
	case ok && operator == "wildcard":
		return regexp.MatchString("^"+eventWildcards.Replace(regexp.QuoteMeta(text))+"$", value)
	}
	return false, fmt.Errorf("the operator %q is not understood", operator)
}

// eventWildcards turns a quoted pattern into a regular expression. In the pattern, \\ and \* are literal.
var eventWildcards = strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\*`, `.*`)

// anyPasses reports whether any item passes. One that does settles the doubts about the others.
func anyPasses[T any](items []T, test func(T) (bool, error)) (bool, error) {
	var doubt error
	for _, item := range items {
		ok, err := test(item)
		if ok {
			return true, nil
		}
		doubt = errors.Join(doubt, err)
	}
	return false, doubt
}

func eventValues(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	}
	return []any{value}
}
