// Package yamldoc reads YAML and JSON documents, and remembers the file and line of every field.
package yamldoc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// The limits on one file, with its aliases written out. They are far above real use, and bound the time and memory that a file can take.
const (
	MaxFileSize     = 32 << 20
	MaxDocumentSize = 4 << 20
	MaxDocuments    = 50_000
	MaxKey          = 600 // bytes, as quoted; YAML cannot read back a much longer one
	MaxDepth        = 64
	MaxValues       = 1_000_000
)

const overLimit problem.Code = "over-limit"

// A Section is the text between two document markers. Each is parsed alone, so that one syntax error does not hide the next.
type Section struct {
	Documents []Place

	text        string
	linesBefore int
}

// Data returns the section as a file of its own, in which each line has the number that it had.
func (s Section) Data() []byte { return []byte(strings.Repeat("\n", s.linesBefore) + s.text) }

// Parse returns the documents of a file that are not empty. One that it cannot read goes to the report.
func Parse(file string, data []byte, report *problem.Report) (documents []Place) {
	for _, section := range Sections(file, data, report) {
		documents = append(documents, section.Documents...)
	}
	return documents
}

// ParseEncoded is Parse for a Go value that was written out as YAML. Nobody has seen that text, so its problems name no line.
func ParseEncoded(name string, data []byte, report *problem.Report) Place {
	b := &builder{file: name, report: report, hidesLines: true}
	if documents := b.parse(Section{text: string(data)}); len(documents) > 0 {
		return documents[0]
	}
	return Place{file: name}
}

// CheckLimits returns an error if a text is past one of the limits. It is for YAML that another parser will read, and so ignores any other fault.
func CheckLimits(data []byte) error {
	var report problem.Report
	Sections("", data, &report)
	for _, p := range report.Errors {
		if p.Code == overLimit {
			return problem.New(overLimit, "%s", p.Message)
		}
	}
	return nil
}

// Sections returns the sections of a file that hold a document. It returns none if the file is past a limit.
func Sections(file string, data []byte, report *problem.Report) (parsed []Section) {
	b := &builder{file: file, report: report}
	if len(data) > MaxFileSize {
		b.exceed(0, "the file is over the limit of %d MiB; split it", MaxFileSize>>20)
		return nil
	}
	for _, section := range b.split(b.toText(data)) {
		if section.Documents = b.parse(section); b.overLimit {
			return nil
		} else if len(section.Documents) > 0 {
			parsed = append(parsed, section)
		}
	}
	return parsed
}

// unixLines also drops the byte order mark that starts a line where files were joined with cat.
var unixLines = strings.NewReplacer("\r\r\n", "\n", "\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// toText decodes UTF-8, or the UTF-16 with a byte order mark that PowerShell writes. Zero bytes show any other wide encoding.
func (b *builder) toText(data []byte) string {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if readable, _, hasZero := bytes.Cut(text, []byte{0}); hasZero || err != nil {
		b.fail("not-utf-8", 1+bytes.Count(readable, []byte("\n")), "this line is not UTF-8 text; save the file as UTF-8")
		return ""
	}
	return unixLines.Replace(string(text))
}

// split cuts a file at its document markers, as kubectl does, and between JSON values.
func (b *builder) split(text string) (sections []Section) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for line := 0; len(sections) <= MaxDocuments; line++ { // the reader drops the marker's line
		data, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return sections
		} else if err != nil {
			b.fail("syntax", line+1, "the next line that starts with --- has more after it; put the --- on a line of its own")
			return sections
		}
		for _, part := range splitJSON(string(data)) {
			// A directive names the version of YAML for the next document, and we read all versions alike.
			if !strings.HasPrefix(part, "%YAML") {
				sections = append(sections, Section{text: part, linesBefore: line})
			}
			line += strings.Count(part, "\n")
		}
	}
	b.exceed(0, "the file is over the limit of %d documents; split it", MaxDocuments)
	return nil
}

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (b *builder) parse(section Section) (documents []Place) {
	b.linesBefore, b.broken = section.linesBefore, false
	if len(section.text) > MaxDocumentSize {
		b.exceed(1, "this document is over the limit of %d MiB; split it", MaxDocumentSize>>20)
		return nil
	}
	for decoder := yaml.NewDecoder(strings.NewReader(respellJSON(section.text))); !b.broken; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			match := syntaxError.FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(match[1])
			b.fail("syntax", max(line, 1), "not valid YAML at or after this line: %s; "+
				"look for wrong indentation, a tab or no-break space, a merge conflict, or a template that was never expanded", match[2])
		} else if root := b.build(doc.Content[0], 0); root.kind != null {
			documents = append(documents, Place{file: b.file, line: root.line, node: root})
		}
	}
	return nil
}

// jsonString matches a string in JSON, and the colon after it if it is a key.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)

// respellJSON writes valid JSON as YAML that has everything on the same lines, and leaves any other text as it is.
// YAML's parser refuses some JSON: the escape \/, surrogate pairs, tabs, and a line break before a colon.
func respellJSON(text string) string {
	if body := strings.TrimPrefix(text, "---"); !looksLikeJSON(body) || !json.Valid([]byte(body)) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(match string) string {
		var value string
		end := strings.LastIndex(match, `"`) + 1
		_ = json.Unmarshal([]byte(match[:end]), &value) // the text is valid
		if colon := match[end:]; colon != "" {
			return "? " + strconv.QuoteToASCII(value) + colon // the ? lets a key stand apart from its colon
		}
		return strconv.QuoteToASCII(value)
	})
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
