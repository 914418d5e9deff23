// Package iam is the one model of IAM and resource policies. It parses them, checks a user's statements, compares
// two policies, evaluates a request, and splits statements over policies that fit IAM's quotas. It never calls AWS.
package iam

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// IAM's default quotas.
const (
	MaxInline       = 10240 // characters, for all the inline policies of a role together
	MaxManaged      = 6144  // characters, for each managed policy
	MaxManagedCount = 10    // for each role
	MaxTrust        = 2048  // characters, for a role's trust policy
)

// currentVersion is that of the policy language. Under an older one, a policy variable is plain text.
const currentVersion = "2012-10-17"

// A Policy is a parsed policy document of any kind. Build one with Parse or NewPolicy.
type Policy struct {
	Statements []Statement

	document map[string]any
	text     string
}

// NewPolicy returns a policy that holds the statements.
func NewPolicy(statements ...Statement) Policy {
	list := append([]any{}, lists.Map(statements, func(s Statement) any { return s.elements })...)
	document := map[string]any{"Version": currentVersion, "Statement": list}
	return Policy{statements, document, jsondoc.Line(document)}
}

// Parse reads a policy. It keeps a statement that it does not understand, so that what relies on one can say so.
func Parse(text string) (Policy, error) {
	p := Policy{text: jsondoc.Line(json.RawMessage(text))}
	if err := jsondoc.Decode(text, &p.document); err != nil { // An account may be written as a number, and must keep its digits.
		return Policy{}, err
	}
	if p.text == "" {
		return Policy{}, errors.New("there is more text after the policy")
	}
	if p.document["Statement"] == nil {
		return p, nil
	}
	for i, item := range asList(p.document["Statement"]) {
		elements, ok := item.(map[string]any)
		if !ok {
			return Policy{}, fmt.Errorf("statement %d is not an object", i+1)
		}
		p.Statements = append(p.Statements, NewStatement(elements))
	}
	return p, nil
}

// Unescape undoes the percent-encoding in which IAM returns a policy.
func Unescape(encoded *string) string {
	if encoded == nil {
		return ""
	}
	if text, err := url.PathUnescape(*encoded); err == nil {
		return text
	}
	return *encoded
}

// String is the policy without white space between its tokens, which is how it is sent to AWS.
func (p Policy) String() string { return p.text }

// Size counts the characters of the policy as IAM's quotas do. IAM may not count spaces inside strings; this does.
func (p Policy) Size() int { return utf8.RuneCountInString(p.text) }

// JSON is the policy as a package stores it.
func (p Policy) JSON() []byte { return JSON(p.document) }

// Canonical is the same text for two spellings of one policy. AWS does not return a policy as it was given.
func (p Policy) Canonical() string { return jsondoc.Indented(normalize(p.document)) }

// Equal reports whether two policies differ at most in spelling.
func (p Policy) Equal(other Policy) bool {
	return p.text == other.text || len(p.Lacks(other.Statements))+len(other.Lacks(p.Statements)) == 0 && p.Canonical() == other.Canonical()
}

// Has reports whether the policy has a statement that says the same, whatever its Sid.
func (p Policy) Has(s Statement) bool { return slices.ContainsFunc(p.Statements, s.Equal) }

// Lacks returns those of the statements that the policy does not have.
func (p Policy) Lacks(statements []Statement) []Statement {
	return slices.DeleteFunc(slices.Clone(statements), p.Has)
}

// With returns the policy and the statements that it lacks. These lose their Sid, which must be unique in a policy.
func (p Policy) With(statements []Statement) Policy {
	for _, s := range statements {
		if !p.Has(s) {
			s.elements, s.sid = withoutSid(s.elements), ""
			p = NewPolicy(append(slices.Clip(p.Statements), s)...)
		}
	}
	return p
}

// OIDCIssuers returns the URLs of the issuers whose tokens a trust policy may accept.
func (p Policy) OIDCIssuers() []string {
	var issuers []string
	for _, s := range p.Statements {
		for _, principal := range s.principal.patterns {
			if _, issuer, ok := strings.Cut(principal, ":oidc-provider/"); ok && !s.Denies() {
				issuers = append(issuers, "https://"+issuer)
			}
		}
	}
	return lists.Set(issuers)
}

// normalize applies the policy language's equivalences: lists are sets, a list of one is its item, and true is "true".
func normalize(value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := map[string]any{}
		for key, item := range value {
			object[key] = normalize(item)
		}
		return object
	case []any:
		byText := map[string]any{}
		for _, item := range value {
			item = normalize(item)
			byText[jsondoc.Line(item)] = item
		}
		list := lists.Map(slices.Sorted(maps.Keys(byText)), func(text string) any { return byText[text] })
		if len(list) == 1 {
			return list[0]
		}
		return list
	default:
		return fmt.Sprint(value)
	}
}

// JSON returns a policy or a statement as a package stores it: indented, with <, > and & as themselves.
func JSON(document any) []byte { return []byte(jsondoc.Indented(document) + "\n") }
