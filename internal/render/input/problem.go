package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Problem is an error or a warning about one place in the input.
type Problem struct {
	File    string
	Line    int
	Field   string
	Message string
}

// String reads `cluster.yaml:41: spec.subnets[2]: message`, less the parts that are not known.
func (p Problem) String() string {
	file := p.File
	if p.Line > 0 {
		file = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	parts := slices.DeleteFunc([]string{file, p.Field, p.Message}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// A Locator knows a place in the input.
type Locator interface {
	Locate() Location
}

// A Location is a place in the input. For a flag, Field alone is set.
type Location struct {
	File  string
	Line  int
	Field string
}

// Locate makes a Location a Locator.
func (l Location) Locate() Location { return l }

// A Report collects problems. The zero value is empty.
type Report struct {
	Errors   []Problem
	Warnings []Problem
}

// Errorf records something that stops the render.
func (r *Report) Errorf(at Locator, format string, args ...any) {
	r.Errors = append(r.Errors, newProblem(at, format, args))
}

// Warnf records something that the user should know, and can fix.
func (r *Report) Warnf(at Locator, format string, args ...any) {
	r.Warnings = append(r.Warnings, newProblem(at, format, args))
}

// Add copies in the problems of another report.
func (r *Report) Add(other *Report) {
	r.Errors = append(r.Errors, other.Errors...)
	r.Warnings = append(r.Warnings, other.Warnings...)
}

// Failed reports whether there is an error.
func (r *Report) Failed() bool { return len(r.Errors) > 0 }

func newProblem(at Locator, format string, args []any) Problem {
	l := at.Locate()
	return Problem{File: l.File, Line: l.Line, Field: l.Field, Message: fmt.Sprintf(format, args...)}
}

// Explains reports whether a problem that was found while reading may be the cause of a later one.
// That is so if the two are in the same document, and the field of one is or holds that of the other.
func (c *Cluster) Explains(first, later Problem) bool {
	return first.File == later.File && c.documentOf(first) == c.documentOf(later) && (holds(first.Field, later.Field) || holds(later.Field, first.Field))
}

func holds(outer, inner string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (outer == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// documentOf returns the first line of the kops document in which, or after which, a problem is. Ours share no field with those.
func (c *Cluster) documentOf(p Problem) (line int) {
	starts := []Place{c.At.Place}
	for _, g := range c.Groups {
		starts = append(starts, g.At.Place)
	}
	for _, start := range starts {
		if start.file == p.File && start.line <= p.Line {
			line = max(line, start.line)
		}
	}
	return line
}

// Sorted returns problems by file and line, each once.
func Sorted(problems []Problem) []Problem {
	return slices.Compact(slices.SortedFunc(slices.Values(problems), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	}))
}
