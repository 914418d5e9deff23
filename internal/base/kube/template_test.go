package kube

import (
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
)

func runTemplate(t *testing.T, text string, data any) (*Object, error) {
	t.Helper()
	var output strings.Builder
	if err := template.Must(template.New("").Funcs(functions).Parse(text)).Execute(&output, data); err != nil {
		t.Fatal(err)
	}
	return decodeOutput(output.String())
}

func TestValuesReachTheObjectUnchanged(t *testing.T) {
	// Every run has the same outline, so this also shows that none leaves its values in it.
	for _, text := range []string{"", "no", "1.10", "<<", "a: b\n- c", "\x00", "\x000", `"\00"`, "\u0085\u2028\ufeff", "*a", strings.Repeat("k", 2000)} {
		got, err := runTemplate(t, "a: &a [{{ toJson .text }}, 1]\nb: *a\nc:\n  {{ toJson .text }}: {{ toJson .other }}\n",
			map[string]any{"text": text, "other": map[string]any{text: []float64{2, 0.5}}})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		want := map[string]any{"a": []any{text, int64(1)}, "b": []any{text, int64(1)}, "c": map[string]any{text: map[string]any{text: []any{int64(2), 0.5}}}}
		if diff := cmp.Diff(want, got.Object); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
		got.Object["a"].([]any)[1] = "changed by the caller"
	}
}

func TestATemplateThatMisusesAValueFails(t *testing.T) {
	for text, want := range map[string]string{
		`a: b-{{ toJson "c" }}`:        "only a part",
		"a: |\n  {{ toJson \"c\" }}":   "only a part",
		"a: 1\n{{ toJson \"a\" }}: 2":  "repeated",
		"{{ toJson 1 }}: a":            "not text",
		"a: 1\n---\nb: {{ toJson 1 }}": "2 objects",
	} {
		if _, err := runTemplate(t, text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error with %q, got %v", text, want, err)
		}
	}
}
