package cloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// A document is an IAM policy document.
type document struct {
	// text has no white space between its tokens. It is what is sent to AWS, and what quotas count.
	text string
	// canonical is the same for two spellings of one policy.
	canonical  string
	statements []statement
}

// A statement's key is the same for two that say the same, whatever their Sid.
type statement struct {
	key   string
	value map[string]any
}

func parseDocument(text string) (document, error) {
	var parsed struct{ Statement json.RawMessage }
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return document{}, err
	}
	if bytes.HasPrefix(parsed.Statement, []byte("{")) {
		parsed.Statement = slices.Concat([]byte("["), parsed.Statement, []byte("]"))
	}
	var values []map[string]any
	if err := decode(string(parsed.Statement), &values); err != nil || len(values) == 0 {
		return document{}, errors.New("it has no list of statements")
	}
	doc := document{text: compact(text), canonical: policyText(text)}
	for _, value := range values {
		unnamed := maps.Clone(value)
		delete(unnamed, "Sid")
		doc.statements = append(doc.statements, statement{encode(normalize(unnamed), ""), value})
	}
	return doc, nil
}

// fromIAM undoes the percent-encoding in which IAM returns a document.
func fromIAM(encoded *string) string {
	if encoded == nil {
		return ""
	}
	text, err := url.PathUnescape(*encoded)
	if err != nil {
		return *encoded
	}
	return text
}

func (d document) size() int { return utf8.RuneCountInString(d.text) }

func (d document) has(s statement) bool {
	return slices.ContainsFunc(d.statements, func(own statement) bool { return own.key == s.key })
}

func (d document) equal(other document) bool { return d.canonical == other.canonical }

// with returns d and the extra statements that it lacks. These lose their Sid, which must be unique in a policy.
func (d document) with(extra []statement) document {
	merged := document{statements: slices.Clone(d.statements)}
	for _, s := range extra {
		if !merged.has(s) {
			s.value = maps.Clone(s.value)
			delete(s.value, "Sid")
			merged.statements = append(merged.statements, s)
		}
	}
	if len(merged.statements) == len(d.statements) {
		return d
	}
	var values []any
	for _, s := range merged.statements {
		values = append(values, s.value)
	}
	merged.text = encode(map[string]any{"Version": "2012-10-17", "Statement": values}, "")
	merged.canonical = policyText(merged.text)
	return merged
}

// policyText is the same for two spellings of one policy, since AWS does not return what it was given.
func policyText(text string) string {
	var value any
	if decode(text, &value) != nil {
		return text
	}
	return encode(normalize(value), "  ")
}

// patternText is the same for two event patterns that differ only in layout.
func patternText(text string) string {
	var value any
	if decode(text, &value) != nil {
		return text
	}
	return encode(value, "  ")
}

// normalize applies the policy language's equivalences: lists are sets, a list of one is its item, and true is "true".
func normalize(value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := map[string]any{}
		for key, item := range value {
			object[key] = normalize(item)
		}
		return object
	case []any:
		byText := map[string]any{}
		for _, item := range value {
			item = normalize(item)
			byText[encode(item, "")] = item
		}
		var list []any
		for _, text := range slices.Sorted(maps.Keys(byText)) {
			list = append(list, byText[text])
		}
		if len(list) == 1 {
			return list[0]
		}
		return list
	default:
		return fmt.Sprint(value)
	}
}

func decode(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// encode is only given plain data, which cannot fail to encode.
func encode(value any, indent string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(b.String(), "\n")
}

func compact(text string) string {
	var b bytes.Buffer
	if json.Compact(&b, []byte(text)) != nil {
		return text
	}
	return b.String()
}
