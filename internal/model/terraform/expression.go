package terraform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// An expression is HCL. Whatever a user wrote becomes one only through text.
type expression string

// A body is the inside of a block.
type body struct{ hcl *hclwrite.Body }

func (b body) set(name string, value expression) {
	b.hcl.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: []byte(value)}})
}

func (b body) setOptional(name, value string) {
	if value != "" {
		b.set(name, text(value))
	}
}

func (b body) addBlock(kind string, labels ...string) body {
	return body{b.hcl.AppendNewBlock(kind, labels).Body()}
}

// text is a string literal, with ${ and %{ escaped.
func text(s string) expression { return expression(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// constant is a number or a boolean, which HCL spells as Go does.
func constant(value any) expression { return expression(fmt.Sprint(value)) }

// packageFile reads another file of the package. Unlike templatefile, file leaves IAM's policy variables alone.
func packageFile(name string) expression {
	return `file("${path.module}` + text("/../" + name)[1:] + ")"
}

// object quotes every key, since a bare one may be a keyword.
func object[V any](values map[string]V, convert func(V) expression) expression {
	if len(values) == 0 {
		return "{}"
	}
	var lines expression
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines += text(key) + " = " + convert(values[key]) + "\n"
	}
	return "{\n" + lines + "}"
}

// list has an item on each line, unless there is only one.
func list(items []expression) expression {
	if len(items) == 1 {
		return "[" + items[0] + "]"
	}
	var lines expression
	for _, item := range items {
		lines += item + ",\n"
	}
	return "[\n" + lines + "]"
}

func jsonencode(document []byte) (expression, error) {
	var value any
	if err := jsondoc.Decode(document, &value); err != nil {
		return "", err
	}
	return "jsonencode(" + jsonValue(value) + ")", nil
}

func jsonValue(value any) expression {
	switch value := value.(type) {
	case map[string]any:
		return object(value, jsonValue)
	case []any:
		items := lists.Map(value, func(item any) string { return string(jsonValue(item)) })
		return expression("[" + strings.Join(items, ", ") + "]")
	case string:
		return text(value)
	case nil:
		return "null"
	default:
		return constant(value)
	}
}
