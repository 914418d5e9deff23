package iam

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func documents(t *testing.T, statements string) [][]byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(`{Version: "2012-10-17", Statement: [` + statements + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	return [][]byte{data}
}

func (s Shift) answer() string {
	switch {
	case len(s.Actions) == 0:
		return "no"
	case s.Certain:
		return "yes"
	default:
		return "may"
	}
}

func TestCompare(t *testing.T) {
	allow := func(fields string) string { return "{Effect: Allow, " + fields + "}," }
	deny := func(fields string) string { return "{Effect: Deny, " + fields + "}," }
	when := func(condition string) string { return allow("Action: s:Get, Condition: {" + condition + "}") }
	get, all := allow("Action: s:Get"), allow("Action: s:*")
	for _, c := range []struct{ name, before, after, wider, narrower string }{
		{"split, with Sids", allow("Action: [s:Get, s:Put], Resource: [a, b]"), allow("Sid: x, Action: [s:Put, s:Get], Resource: a") + allow("Action: [s:Get, s:Put], Resource: b"), "no", "no"},
		{"case of an action", get, allow("Action: S:get"), "no", "no"},
		{"case of a resource", allow("Action: s:Get, Resource: a"), allow("Action: s:Get, Resource: A"), "yes", "yes"},
		{"already allowed", all, all + get, "no", "no"},
		{"wildcard", get, all, "yes", "no"},
		{"one character", get, allow(`Action: "s:Ge?"`), "yes", "no"},
		{"wildcards that cross", allow("Action: s:G*"), allow("Action: s:*t"), "may", "may"},
		{"condition dropped", when("StringEquals: {k: a}"), get, "yes", "no"},
		{"another value", when("StringEquals: {k: a}"), when("StringEquals: {k: [a, b]}"), "yes", "no"},
		{"values split", when("StringEquals: {k: [a, b]}"), when("StringEquals: {k: b}") + when("StringEquals: {K: a}"), "no", "no"},
		{"a star is literal in StringEquals", when("StringEquals: {k: ab}"), when("StringEquals: {k: a*}"), "may", "may"},
		{"a star in StringLike", when("StringLike: {k: ab}"), when("StringLike: {k: a*}"), "yes", "no"},
		{"fewer exceptions", when("StringNotEquals: {k: [a, b]}"), when("StringNotEquals: {k: a}"), "yes", "no"},
		{"ForAllValues is not split", when(`"ForAllValues:StringEquals": {k: a}`) + when(`"ForAllValues:StringEquals": {k: b}`), when(`"ForAllValues:StringEquals": {k: [a, b]}`), "yes", "no"},
		{"a boolean as text", when("Bool: {k: true}"), when(`Bool: {k: "true"}`), "no", "no"},
		{"numbers", when("NumericLessThan: {k: 1}"), when("NumericLessThan: {k: 2}"), "may", "may"},
		{"deny lifted", all + deny("Action: s:Get"), all, "yes", "no"},
		{"deny lifted for other policies", deny("Action: s:Get"), "", "may", "no"},
		{"allowed and still denied", deny("Action: s:*"), deny("Action: s:*") + get, "no", "no"},
		{"NotAction", allow("NotAction: [s:Get, s:Put]"), allow("NotAction: s:Get"), "may", "no"},
		{"within a NotAction", allow("NotAction: s:Put"), allow("NotAction: s:Put") + get, "no", "no"},
		{"outside a NotResource", allow("Action: s:Get, NotResource: a*"), allow("Action: s:Get, NotResource: a*") + allow("Action: s:Get, Resource: ab"), "yes", "no"},
		{"principal", allow("Action: s:Get, Principal: {AWS: a}"), allow(`Action: s:Get, Principal: "*"`), "yes", "no"},
		{"variable", allow(`Action: s:Get, Resource: "a/${user}"`), allow(`Action: s:Get, Resource: "a/*"`), "yes", "no"},
		{"escaped star", allow(`Action: s:Get, Resource: "a/${*}"`), allow(`Action: s:Get, Resource: "a/${x}"`), "may", "may"},
		{"unknown element", get, allow("Action: s:Get, Future: 1"), "may", "may"},
		{"unknown element that stays", allow("Action: s:Get, Future: 1"), allow("Future: 1, Action: s:Get") + get, "may", "no"},
	} {
		t.Run(c.name, func(t *testing.T) {
			before, after := documents(t, c.before), documents(t, c.after)
			d, undone := Compare(before, after), Compare(after, before)
			got, want := []string{d.Wider.answer(), d.Narrower.answer(), undone.Narrower.answer(), undone.Wider.answer()}, []string{c.wider, c.narrower, c.wider, c.narrower}
			if !slices.Equal(got, want) {
				t.Errorf("wider, narrower, and the same undone: got %v, want %v", got, want)
			}
		})
	}
}

func TestLines(t *testing.T) {
	d := Compare(documents(t, "{Effect: Deny, NotAction: s:List}"),
		documents(t, "{Effect: Allow, Action: [s:Put, s:Get], Resource: [b, a], Condition: {StringEquals: {Key: v}}}"))
	const want = `[{"Allow" "s:Get, s:Put on a, b if StringEquals Key v" ["s:Get, s:Put" "on a, b" "if StringEquals Key v"]}] [{"Deny" "all but (s:List)" ["all but (s:List)"]}]`
	if got := fmt.Sprintf("%q %q", d.Added, d.Removed); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// rule is a statement over a tiny alphabet, which a test can evaluate for every request.
type rule struct {
	deny, notAction, notResource bool
	action, resource, tag        string
}

func randomRules(random *rand.Rand) []rule {
	patterns := []string{"*", "a", "b", "ab", "a*", "*b", "?", "a?"}
	pick := func() string { return patterns[random.IntN(len(patterns))] }
	rules := make([]rule, random.IntN(4))
	for i := range rules {
		rules[i] = rule{random.IntN(4) == 0, random.IntN(6) == 0, random.IntN(6) == 0, pick(), pick(), []string{"", "", "x", "z"}[random.IntN(4)]}
	}
	return rules
}

func (r rule) String() string {
	not := map[bool]string{true: "Not"}
	text := fmt.Sprintf("{Effect: %s, %sAction: %q, %sResource: %q", map[bool]string{true: deny, false: allow}[r.deny], not[r.notAction], r.action, not[r.notResource], r.resource)
	if r.tag != "" {
		text += ", Condition: {StringEquals: {tag: " + r.tag + "}}"
	}
	return text + "},"
}

func allows(rules []rule, action, resource, tag string) (allowed bool) {
	for _, r := range rules {
		actionMatches, _ := path.Match(r.action, action)
		resourceMatches, _ := path.Match(r.resource, resource)
		if actionMatches != r.notAction && resourceMatches != r.notResource && (r.tag == "" || r.tag == tag) {
			if r.deny {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// "No" and "yes" must both be true, by the evaluation of every request.
func TestAgainstEvaluation(t *testing.T) {
	words := strings.Fields("a b c aa ab ac cb cc acb acc ccc")
	random := rand.New(rand.NewPCG(1, 2))
	answers := map[string]int{}
	for range 3000 {
		before, after := randomRules(random), randomRules(random)
		after = append(after, before[:random.IntN(len(before)+1)]...)
		wider := false
		for _, action := range words {
			for _, resource := range words {
				for _, tag := range []string{"", "x", "z"} {
					wider = wider || (allows(after, action, resource, tag) && !allows(before, action, resource, tag))
				}
			}
		}
		text := func(rules []rule) string { return strings.Trim(fmt.Sprint(rules), "[]") }
		answer := Compare(documents(t, text(before)), documents(t, text(after))).Wider.answer()
		if answers[answer]++; (answer == "no" && wider) || (answer == "yes" && !wider) {
			t.Fatalf("wider is %t, and we say %s:\n%s\n%s", wider, answer, before, after)
		}
	}
	if len(answers) != 3 {
		t.Errorf("some answer never came up: %v", answers)
	}
}
