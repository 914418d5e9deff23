package input

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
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

func (n *node) forgetLines() {
	n.line = 0
	for i := range n.children {
		n.children[i].line = 0
		n.children[i].node.forgetLines()
	}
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
	origin *Location
}

const tooDeep = "nested deeper than the limit of %d levels; is an anchor used inside itself?"

// A builder makes the trees of one file, within the file's limits.
type builder struct {
	file        string
	report      *Report
	linesBefore int

	values, aliased, aliasedSize int
	broken                       bool // this document
	overLimit                    bool // the file
	firstLimit                   error
}

func (b *builder) fail(line int, format string, args ...any) {
	b.broken = true
	b.report.Errorf(Location{File: b.file, Line: b.linesBefore + line}, format, args...)
}

// failLimit reports a limit that ends only this document.
func (b *builder) failLimit(line int, format string, args ...any) {
	b.firstLimit = cmp.Or(b.firstLimit, fmt.Errorf(format, args...))
	b.fail(line, format, args...)
}

// exceed reports a limit that ends the whole file.
func (b *builder) exceed(line int, format string, args ...any) {
	b.overLimit = true
	b.failLimit(line, format, args...)
}

func (b *builder) withinLimits(y *yaml.Node, depth int, aliased bool) bool {
	if b.overLimit {
		return false
	}
	b.values++
	if aliased {
		b.aliased++
		b.aliasedSize += len(y.Value)
	}
	switch {
	case depth > MaxDepth:
		b.exceed(y.Line, tooDeep, MaxDepth)
	case b.aliased > MaxAliased || b.aliasedSize > MaxAliasedSize:
		b.exceed(y.Line, "aliases repeat more than the limit of %d values or %d MiB; use fewer", MaxAliased, MaxAliasedSize>>20)
	case b.values > MaxValues:
		b.exceed(y.Line, "the file is over the limit of %d values; split it", MaxValues)
	}
	return !b.overLimit
}

func (b *builder) build(y *yaml.Node, depth int, aliased bool) *node {
	if y.Kind == yaml.AliasNode {
		return b.build(y.Alias, depth, true)
	}
	n := &node{line: b.linesBefore + y.Line}
	if !b.withinLimits(y, depth, aliased) {
		return n
	}
	switch y.Kind {
	case yaml.SequenceNode:
		n.kind = list
		for _, item := range y.Content {
			n.children = append(n.children, child{line: b.linesBefore + item.Line, node: b.build(item, depth+1, aliased)})
		}
	case yaml.MappingNode:
		n.kind, n.children = mapping, b.entries(y, depth, aliased)
	default:
		switch tag := y.ShortTag(); tag {
		case "!!null":
		case "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!merge":
			n.kind, n.text, n.quoted = scalar, y.Value, y.Style != 0 && tag == "!!str"
		default:
			b.fail(y.Line, "the tag %s is not supported; write the value itself", tag)
		}
	}
	return n
}

func (b *builder) entries(y *yaml.Node, depth int, aliased bool) []child {
	var entries, merged []child
	position := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		key, value := b.build(pair[0], depth+1, aliased), b.build(pair[1], depth+1, aliased)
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
			b.fail(pair[0].Line, "%s", unexpandedTemplate)
		case key.kind == list:
			b.fail(pair[0].Line, "a key is a list; quote it")
		case key.text == "<<":
			b.fail(pair[0].Line, "YAML takes the key << for a merge, and kops would once the quotes are lost; rename it")
		case len(strconv.Quote(key.text)) > MaxKey:
			b.failLimit(pair[0].Line, "this key is over the limit of %d bytes; shorten it", MaxKey)
		default:
			entry := child{key: key.text, line: b.linesBefore + pair[0].Line, node: value}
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
		b.fail(key.Line, "<< merges a map or a list of maps, and this is %s", value.kind)
		return nil
	}
}
