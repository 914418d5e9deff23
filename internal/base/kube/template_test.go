package kube

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/templates"
)

func TestTextReachesTheObjectUnchanged(t *testing.T) {
	for _, text := range []string{
		"", "no", "1.10", "<<", "a: b\n- c", "\n---\n", "\x00", `"\00"`, "\u007f\u0085\u009f\u2028\ufeff\uffff😀", " a  b ", "*a", strings.Repeat("<", 590),
	} {
		got, err := Render("cloudup/role", map[string]any{"Name": text, "Path": "/", "Boundary": "", "Tags": map[string]string{text: text}})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if diff := cmp.Diff([]any{text, map[string]any{text: text}}, []any{got.Object["name"], got.Object["tags"]}); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestATemplatePrintsOnlyThroughToJSON(t *testing.T) {
	action := regexp.MustCompile(`(?s)\{\{-? *(.*?) *-?\}\}`)
	safe := regexp.MustCompile(`^(/\*|(if|else|end|with|range)\b|\$\w+ :=|toJson [^|]*$)|\| toJson$`)
	// These are numbers, booleans, our own constants, or the output of toJson.
	bare := regexp.MustCompile(`^(\.(RetentionSeconds|Replicas|\w+Port|PublicIP|Annotation|Digest)|\$requested|\$present)$`)
	paths, err := fs.Glob(templates.FS, "*/*"+suffix)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no templates: %v", err)
	}
	for _, path := range paths {
		text, _ := templates.FS.ReadFile(path)
		for _, match := range action.FindAllStringSubmatch(strings.ReplaceAll(string(text), "replicas: {{ . }}", ""), -1) {
			if !safe.MatchString(match[1]) && !bare.MatchString(match[1]) {
				t.Errorf("%s: %s could put a user's text before the YAML parser; pipe it to toJson", path, match[0])
			}
		}
	}
}
