package interruptions

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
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
	return jsondoc.Line(map[string]any{"source": []string{e.Source}, "detail-type": []string{e.DetailType}})
}

// matchEventPattern reports, without a call to AWS, whether an EventBridge pattern matches an event of strings,
// objects and lists. It returns an error when the answer depends on something that it does not understand.
func matchEventPattern(pattern string, event map[string]any) (bool, error) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(pattern), &fields); err != nil {
		return false, fmt.Errorf("the pattern is not a JSON object: %w", err)
	}
	surely, perhaps := matcher{inDoubt: false}.object(fields, event), matcher{inDoubt: true}.object(fields, event)
	if surely != perhaps {
		return false, fmt.Errorf("a part of the pattern %s is not understood", jsondoc.Line(fields))
	}
	return surely, nil
}

// A matcher gives a fixed answer for each part of a pattern that it does not understand.
type matcher struct{ inDoubt bool }

func (m matcher) object(pattern, event map[string]any) bool {
	return lists.All(kube.SortedKeys(pattern), func(key string) bool { return m.field(key, pattern[key], event) })
}

func (m matcher) field(key string, want any, event map[string]any) bool {
	// EventBridge flattens both sides, so "detail.state" and a nested object mean the same.
	if head, rest, dotted := strings.Cut(key, "."); dotted {
		key, want = head, map[string]any{rest: want}
	}
	values := valuesOf(event[key])
	switch want := want.(type) {
	case map[string]any:
		return len(values) == 0 && m.object(want, nil) || slices.ContainsFunc(values, func(value any) bool { return m.object(want, kube.Entries(value)) })
	case []any:
		return slices.ContainsFunc(want, func(choice any) bool {
			if branch, ok := choice.(map[string]any); ok && key == "$or" {
				return m.object(branch, event)
			}
			return m.leaf(choice, values)
		})
	}
	return m.inDoubt
}

func (m matcher) leaf(want any, values []any) bool {
	var texts []string
	for _, value := range values {
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
	}
	if exists := kube.Lookup(want, "exists"); exists != nil {
		return exists == (len(texts) > 0)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return m.value(want, text) })
}

func (m matcher) value(want any, value string) bool {
	for operator, operands := range kube.Entries(want) {
		if slices.ContainsFunc(valuesOf(operands), func(operand any) bool { return m.operator(operator, operand, value) }) != (operator == "anything-but") {
			return true
		}
	}
	return want == value
}

func (m matcher) operator(operator string, operand any, value string) bool {
	text, isText := operand.(string)
	if folded, ok := kube.Lookup(operand, "equals-ignore-case").(string); ok && operator != "anything-but" {
		text, value, isText = strings.ToLower(folded), strings.ToLower(value), true
	}
	switch {
	case operator == "anything-but":
		return matcher{inDoubt: !m.inDoubt}.value(operand, value) // the caller turns the answer round
	case operator == "numeric", operator == "cidr":
		return false // no interruption event holds a number or an address
	case isText && operator == "prefix":
		return strings.HasPrefix(value, text)
	case isText && operator == "suffix":
		return strings.HasSuffix(value, text)
	case isText && operator == "equals-ignore-case":
		return strings.EqualFold(value, text)
	case isText && operator == "wildcard":
		matches, err := regexp.MatchString("^"+eventWildcards.Replace(regexp.QuoteMeta(text))+"$", value)
		return matches || err != nil && m.inDoubt
	}
	return m.inDoubt
}

// eventWildcards turns a quoted pattern into a regular expression. In the pattern, \\ and \* are literal.
var eventWildcards = strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\*`, `.*`)

func valuesOf(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	}
	return []any{value}
}
