package yamldoc

import (
	"cmp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

func (k kind) String() string { return [...]string{"nothing", "a single value", "a list", "a map"}[k] }

// A node is a YAML value with its aliases and merges expanded, and its scalars still as they were written.
type node struct {
	kind     kind
	line     int
	text     string
	quoted   bool
	children []child
}

// A child is an item of a list, or an entry of a map.
type child struct {
	key  string
	line int
	node *node
	// earlier is the line of an entry with the same key, which this one replaced.
	earlier int
	// mergedLater is the value of the same key in a << that comes after this entry.
	mergedLater *node
	// origin is set where two parts of a config were merged, since a child may then come from either.
	origin *problem.Location
}

// A builder makes the trees of one file, within the file's limits.
type builder struct {
	file        string
	report      *problem.Report
	linesBefore int
	hidesLines  bool

	values, size int
	broken       bool // this document
	overLimit    bool // the file
}

// lineInFile returns the number that a line of this section has in the file.
func (b *builder) lineInFile(line int) int {
	if b.hidesLines {
		return 0
	}
	return b.linesBefore + line
}

// fail reports a fault that ends this document.
func (b *builder) fail(code problem.Code, line int, format string, args ...any) {
	b.broken = true
	b.report.Error(code, problem.Location{File: b.file, Line: b.lineInFile(line)}, format, args...)
}

// exceed reports a limit, which ends the whole file.
func (b *builder) exceed(line int, format string, args ...any) {
	if !b.overLimit {
		b.overLimit = true
		b.fail(overLimit, line, format, args...)
	}
}

// build counts each use of an alias against the limits. The parser's own limit counts no text, and its decoder
// refuses the repeated keys that kops takes.
func (b *builder) build(y *yaml.Node, depth int) *node {
	y = cmp.Or(y.Alias, y)
	n := &node{line: b.lineInFile(y.Line)}
	if b.values, b.size = b.values+1, b.size+len(y.Value); b.values > MaxValues || b.size > MaxFileSize {
		b.exceed(y.Line, "with its aliases written out, the file is over the limit of %d values or %d MiB; split it", MaxValues, MaxFileSize>>20)
	} else if depth > MaxDepth {
		b.exceed(y.Line, "nested deeper than the limit of %d levels; is an anchor used inside itself?", MaxDepth)
	}
	if b.overLimit {
		return n
	}
	switch y.Kind {
	case yaml.SequenceNode:
		n.kind, n.children = list, make([]child, 0, len(y.Content))
		for _, item := range y.Content {
			n.children = append(n.children, child{line: b.lineInFile(item.Line), node: b.build(item, depth+1)})
		}
	case yaml.MappingNode:
		n.kind, n.children = mapping, b.entries(y, depth)
	default:
		switch tag := y.ShortTag(); tag {
		case "!!null":
		case "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!merge":
			n.kind, n.text, n.quoted = scalar, y.Value, y.Style != 0 && tag == "!!str"
		default:
			b.fail("syntax", y.Line, "the tag %s is not supported; write the value itself", tag)
		}
	}
	return n
}

func (b *builder) entries(y *yaml.Node, depth int) []child {
	var entries, merged []child
	position := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		key, value := b.build(pair[0], depth+1), b.build(pair[1], depth+1)
		switch {
		case b.overLimit:
			return nil
		case pair[0].ShortTag() == "!!merge":
			for _, entry := range b.merged(pair[0], value) {
				merged = append(merged, entry)
				if i, set := position[entry.key]; set && entries[i].mergedLater == nil {
					entries[i].mergedLater = entry.node
				}
			}
		case key.kind == mapping:
			// YAML reads {{ x }} as a map whose key is a map.
			b.fail("syntax", pair[0].Line, "this is a template that was never expanded; render it first, as with `kops toolbox template`")
		case key.kind == list:
			b.fail("syntax", pair[0].Line, "a key is a list; quote it")
		case key.text == "<<":
			b.fail("syntax", pair[0].Line, "YAML takes the key << for a merge, and kops would once the quotes are lost; rename it")
		case len(strconv.Quote(key.text)) > MaxKey:
			b.exceed(pair[0].Line, "this key is over the limit of %d bytes; shorten it", MaxKey)
		default:
			entry := child{key: key.text, line: b.lineInFile(pair[0].Line), node: value}
			if key.kind == null {
				entry.key = pair[0].Value
			}
			if i, repeated := position[entry.key]; repeated {
				entry.earlier = entries[i].line
				entries[i] = entry
				continue
			}
			position[entry.key] = len(entries)
			entries = append(entries, entry)
		}
	}
	for _, entry := range merged {
		if _, set := position[entry.key]; !set {
			position[entry.key] = len(entries)
			entries = append(entries, entry)
		}
	}
	return entries
}

// merged returns the entries that `<<: value` brings in, strongest first.
func (b *builder) merged(key *yaml.Node, value *node) []child {
	switch value.kind {
	case mapping:
		return value.children
	case list:
		var entries []child
		for _, item := range value.children {
			entries = append(entries, b.merged(key, item.node)...)
		}
		return entries
	default:
		b.fail("syntax", key.Line, "<< merges a map or a list of maps, and this is %s", value.kind)
		return nil
	}
}
