package terraform

import (
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

// A body is the inside of a block or an object. It lays itself out as `terraform fmt` would, which the tests check
// with hclwrite. To have hclwrite do the layout took an eighth of a whole render.
type body struct{ entries []entry }

// An entry is an attribute, or else a block.
type entry struct {
	name  string
	value expression
	block *body
}

func (b *body) set(name string, value expression) {
	b.entries = append(b.entries, entry{name: name, value: value})
}

func (b *body) setOptional(name, value string) {
	if value != "" {
		b.set(name, text(value))
	}
}

// addBlock takes the block's type with its labels.
func (b *body) addBlock(header string) *body {
	block := &body{}
	b.entries = append(b.entries, entry{name: header, block: block})
	return block
}

func (b *body) inBraces() expression {
	var lines strings.Builder
	for i, column := 0, 0; i < len(b.entries); i++ {
		e := b.entries[i]
		lines.WriteString("\n")
		if !e.fitsOneLine() {
			lines.WriteString(e.layOut(0))
			column = 0
			continue
		}
		if column == 0 {
			column = widest(b.entries[i:])
		}
		lines.WriteString(e.layOut(column - width(e.name)))
	}
	return "{" + indented(expression(lines.String())) + "\n}"
}

func (e entry) fitsOneLine() bool { return e.block == nil && !e.value.spansLines() }

func (e entry) layOut(padding int) string {
	if e.block != nil {
		return e.name + " " + string(e.block.inBraces())
	}
	return e.name + strings.Repeat(" ", padding) + " = " + string(e.value)
}

// widest measures the names of the leading one-line attributes, whose equals signs go in one column.
func widest(entries []entry) int {
	most := 0
	for _, e := range entries {
		if !e.fitsOneLine() {
			break
		}
		most = max(most, width(e.name))
	}
	return most
}

func width(name string) int {
	if utf8.RuneCountInString(name) == len(name) {
		return len(name) // Columns takes a buffer for each call
	}
	// Only a quoted key gets here. Its quotes count apart, even before a combining mark.
	return hclwrite.Tokens{{Bytes: []byte(name[1 : len(name)-1])}}.Columns() + len(`""`)
}

// indented moves every line but the first. A literal has no line break of its own, since text escapes them.
func indented(e expression) expression {
	return expression(strings.ReplaceAll(string(e), "\n", "\n  "))
}
