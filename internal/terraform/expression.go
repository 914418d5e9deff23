package terraform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// text is a string literal, with ${ and %{ escaped.
func text(s string) hclwrite.Tokens {
	// Most texts need no escape, and hclwrite is slow to find that out.
	if s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\$%`, r) }) {
		quote := []byte{'"'}
		return hclwrite.Tokens{{Type: hclsyntax.TokenOQuote, Bytes: quote}, {Type: hclsyntax.TokenQuotedLit, Bytes: []byte(s)}, {Type: hclsyntax.TokenCQuote, Bytes: quote}}
	}
	return hclwrite.TokensForValue(cty.StringVal(s))
}

func reference(root string, attributes ...string) hclwrite.Tokens {
	traversal := hcl.Traversal{hcl.TraverseRoot{Name: root}}
	for _, name := range attributes {
		traversal = append(traversal, hcl.TraverseAttr{Name: name})
	}
	return hclwrite.TokensForTraversal(traversal)
}

// packageFile reads another file of the package. Unlike templatefile, file leaves IAM's policy variables alone.
func packageFile(name string) hclwrite.Tokens {
	path := text("/../" + name)
	path = slices.Insert(path, 1, &hclwrite.Token{Type: hclsyntax.TokenQuotedLit, Bytes: []byte("${path.module}")})
	return hclwrite.TokensForFunctionCall("file", path)
}

// object quotes every key, since a bare one may be a keyword.
func object[V any](values map[string]V, expression func(V) hclwrite.Tokens) hclwrite.Tokens {
	if len(values) == 0 {
		return hclwrite.TokensForObject(nil)
	}
	// TokensForObject would lay out each level anew, and Module lays out the whole.
	tokens := hclwrite.Tokens{token(hclsyntax.TokenOBrace), token(hclsyntax.TokenNewline)}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		tokens = slices.Concat(tokens, text(key), hclwrite.Tokens{token(hclsyntax.TokenEqual)}, expression(values[key]), hclwrite.Tokens{token(hclsyntax.TokenNewline)})
	}
	return append(tokens, token(hclsyntax.TokenCBrace))
}

func token(t hclsyntax.TokenType) *hclwrite.Token {
	return &hclwrite.Token{Type: t, Bytes: []byte(string(rune(t)))}
}

// list has an item on each line, unless there is only one.
func list(items []hclwrite.Tokens) hclwrite.Tokens {
	if len(items) < 2 {
		return hclwrite.TokensForTuple(items)
	}
	tokens := hclwrite.Tokens{token(hclsyntax.TokenOBrack), token(hclsyntax.TokenNewline)}
	for _, item := range items {
		tokens = append(append(tokens, item...), token(hclsyntax.TokenComma), token(hclsyntax.TokenNewline))
	}
	return append(tokens, token(hclsyntax.TokenCBrack))
}

func jsonencode(document []byte) (hclwrite.Tokens, error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	call := append(hclwrite.TokensForIdentifier("jsonencode"), token(hclsyntax.TokenOParen))
	return append(append(call, jsonValue(value)...), token(hclsyntax.TokenCParen)), nil
}

func jsonValue(value any) hclwrite.Tokens {
	switch value := value.(type) {
	case map[string]any:
		return object(value, jsonValue)
	case []any:
		items := make([]hclwrite.Tokens, len(value))
		for i, item := range value {
			items[i] = jsonValue(item)
		}
		return hclwrite.TokensForTuple(items)
	case string:
		return text(value)
	case nil:
		return hclwrite.TokensForIdentifier("null")
	default: // HCL spells numbers and booleans as JSON does.
		return hclwrite.TokensForIdentifier(fmt.Sprint(value))
	}
}
