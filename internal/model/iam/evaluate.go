package iam

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Document is the text of a policy, with the name by which a reader would find it.
type Document struct{ Name, JSON string }

// A Request is a call that a service or a role would make.
type Request struct {
	// Principal is a service's name or a role's ARN.
	Principal string
	Action    string
	Resource  string
	// Context has the condition keys that are known. An empty value says that the request lacks the key,
	// and a key that ends in "/*" says so of all others with its prefix.
	Context map[string]string
}

// A Decision is what some policies say of a request.
type Decision struct {
	// Allowed is set if a statement allows the principal itself. In a role's own policy, every statement is about it.
	Allowed bool
	// Delegated is set if a statement allows the role's account, and so leaves the matter to the role's own policies.
	Delegated bool
	// DeniedBy names a statement that denies the request.
	DeniedBy string
	// MayAllow and MayDeny say why a statement that would allow, or deny, could not be evaluated.
	MayAllow, MayDeny error
}

// Evaluate applies the documents to a request. An empty document says nothing.
// Where the answer depends on something that is not known, the Decision says so and does not guess.
func Evaluate(request Request, documents ...Document) Decision {
	var d Decision
	for _, document := range documents {
		p, err := Parse(cmp.Or(document.JSON, "{}"))
		if err != nil {
			d.MayAllow = fmt.Errorf("%s cannot be parsed: %w", document.Name, err)
			d.MayDeny = d.MayAllow
		}
		for i, s := range p.Statements {
			d.add(s, request, fmt.Sprintf("statement %s of %s", cmp.Or(s.sid, fmt.Sprint(i+1)), document.Name))
		}
	}
	return d
}

func (d *Decision) add(s Statement, request Request, name string) {
	if len(s.faults) > 0 {
		d.MayAllow = fmt.Errorf("%s cannot be parsed: %s", name, strings.Join(append(slices.Clip(s.faults[0].path), s.faults[0].message), ": "))
		d.MayDeny = d.MayAllow
		return
	}
	direct, throughAccount := s.isAbout(request.Principal)
	if !direct && !throughAccount {
		return
	}
	switch applies, doubt := s.appliesTo(request); {
	case doubt != nil && s.Denies():
		d.MayDeny = fmt.Errorf("%s %w", name, doubt)
	case doubt != nil:
		d.MayAllow = fmt.Errorf("%s %w", name, doubt)
	case !applies:
	case s.Denies():
		d.DeniedBy = cmp.Or(d.DeniedBy, name)
	case direct:
		d.Allowed = true
	default:
		d.Delegated = true
	}
}

// isAbout reports whether the statement names the principal itself, or its account.
func (s Statement) isAbout(principal string) (direct, throughAccount bool) {
	lists := func(name string) bool {
		return slices.ContainsFunc(s.principal.patterns, func(entry string) bool {
			_, listed, _ := strings.Cut(entry, " ")
			return entry == "*" || listed == "*" || listed == name
		})
	}
	if listed := lists(principal); listed || s.principal.negated {
		return listed != s.principal.negated, false
	}
	arn := strings.Split(principal, ":")
	return false, len(arn) > 5 && (lists(arn[4]) || lists(strings.Join(arn[:5], ":")+":root"))
}

// appliesTo returns a doubt only if it matters: one part that surely does not apply settles the question.
func (s Statement) appliesTo(request Request) (applies bool, doubt error) {
	mayHold := func(holds bool, err error) bool {
		doubt = cmp.Or(doubt, err)
		return holds || err != nil
	}
	if !mayHold(request.isIn(s.action.lowerCase(), strings.ToLower(request.Action), matches)) ||
		!mayHold(request.isIn(s.resource, request.Resource, matches)) ||
		slices.ContainsFunc(s.conditions, func(c condition) bool { return !mayHold(c.holds(request)) }) {
		return false, nil
	}
	return true, doubt
}

// isIn reports whether a value is in a scope, once the scope's policy variables are filled in from the request.
func (r Request) isIn(s scope, value string, compare func(pattern, value string) bool) (bool, error) {
	var doubt error
	for _, pattern := range s.patterns {
		complete := true
		pattern = variable.ReplaceAllStringFunc(pattern, func(reference string) string {
			text, _ := r.lookup(reference[2 : len(reference)-1])
			if text == "" {
				complete, doubt = false, fmt.Errorf("depends on %s, whose value is not known here", reference)
			}
			return text
		})
		if complete && compare(pattern, value) {
			return !s.negated, nil
		}
	}
	return s.negated, doubt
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
