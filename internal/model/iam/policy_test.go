package iam

import (
	"strings"
	"testing"
)

func mustParse(t *testing.T, statements string) Policy {
	t.Helper()
	p, err := Parse(`{"Version": "2012-10-17", "Statement": ` + statements + `}`)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSpellingsOfOnePolicyAreEqual(t *testing.T) {
	ours := mustParse(t, `[{"Effect": "Deny", "Action": ["s:B", "s:A"], "Resource": ["*"], "Condition": {"Bool": {"k": false}, "StringEquals": {"a": 123456789012}}}]`)
	const fromAWS = `{"Action": ["s:A", "s:B"], "Effect": "Deny", "Resource": "*", "Condition": {"Bool": {"k": "false"}, "StringEquals": {"a": "123456789012"}}}`
	if !ours.Equal(mustParse(t, fromAWS)) {
		t.Error("two spellings differ")
	}
	if ours.Equal(mustParse(t, strings.Replace(fromAWS, "false", "true", 1))) {
		t.Error("two policies are equal")
	}
}

func TestWithAddsEachStatementOnceAndKeepsSidsUnique(t *testing.T) {
	p := mustParse(t, `{"Sid": "A", "Effect": "Allow", "Action": "s:A"}`)
	other := mustParse(t, `[{"Sid": "B", "Effect": "Allow", "Action": ["s:A"]}, {"Sid": "A", "Effect": "Allow", "Action": "s:<", "Future": 1}]`)
	const want = `{"Statement":[{"Action":"s:A","Effect":"Allow","Sid":"A"},{"Action":"s:<","Effect":"Allow","Future":1}],"Version":"2012-10-17"}`
	if got := p.With(other.Statements).With(other.Statements); got.String() != want || got.Size() != len(want) {
		t.Errorf("got %s, of size %d", got, got.Size())
	}
}

func TestWhatIsNotAPolicyIsAnError(t *testing.T) {
	for _, text := range []string{``, `[]`, `{} {}`, `{"Statement": [7]}`, `{"Statement": "x"}`} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was parsed", text)
		}
	}
}

// The digest is in the facts of published packages, and another would move their statements.
func TestThePlacementOfAReleasedPackageStillHolds(t *testing.T) {
	extras := Statements([]map[string]any{{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}})
	slots, _, _ := Split(SplitRequest{Extras: extras, InlineRoom: MaxInline, Earlier: Placement{"c187c03b50268341": "extra-3"}})
	if len(slots) != 1 || slots[0].Name != "extra-3" {
		t.Errorf("got %v", slots)
	}
}

func TestAStatementThatIsNotUnderstoodMayDoAnything(t *testing.T) {
	d := Evaluate(Request{Action: "s:A"}, Document{"p", `{"Statement": {"Effect": "Allow", "Action": "s:A", "Future": 1}}`})
	if d.Allowed || d.MayAllow == nil || d.MayDeny == nil {
		t.Errorf("got %+v", d)
	}
}
