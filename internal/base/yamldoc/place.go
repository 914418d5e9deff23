package yamldoc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// A Place is a field of a document, whether or not it is written there.
// One that is not written has the line of its nearest parent that is.
type Place struct {
	file  string
	line  int
	field string
	node  *node
}

// Locate makes a Place a Locator.
func (p Place) Locate() problem.Location {
	at := problem.Location{File: p.file, Line: p.line, Field: p.field}
	if likeTemplate.MatchString(p.Text()) {
		at.Hint = "if this is a template or a variable that was never expanded, pass the file through `kops toolbox template` or envsubst first"
	}
	return at
}

// likeTemplate matches one line that has {{, ${ or $NAME in it.
var likeTemplate = regexp.MustCompile(`^.*(\{\{|\$[{(A-Z]).*$`)

// String returns file:line, or the file alone if it has no lines.
func (p Place) String() string { return problem.Problem{File: p.file, Line: p.line}.String() }

// Written reports whether the document has the field, even as null.
func (p Place) Written() bool { return p.node != nil }

// IsMap reports whether the field holds a map.
func (p Place) IsMap() bool { return p.is(mapping) }

// IsList reports whether the field holds a list.
func (p Place) IsList() bool { return p.is(list) }

// IsNull reports whether the field is written with no value.
func (p Place) IsNull() bool { return p.is(null) }

func (p Place) is(k kind) bool { return p.node != nil && p.node.kind == k }

// Text returns a single value as it was written, or "".
func (p Place) Text() string {
	if p.node == nil {
		return ""
	}
	return p.node.text
}

// Key returns the entry of a map.
func (p Place) Key(key string) Place {
	if c, found := p.written(key); found {
		return p.entry(c)
	}
	return p.entry(child{key: key, line: p.line})
}

func (p Place) written(key string) (_ child, found bool) {
	if !p.IsMap() {
		return child{}, false
	}
	return lists.Find(p.node.children, func(c child) bool { return c.key == key })
}

func (p Place) entry(c child) Place {
	switch {
	case strings.ContainsAny(c.key, "./ \n[]"):
		p.field += fmt.Sprintf("[%q]", c.key)
	case p.field == "":
		p.field = c.key
	default:
		p.field += "." + c.key
	}
	return p.child(c)
}

func (p Place) child(c child) Place {
	if p.line, p.node = c.line, c.node; c.origin != nil {
		p.file, p.field = c.origin.File, c.origin.Field
	}
	return p
}

// Path follows keys that are joined by dots.
func (p Place) Path(path string) Place {
	for key := range strings.SplitSeq(path, ".") {
		p = p.Key(key)
	}
	return p
}

// Index returns the item of a list.
func (p Place) Index(i int) Place {
	p.field += fmt.Sprintf("[%d]", i)
	if !p.IsList() || i < 0 || i >= len(p.node.children) {
		p.node = nil
		return p
	}
	return p.child(p.node.children[i])
}

// Follow takes a path as Kubernetes writes one, such as budgets[0].nodes or labels["a.b/c"].
func (p Place) Follow(path string) Place {
	for _, step := range Steps(path) {
		if key, isKey := step.(string); isKey {
			p = p.Key(key)
		} else {
			p = p.Index(step.(int))
		}
	}
	return p
}

var pathStep = regexp.MustCompile(`\["(.*?)"\]|\[(\d+)\]|([^.\[\]]+)`)

// Steps cuts such a path into its keys and indexes.
func Steps(path string) []any {
	var all []any
	for _, match := range pathStep.FindAllStringSubmatch(path, -1) {
		if index, err := strconv.Atoi(match[2]); err == nil {
			all = append(all, index)
		} else {
			all = append(all, match[1]+match[3])
		}
	}
	return all
}

// Keys returns the keys of a map in the order written.
func (p Place) Keys() []string {
	if !p.IsMap() {
		return nil
	}
	return lists.Map(p.node.children, func(c child) string { return c.key })
}

// Documents returns the items of a list, each as a document of its own.
func (p Place) Documents() []Place {
	if !p.IsList() {
		return nil
	}
	return lists.Map(p.node.children, func(c child) Place { return Place{file: p.file, line: c.line, node: c.node} })
}

// Repeated reports whether a map has the key more than once.
func (p Place) Repeated(key string) bool {
	c, _ := p.written(key)
	return c.earlier > 0
}

// Items returns the items of a list.
func (p Place) Items() (items []Place) {
	for i := 0; p.IsList() && i < len(p.node.children); i++ {
		items = append(items, p.Index(i))
	}
	return items
}

// Holding returns a map or a list with other content, each part of which keeps the place where it was written. A list needs no keys.
func (p Place) Holding(keys []string, values []Place) Place {
	p.node = &node{kind: p.node.kind, line: p.node.line, children: make([]child, len(values))}
	for i, value := range values {
		p.node.children[i] = child{line: value.line, node: value.node, origin: new(value.Locate())}
		if p.IsMap() {
			p.node.children[i].key = keys[i]
		}
	}
	return p
}

// Value returns what is written at a place, as maps, lists and single values.
func (p Place) Value() any {
	if !p.Written() {
		return nil
	}
	return walk{&Decoder{}, &problem.Report{}}.value(p, anyType)
}
