package input

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on one file. They are far above real use, and bound the time and memory that a file can take.
const (
	MaxFileSize     = 32 << 20
	MaxDocumentSize = 4 << 20
	MaxDocuments    = 50_000
	MaxKey          = 600 // bytes, as quoted; YAML cannot read back a much longer one
	MaxDepth        = 64
	MaxAliased      = 500_000   // values that aliases repeat
	MaxAliasedSize  = 32 << 20  // bytes that aliases repeat
	MaxValues       = 1_000_000 // values in all
)

// ParseYAML returns the documents of a file that are not empty. One that it cannot read goes to the report.
func ParseYAML(file string, data []byte, report *Report) []Place {
	var all []Place
	b := &builder{file: file, report: report}
	if b.eachChunk(data, func(_ chunk, docs []Place) { all = append(all, docs...) }); b.overLimit {
		return nil
	}
	return all
}

// eachChunk visits the documents of a file, until the file is over a limit.
func (b *builder) eachChunk(data []byte, visit func(chunk, []Place)) {
	if len(data) > MaxFileSize {
		b.exceed(0, "the file is over the limit of %d MiB; split it", MaxFileSize>>20)
		return
	}
	chunks := split(toText(b.file, data, b.report))
	if len(chunks) > MaxDocuments {
		b.exceed(0, "the file is over the limit of %d documents; split it", MaxDocuments)
		return
	}
	for _, c := range chunks {
		docs := b.parse(c)
		if b.overLimit {
			return
		}
		visit(c, docs)
	}
}

// A chunk is the text of one document. Each is parsed alone, so that one syntax error does not hide the next.
type chunk struct {
	text        string
	linesBefore int
}

func split(text string) []chunk {
	if chunks := splitJSON(text); chunks != nil {
		return chunks
	}
	var chunks []chunk
	start, startLine, offset, number := 0, 0, 0, 0
	for line := range strings.Lines(text) {
		directive := strings.HasPrefix(line, "%YAML")
		if directive || isMarker(line, "---") || isMarker(line, "...") {
			chunks = appendChunk(chunks, chunk{text[start:offset], startLine})
			start, startLine = offset, number
			if directive || line[0] == '.' {
				start, startLine = offset+len(line), number+1
			}
		}
		if len(chunks) > MaxDocuments {
			break
		}
		offset += len(line)
		number++
	}
	return appendChunk(chunks, chunk{text[start:], startLine})
}

func appendChunk(chunks []chunk, c chunk) []chunk {
	if strings.TrimSpace(c.text) == "" {
		return chunks
	}
	return append(chunks, c)
}

func isMarker(line, marker string) bool {
	rest, ok := strings.CutPrefix(line, marker)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], " \t\n"))
}

// splitJSON cuts a run of JSON values, which YAML would not take without markers between them.
func splitJSON(text string) []chunk {
	if !looksLikeJSON(text) {
		return nil
	}
	var chunks []chunk
	decoder := json.NewDecoder(strings.NewReader(text))
	for start, line := 0, 0; len(chunks) <= MaxDocuments; {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil
		}
		value := text[start:decoder.InputOffset()]
		chunks = append(chunks, chunk{value, line})
		start, line = start+len(value), line+strings.Count(value, "\n")
	}
	return chunks
}

func (b *builder) parse(c chunk) []Place {
	b.linesBefore, b.broken = c.linesBefore, false
	if len(c.text) > MaxDocumentSize {
		b.exceed(1, "this document is over the limit of %d MiB; split it", MaxDocumentSize>>20)
		return nil
	}
	trees, err := parseText(c.text)
	if err != nil {
		b.explain(c, err)
		return nil
	}
	var docs []Place
	for _, tree := range trees {
		root := b.build(tree, 0, false)
		if b.broken {
			return nil
		}
		if root.kind != null {
			docs = append(docs, Place{file: b.file, line: root.line, node: root})
		}
	}
	return docs
}

func parseText(text string) ([]*yaml.Node, error) {
	if tree := parseJSON(text); tree != nil {
		return []*yaml.Node{tree}, nil
	}
	var trees []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return trees, nil
		} else if err != nil {
			return nil, err
		}
		trees = append(trees, doc.Content[0])
	}
}

// CheckLimits returns an error if a text is past one of the limits. It is for YAML that another parser will read, and so ignores any other fault.
func CheckLimits(data []byte) error {
	b := &builder{report: &Report{}}
	b.eachChunk(data, func(chunk, []Place) {})
	return b.firstLimit
}
