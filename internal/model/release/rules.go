package release

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"sync"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/utils/lru"
)

// rules runs a schema's CEL rules with the API server's own validator, but with one validator for each field.
// So the rules of a field that no object has are never compiled, and a value that many pools have is judged once.
type rules struct {
	// schema has the rules of this field. For a list or a map it also has those of the items.
	schema    *structural.Structural
	validator func() *cel.Validator
	// passed has the cost of recent values that broke no rule, by their JSON.
	passed *lru.Cache

	fields   map[string]*rules
	required []string
}

func newRules(s *structural.Structural) *rules {
	// A rule under allOf belongs to no one field. Karpenter has none, and a schema that has one is left whole.
	divisible := true
	(&structural.Visitor{NestedValueValidation: func(v *structural.NestedValueValidation) bool {
		divisible = divisible && len(v.XValidations) == 0
		return false
	}}).Visit(s)
	return rulesOfField(s, divisible)
}

func rulesOfField(s *structural.Structural, divisible bool) *rules {
	r := &rules{schema: s, passed: lru.New(64), fields: map[string]*rules{}}
	if divisible && len(s.Properties) > 0 && !s.XEmbeddedResource {
		r.schema = withOwnRulesOnly(s)
		for name, property := range s.Properties {
			r.fields[name] = rulesOfField(&property, true)
		}
	}
	if s.ValueValidation != nil {
		r.required = s.ValueValidation.Required
	}
	r.validator = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(r.schema, s.XEmbeddedResource, celconfig.PerCallLimit) })
	return r
}

// withOwnRulesOnly returns an object's schema with just the fields that its own rules read, and without the rules of those.
func withOwnRulesOnly(s *structural.Structural) *structural.Structural {
	own := *s
	own.Properties = map[string]structural.Structural{}
	withoutRules := structural.Visitor{Structural: func(s *structural.Structural) bool {
		s.XValidations = nil
		return true
	}}
	for _, name := range fieldsRead(s) {
		property := s.Properties[name]
		property = *property.DeepCopy()
		withoutRules.Visit(&property)
		own.Properties[name] = property
	}
	return &own
}

var useOfSelf = regexp.MustCompile(`\b(?:self|oldSelf)\b\.?(\w*)`)

// fieldsRead names the fields that an object's own rules read. That is all of them, unless each use is plainly self.name.
func fieldsRead(s *structural.Structural) (names []string) {
	for _, rule := range s.XValidations {
		for _, use := range useOfSelf.FindAllStringSubmatch(rule.Rule+" "+rule.MessageExpression, -1) {
			names = append(names, use[1])
		}
		if rule.FieldPath != "" {
			names = append(names, rule.FieldPath)
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { _, isField := s.Properties[name]; return !isField }) {
		return slices.Collect(maps.Keys(s.Properties))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// compileRequired compiles the rules that every valid object needs.
func (r *rules) compileRequired() {
	r.validator()
	for _, name := range r.required {
		if child := r.fields[name]; child != nil {
			child.compileRequired()
		}
	}
}

// validate returns the rules that a value breaks, and what is left of the budget. That is negative once it has run out.
func (r *rules) validate(path *field.Path, value any, budget int64) (field.ErrorList, int64) {
	errs, budget := r.validateOwn(path, value, budget)
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if child := r.fields[name]; child != nil && budget >= 0 {
			var broken field.ErrorList
			broken, budget = child.validate(path.Child(name), object[name], budget)
			errs = append(errs, broken...)
		}
	}
	return errs, budget
}

func (r *rules) validateOwn(path *field.Path, value any, budget int64) (field.ErrorList, int64) {
	validator := r.validator()
	if validator == nil {
		return nil, budget
	}
	key, err := json.Marshal(r.partRead(value))
	if cost, passed := r.passed.Get(string(key)); passed && cost.(int64) < budget {
		return nil, budget - cost.(int64)
	}
	errs, left := validator.Validate(context.Background(), path, r.schema, value, nil, budget)
	if len(errs) == 0 && err == nil {
		r.passed.Add(string(key), budget-left)
	}
	return errs, left
}

// partRead returns as much of a value as this field's own rules can see.
func (r *rules) partRead(value any) any {
	object, isObject := value.(map[string]any)
	if !isObject || len(r.fields) == len(r.schema.Properties) || len(r.fields) == 0 {
		return value
	}
	part := maps.Clone(object)
	maps.DeleteFunc(part, func(name string, _ any) bool { _, read := r.schema.Properties[name]; return !read })
	return part
}
