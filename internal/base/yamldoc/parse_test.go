package yamldoc

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

func TestJSONKeepsItsTextAndItsLines(t *testing.T) {
	for _, literal := range []string{
		`""`, `"a\": \"b"`, `"\\"`, `"\/\b\f\t\u0000"`, `"\ud83d\ude00 \ud83d"`, `"? a: # b"`, `"null"`, `"1"`, "\"\x7f\u0085\u2028\ufeff é\"",
	} {
		var want string
		if err := json.Unmarshal([]byte(literal), &want); err != nil {
			t.Fatal(err)
		}
		var report problem.Report
		docs := Parse("f", []byte("\t{\"n\":-1,\"b\":true,\n\t"+literal+"\n\t:\n["+literal+"\t,null,{}],\"last\":1e3}"), &report)
		if len(docs) != 1 || report.Failed() {
			t.Fatalf("%s: got %d documents and %v", literal, len(docs), report.Errors)
		}
		value := map[string]any{"n": int64(-1), "b": true, want: []any{want, nil, map[string]any{}}, "last": "1e3"}
		lines := []int{docs[0].Key(want).Locate().Line, docs[0].Key(want).Index(0).Locate().Line}
		if diff := cmp.Diff([]any{value, []int{2, 4}}, []any{docs[0].Value(), lines}); diff != "" {
			t.Errorf("%s: %s", literal, diff)
		}
	}
}
