package terraform_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/terraform"
	"github.com/kops-karpenter/kops-karpenter/templates"
)

// parse renders the module and reads it back with HCL's own parser.
func parse(t *testing.T, r *contents.Resources) hclsyntax.Blocks {
	t.Helper()
	files, err := terraform.Module(r)
	if err != nil {
		t.Fatal(err)
	}
	source := files["terraform/main.tf"]
	file, diagnostics := hclsyntax.ParseConfig(source, "main.tf", hcl.InitialPos)
	if diagnostics.HasErrors() {
		t.Fatalf("%v\n%s", diagnostics, source)
	}
	if !bytes.Equal(source, hclwrite.Format(source)) {
		t.Errorf("not formatted:\n%s", source)
	}
	return file.Body.(*hclsyntax.Body).Blocks
}

func TestNoResourcesMakeNoModule(t *testing.T) {
	if files, err := terraform.Module(&contents.Resources{}); len(files) > 0 || err != nil {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestResourcesReferToEachOtherAndNameTheRest(t *testing.T) {
	const arn = "arn:aws:sqs:us-east-1:123456789012:"
	tags, document := map[string]string{"team": "a"}, []byte(`{"n": [1.5, true, null]}`)
	got := map[string][]string{}
	for _, block := range parse(t, &contents.Resources{
		Queues:  []contents.Queue{{Name: "1-queue", Policy: document, Tags: tags}},
		Rules:   []contents.Rule{{Name: "a.rule", Pattern: document, Tags: map[string]string{"team": "b"}}},
		Targets: []contents.Target{{Rule: "a.rule", ID: "ours", QueueARN: arn + "1-queue"}, {Rule: "a.rule", ID: "theirs", QueueARN: arn + "theirs"}},
		Roles:   []contents.Role{{Name: "role", Tags: tags}},
		Policies: []contents.Policy{
			{Name: "inline", Type: contents.Inline, Role: "kops"},
			{Name: "managed", Type: contents.Managed, Role: "role", Tags: tags},
		},
	}) {
		for _, attribute := range block.Body.Attributes {
			for _, variable := range attribute.Expr.Variables() {
				address := strings.Join(block.Labels, ".")
				got[address] = append(got[address], string(hclwrite.TokensForTraversal(variable).Bytes()))
				slices.Sort(got[address])
			}
		}
	}
	want := map[string][]string{
		"aws_sqs_queue._1-queue":                    {"local.tags"},
		"aws_cloudwatch_event_target.a-rule-ours":   {"aws_cloudwatch_event_rule.a-rule.name", "aws_sqs_queue._1-queue.arn"},
		"aws_cloudwatch_event_target.a-rule-theirs": {"aws_cloudwatch_event_rule.a-rule.name"},
		"aws_iam_role.role":                         {"local.tags", "path.module"},
		"aws_iam_policy.managed":                    {"local.tags", "path.module"},
		"aws_iam_role_policy_attachment.managed":    {"aws_iam_policy.managed.arn", "aws_iam_role.role.name"},
		"aws_iam_role_policy.inline":                {"aws_iam_role_policy_attachment.managed", "path.module"},
		"terraform_data.grant_before_revoke":        {"aws_iam_role_policy.inline", "aws_iam_role_policy_attachment.managed"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLayoutIsThatOfTerraformFmt(t *testing.T) {
	for _, document := range []string{
		`{"a": 1, "longer": 2, "b": {"c": [], "dd": {}}, "éé": 3, "😀": 4, "\u0301a": 5}`,
		`[{"a": 1}, {"b": [{"c": 1}, {"d": 2}]}, "text", {"e": 3}]`,
		`["text", {"a": 1}, "text"]`,
	} {
		blocks := parse(t, &contents.Resources{Rules: []contents.Rule{{Name: "rule", Pattern: []byte(document)}}})
		scope := &hcl.EvalContext{Functions: map[string]function.Function{"jsonencode": stdlib.JSONEncodeFunc}}
		value, diagnostics := blocks[1].Body.Attributes["event_pattern"].Expr.Value(scope)
		if diagnostics.HasErrors() {
			t.Fatal(diagnostics)
		}
		var got, want any
		if err := errors.Join(json.Unmarshal([]byte(value.AsString()), &got), json.Unmarshal([]byte(document), &want)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s became %s (%v)", document, value.AsString(), err)
		}
	}
}

func TestWhatCannotBeWrittenIsAnError(t *testing.T) {
	_, err := terraform.Module(&contents.Resources{Rules: []contents.Rule{{Name: "a.b", Pattern: []byte("{}")}, {Name: "a-b", Pattern: []byte("{")}}})
	for _, want := range []string{"aws_cloudwatch_event_rule.a-b", "the event_pattern of a-b"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestTheTemplatePrintsOnlyThroughAFunctionThatEscapes(t *testing.T) {
	text, err := templates.FS.ReadFile("terraform/main.tf.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	safe := regexp.MustCompile(`^(/\*|(if|else|end|with|range|value|object|address|list|packageFile)\b|\$\w+ :?=|\$\.\w+ |\.RetentionSeconds$)`)
	for _, match := range regexp.MustCompile(`(?s)\{\{-? *(.*?) *-?\}\}`).FindAllStringSubmatch(string(text), -1) {
		if !safe.MatchString(match[1]) {
			t.Errorf("%s could put a user's text before the HCL parser; pass it to value", match[0])
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"${aws:username}", "%{ if x }", "$${a}", "%%{a}", "$$${a}", "a$", "$%{", "%${", "$$", `\${`, "\"\n\t\\", "for", "null", "", "<é>\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Terraform holds all text in Unicode's composed form.
		if !utf8.ValidString(text) || cty.NormalizeString(text) != text {
			return
		}
		tags := map[string]string{text: text}
		pattern, _ := json.Marshal(tags)
		scope := &hcl.EvalContext{Functions: map[string]function.Function{"jsonencode": stdlib.JSONEncodeFunc}}
		blocks := parse(t, &contents.Resources{Rules: []contents.Rule{{Name: "rule", Description: text, Pattern: pattern, Tags: tags}}})
		for _, check := range []struct {
			attribute *hclsyntax.Attribute
			want      cty.Value
		}{
			{blocks[1].Body.Attributes["tags"], cty.ObjectVal(map[string]cty.Value{text: cty.StringVal(text)})},
			{blocks[2].Body.Attributes["description"], cty.StringVal(text)},
			{blocks[2].Body.Attributes["event_pattern"], cty.StringVal(string(pattern))},
		} {
			if got, diagnostics := check.attribute.Expr.Value(scope); diagnostics.HasErrors() || !got.RawEquals(check.want) {
				t.Errorf("%s: want %#v, got %#v, %v", check.attribute.Name, check.want, got, diagnostics)
			}
		}
	})
}
