package terraform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// An expression is HCL. Whatever a user wrote becomes one only through text.
type expression string

func (e expression) spansLines() bool { return strings.Contains(string(e), "\n") }

// text is a string literal, with ${ and %{ escaped.
func text(s string) expression {
	// Most texts need no escape, and hclwrite is slow to find that out.
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '$' || r == '%' }) {
		return expression(`"` + s + `"`)
	}
	return expression(hclwrite.TokensForValue(cty.StringVal(s)).Bytes())
}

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
	var entries body
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries.set(string(text(key)), convert(values[key]))
	}
	return entries.inBraces()
}

// list has an item on each line, unless there is only one.
func list(items []expression) expression {
	if len(items) < 2 {
		return tuple(items)
	}
	var lines expression
	for _, item := range items {
		lines += "\n" + item + ","
	}
	return "[" + indented(lines) + "\n]"
}

// tuple starts each item on the line on which the one before it ends.
func tuple(items []expression) expression {
	parts := make([]string, len(items))
	for i, item := range items {
		// `terraform fmt` indents a line that closes one item and opens the next.
		if last := strings.LastIndex(string(item), "\n"); last >= 0 && slices.ContainsFunc(items[i+1:], expression.spansLines) {
			item = item[:last] + indented(item[last:])
		}
		parts[i] = string(item)
	}
	return expression("[" + strings.Join(parts, ", ") + "]")
}

func jsonencode(document []byte) (expression, error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	return "jsonencode(" + jsonValue(value) + ")", nil
}

func jsonValue(value any) expression {
	switch value := value.(type) {
	case map[string]any:
		return object(value, jsonValue)
	case []any:
		items := make([]expression, len(value))
		for i, item := range value {
			items[i] = jsonValue(item)
		}
		return tuple(items)
	case string:
		return text(value)
	case nil:
		return "null"
	default:
		return constant(value)
	}
}
