// Package jsondoc writes and reads JSON with the options that encoding/json has only on a stream.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Line returns a value as JSON on one line, with <, > and & as themselves.
// It returns "" for what cannot be encoded, which plain data always can.
func Line(value any) string { return encode(value, "") }

// Indented is Line with a line for each field.
func Indented(value any) string { return encode(value, "  ") }

func encode(value any, indent string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}

// Decode reads the first value of a text, and refuses a field that a struct lacks.
// Where the type is open, a number is a json.Number, and so keeps its digits.
func Decode[Text ~string | ~[]byte](text Text, into any) error {
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	return decoder.Decode(into)
}
