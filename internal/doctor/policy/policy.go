// Package policy evaluates IAM and resource policies, without a call to AWS.
// Where the answer depends on something that it cannot know, it says so and does not guess.
package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/iamdoc"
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
	// Allowed: a statement allows the principal itself. In an identity policy every statement is about it.
	Allowed bool
	// Delegated: a statement allows the role's account, and so leaves the matter to the role's own policies.
	Delegated bool
	// DeniedBy names a statement that denies the request.
	DeniedBy string
	// MayAllow and MayDeny say why a statement that would allow, or deny, could not be evaluated.
	MayAllow, MayDeny error
}

// Evaluate applies the documents to a request. An empty document says nothing.
func Evaluate(request Request, documents ...Document) Decision {
	var d Decision
	for _, document := range documents {
		if document.JSON == "" {
			continue
		}
		statements, err := parse(document.JSON)
		if err != nil {
			d.MayAllow = fmt.Errorf("%s cannot be parsed: %w", document.Name, err)
			d.MayDeny = d.MayAllow
			continue
		}
		for i, s := range statements {
			d.add(s, request, fmt.Sprintf("statement %s of %s", cmp.Or(s.Sid, fmt.Sprint(i+1)), document.Name))
		}
	}
	return d
}

func (d *Decision) add(s statement, request Request, name string) {
	direct, account := s.names(request.Principal)
	if !direct && !account {
		return
	}
	applies, doubt := s.applies(request)
	deny := s.Effect == "Deny"
	switch {
	case doubt != nil && deny:
		d.MayDeny = fmt.Errorf("%s %w", name, doubt)
	case doubt != nil:
		d.MayAllow = fmt.Errorf("%s %w", name, doubt)
	case !applies:
	case deny:
		d.DeniedBy = cmp.Or(d.DeniedBy, name)
	case direct:
		d.Allowed = true
	default:
		d.Delegated = true
	}
}

type statement iamdoc.Statement

func parse(text string) ([]statement, error) {
	var document struct{ Statement json.RawMessage }
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	items := iamdoc.OneOrMany(document.Statement)
	statements := make([]statement, len(items))
	for i, item := range items {
		if err := iamdoc.Decode(item, &statements[i]); err != nil {
			return nil, err
		}
	}
	return statements, nil
}

// names reports whether the statement is about the principal itself, or about its account.
func (s statement) names(principal string) (direct, account bool) {
	switch {
	case s.NotPrincipal != nil:
		return !s.NotPrincipal.Has(principal), false
	case s.Principal == nil, s.Principal.Has(principal):
		return true, false
	}
	arn := strings.Split(principal, ":")
	return false, len(arn) > 5 && (s.Principal.Has(arn[4]) || s.Principal.Has(strings.Join(arn[:5], ":")+":root"))
}

func (s statement) applies(request Request) (bool, error) {
	isAction := func(action string) bool { return like(strings.ToLower(action), strings.ToLower(request.Action)) }
	if s.NotAction != nil && slices.ContainsFunc(s.NotAction, isAction) || s.NotAction == nil && !slices.ContainsFunc(s.Action, isAction) {
		return false, nil
	}
	covered, doubt := true, error(nil) // a queue's policy may leave its resource out
	if resources := slices.Concat(s.Resource, s.NotResource); len(resources) > 0 {
		covered, doubt = anyValue(resources, request, func(resource string) bool { return like(resource, request.Resource) })
		covered = covered != (s.NotResource != nil)
	}
	if doubt == nil && !covered {
		return false, nil
	}
	holds, err := s.conditionsHold(request)
	if err == nil && !holds {
		return false, nil
	}
	return true, cmp.Or(doubt, err)
}

var wildcards = strings.NewReplacer(`\*`, `.*`, `\?`, `.`)

func like(pattern, value string) bool {
	ok, err := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", value)
	return ok && err == nil
}
