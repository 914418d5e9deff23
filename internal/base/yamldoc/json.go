package yamldoc

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// JSON is meant to be a part of YAML, but YAML's parser refuses some of it: the escape \/, surrogate pairs,
// tabs, and a line break before a colon. So a document that is valid JSON is read as JSON.

// parseJSON returns the tree that YAML's parser should have made, or nil if the text is no JSON object or array.
func parseJSON(text string) *yaml.Node {
	text = strings.TrimPrefix(text, "---")
	if !looksLikeJSON(text) || !json.Valid([]byte(text)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, counted := 1, 0; ; {
		token, err := decoder.Token()
		if err != nil { // the text is valid, so this is its end
			return open[0].Content[0]
		}
		offset := int(decoder.InputOffset())
		line, counted = line+strings.Count(text[counted:offset], "\n"), offset
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		node, parent := nodeOf(token), open[len(open)-1]
		node.Line, parent.Content = line, append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}

// splitJSON cuts a run of JSON values, which YAML would not take without markers between them. It leaves any other text whole.
func splitJSON(text string) (values []string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for start := 0; looksLikeJSON(text[start:]) && len(values) <= MaxDocuments; start = int(decoder.InputOffset()) {
		if decoder.Decode(new(json.RawMessage)) != nil {
			return []string{text}
		}
		values = append(values, text[start:decoder.InputOffset()])
	}
	if rest := text[decoder.InputOffset():]; len(values) > 0 && (len(values) > MaxDocuments || strings.TrimSpace(rest) == "") {
		values[len(values)-1] += rest
		return values
	}
	return []string{text}
}

func looksLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\n")
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

func nodeOf(token json.Token) *yaml.Node {
	switch token {
	case json.Delim('{'):
		return &yaml.Node{Kind: yaml.MappingNode}
	case json.Delim('['):
		return &yaml.Node{Kind: yaml.SequenceNode}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	if text, isText := token.(string); isText {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}
