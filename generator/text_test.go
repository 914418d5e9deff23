package generator_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"k8s.io/kops/pkg/kubemanifest"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// Each of these can be a label's value, and is written below with no quotes.
var lookalikes = []string{"1", "1.10", "010", "0x1F", "1e3", "1_000", "true", "True", "no", "on", "y", "2026-01-02", "NaN"}

var awkward = []string{
	"{{ .x }}", "${x}", "$${x}", "%{ if x }", "---", "a\n---\nb", "--MIMEBOUNDARY", "null", "~", "<<", "=", "", " a ", "a\n", "a\n\n", "\ta", "#a", "a: b",
	"*a", "&a", "!a", `"'\`, "<&>", "12:30", "é日本😀", "a\r\nb", "\u0085\u007f\u2028\ufeff",
}

func quote(text string) string {
	return regexp.MustCompile(`\\x(..)`).ReplaceAllString(fmt.Sprintf("%+q", text), `\u00$1`)
}

func TestTextStaysText(t *testing.T) {
	// A patch sends every object through a whole kustomize build.
	for _, patches := range []string{"", `patches: [{target: {kind: NodePool}, patch: '[{"op": "add", "path": "/spec/weight", "value": 1}]'}]`} {
		for _, text := range lookalikes {
			r := setup{
				group:  fmt.Sprintf("nodeLabels: {a: %s, %[1]s: b}\ntaints: ['a=%[1]s:NoSchedule']", text),
				config: pool(fmt.Sprintf("nodePool: {template: {metadata: {labels: {c: %s}}}}", text)) + fmt.Sprintf("controller: {serviceMonitor: {enabled: true, labels: {d: %s}}}\n", text) + patches,
			}.render(t)
			equal(t, r.spec("NodePool", "template", "metadata", "labels"), any(map[string]any{"a": text, text: "b", "c": text, "node-role.kubernetes.io/node": ""}))
			equal(t, r.spec("NodePool", "template", "spec", "taints"), any([]any{map[string]any{"key": "a", "value": text, "effect": "NoSchedule"}}))
			for _, object := range r.objects() {
				if object.GetKind() == "ServiceMonitor" {
					equal(t, object.GetLabels()["d"], text)
				}
			}
		}
		for _, text := range append(awkward, lookalikes...) {
			t.Run(quote(text), func(t *testing.T) { comesOutAsATag(t, text, patches) })
		}
	}
}

func comesOutAsATag(t *testing.T, text, patches string) {
	key := text + "k"
	r := setup{
		flags:   withInterruption,
		cluster: fmt.Sprintf("cloudLabels: {a: %s, %s: b}", quote(text), quote(key)),
		config:  fmt.Sprintf("controller: {env: [{name: TEXT, value: %s}]}\n%s", quote(text), patches),
	}.render(t)

	// In YAML, as we read it and as kops does.
	ofKops, err := kubemanifest.LoadObjectsFrom(r.Package.Files["manifests/pools.yaml"])
	check(t, err)
	for _, tags := range []any{r.spec("EC2NodeClass", "tags"), ofKops[0].ToUnstructured().Object["spec"].(map[string]any)["tags"]} {
		equal(t, tags.(map[string]any)["a"], any(text))
		equal(t, tags.(map[string]any)[key], any("b"))
	}
	equal(t, envOf(t, r.objects())["TEXT"], text)
	equal(t, r.cloud().Queues[0].Tags["a"], text)
	stored, err := kube.Parse(r.Package.Files["config.yaml"])
	check(t, err)
	if data, _ := json.Marshal(text); text != "" {
		config, _ := json.Marshal(stored[0].Object)
		contains(t, string(config), string(data))
	}

	// In HCL.
	file, diagnostics := hclsyntax.ParseConfig(r.Package.Files["terraform/main.tf"], "main.tf", hcl.InitialPos)
	equal(t, diagnostics.HasErrors(), false)
	found := 0
	diagnostics = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
		if object, ok := node.(*hclsyntax.ObjectConsExpr); ok {
			if value, problems := object.Value(nil); !problems.HasErrors() && value.Type().HasAttribute("KubernetesCluster") {
				found++
				equal(t, value.GetAttr("a").AsString(), text)
				equal(t, value.GetAttr(key).AsString(), "b")
			}
		}
		return nil
	})
	equal(t, found > 0 && !diagnostics.HasErrors(), true)
}

func TestStatementsKeepTheirText(t *testing.T) {
	r := config(`iam: {statements: [{Effect: Deny, Action: "*", Resource: "arn:aws:s3:::<a&b>/${aws:username}", Condition: {StringEquals: {a: 012345678901, b: 1.10}, Bool: {c: false}}}]}`).render(t)
	for _, text := range []string{`"arn:aws:s3:::<a&b>/${aws:username}"`, `"a": "012345678901"`, `"b": "1.10"`, `"c": false`} {
		contains(t, string(r.Package.Files["iam/inline-extra.json"]), text)
	}
}
