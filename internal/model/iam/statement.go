package iam

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

const (
	allow = "Allow"
	deny  = "Deny"
)

// A Statement is a statement of any kind of policy.
type Statement struct {
	sid, effect string
	// A principal is "*", or a type and a name, as in "Service events.amazonaws.com".
	action, resource, principal scope
	conditions                  []condition
	// faults say why the statement is not understood. If there is one, the fields above mean nothing.
	faults []fault

	// elements is the statement as it was written.
	elements map[string]any
	// key is the same for two statements that say the same, whatever their Sid.
	key string
}

// A fault is something wrong at a path of keys within a statement.
type fault struct {
	path    []string
	message string
}

// Statements reads each item of a list with NewStatement.
func Statements(list []map[string]any) []Statement {
	return lists.Map(list, NewStatement)
}

// Equal reports whether two statements say the same, whatever their Sid.
func (s Statement) Equal(other Statement) bool { return s.key == other.key }

// Denies reports whether the statement's effect is Deny.
func (s Statement) Denies() bool { return s.effect == deny }

var (
	// identityElements are those of a role's own policies. A trust or resource policy also has a principal.
	identityElements  = []string{"Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"}
	principalElements = []string{"Principal", "NotPrincipal"}

	examples = map[string]string{"Action": "an action such as s3:GetObject", "Resource": "an ARN or *", "Principal": "a principal or *"}
)

// NewStatement reads a statement that was decoded from YAML or JSON. It notes what is wrong with it, and never fails.
func NewStatement(elements map[string]any) Statement {
	s := Statement{elements: elements, key: jsondoc.Line(normalize(withoutSid(elements)))}
	for _, key := range slices.Sorted(maps.Keys(elements)) {
		if !slices.Contains(identityElements, key) && !slices.Contains(principalElements, key) {
			s.fail("not an element of an IAM statement; "+problem.Suggest(key, identityElements), key)
		}
	}
	s.sid, _ = elements["Sid"].(string)
	if s.effect, _ = elements["Effect"].(string); s.effect != allow && s.effect != deny {
		s.fail("this should be Allow or Deny", "Effect")
	}
	s.require("Action")
	s.action, s.resource, s.principal = s.readScope("Action"), s.readScope("Resource"), s.readScope("Principal")
	if block, set := elements["Condition"]; set {
		s.readConditions(block)
	}
	return s
}

func (s *Statement) fail(message string, path ...string) {
	s.faults = append(s.faults, fault{path, message})
}

// written returns the forms, plain and Not, in which the statement has an element.
func (s Statement) written(element string) []string {
	return slices.DeleteFunc([]string{element, "Not" + element}, func(key string) bool {
		_, set := s.elements[key]
		return !set
	})
}

func (s *Statement) require(element string) {
	if len(s.written(element)) == 0 {
		s.fail(exactlyOne(element))
	}
}

func exactlyOne(element string) string {
	return fmt.Sprintf("a statement has exactly one of %s and Not%[1]s", element)
}

// readScope reads an element or its Not form. A statement that has neither is not limited by it.
func (s *Statement) readScope(element string) scope {
	keys := s.written(element)
	if len(keys) != 1 {
		if len(keys) > 1 {
			s.fail(exactlyOne(element))
		}
		return everything
	}
	key := keys[0]
	byPrefix := map[string]any{"": s.elements[key]}
	if byType, ok := s.elements[key].(map[string]any); ok && element == "Principal" {
		clear(byPrefix)
		for kind, names := range byType {
			byPrefix[kind+" "] = names
		}
	}
	var patterns []string
	for prefix, list := range byPrefix {
		for _, value := range asList(list) {
			if !isScalar(value) {
				s.fail(notA(element, value), key)
			}
			patterns = append(patterns, prefix+fmt.Sprint(value))
		}
	}
	if len(patterns) == 0 {
		s.fail("this is empty; give "+examples[element], key)
	}
	return scope{lists.Set(patterns), key != element}
}

func notA(element string, value any) string {
	return fmt.Sprintf("%q should be %s", fmt.Sprint(value), examples[element])
}

func (s *Statement) readConditions(block any) {
	const shape = "a condition has the form {Operator: {key: value or list of values}}"
	operators, ok := block.(map[string]any)
	if !ok {
		s.fail(shape, "Condition")
	}
	for _, operator := range slices.Sorted(maps.Keys(operators)) {
		keys, ok := operators[operator].(map[string]any)
		if !ok {
			s.fail(shape, "Condition", operator)
		}
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			var values []string
			for _, value := range asList(keys[key]) {
				if !isScalar(value) {
					s.fail(shape, "Condition", operator, key)
				}
				values = append(values, fmt.Sprint(value))
			}
			s.conditions = append(s.conditions, condition{operator, key, lists.Set(values)})
		}
	}
}

func withoutSid(elements map[string]any) map[string]any {
	elements = maps.Clone(elements)
	delete(elements, "Sid")
	return elements
}

// asList returns the items of a list, which IAM lets one write as its only item.
func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool, int64, json.Number:
		return true
	default:
		return false
	}
}
