// Package problem has the one type for what is wrong: an error or a warning about the input, or a refusal to change something.
// Programs and tests tell problems apart by their codes. The message is for people, and may be reworded.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// A Code names a kind of problem, such as "unknown-field".
type Code string

// A Problem is one thing that is wrong. File, Line and Field are zero where they do not apply.
type Problem struct {
	Code    Code
	File    string
	Line    int
	Field   string
	Message string
}

// New returns a problem that has no place in the input, such as a refusal.
func New(code Code, format string, args ...any) Problem {
	return Problem{Code: code, Message: fmt.Sprintf(format, args...)}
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

func (p Problem) Error() string { return p.String() }

// Is makes errors.Is take two problems with the same code for the same error.
func (p Problem) Is(target error) bool {
	other, isProblem := errors.AsType[Problem](target)
	return isProblem && other.Code == p.Code
}

// Has reports whether an error is, wraps or joins a problem with the code.
func Has(err error, code Code) bool { return errors.Is(err, Problem{Code: code}) }

// A List is several problems, and an error with a line for each.
type List []Problem

func (l List) Error() string { return strings.Join(lists.Map(l, Problem.String), "\n") }

// Is lets errors.Is, and so Has, look at each problem.
func (l List) Is(target error) bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return p.Is(target) })
}

// Codes returns the code of each problem.
func (l List) Codes() (codes []Code) {
	return lists.Map(l, func(p Problem) Code { return p.Code })
}

// Sorted returns problems by file and line, each once.
func Sorted(problems []Problem) List {
	return slices.Compact(slices.SortedFunc(slices.Values(problems), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	}))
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
	// Hint is a likely cause of any problem here. It is added to the message.
	Hint string
}

// Locate makes a Location a Locator.
func (l Location) Locate() Location { return l }

// At returns a problem about a place in the input.
func At(code Code, at Locator, format string, args ...any) Problem {
	l := at.Locate()
	p := Problem{Code: code, File: l.File, Line: l.Line, Field: l.Field, Message: fmt.Sprintf(format, args...)}
	if l.Hint != "" {
		p.Message += " (" + l.Hint + ")"
	}
	return p
}

// A Report collects problems, so that the user sees them all at once. The zero value is empty.
type Report struct {
	Errors   List
	Warnings List
	Notes    []string
}

// Error records something that stops the render.
func (r *Report) Error(code Code, at Locator, format string, args ...any) {
	r.Errors = append(r.Errors, At(code, at, format, args...))
}

// Warn records a choice of the user's that looks wrong, and may be deliberate.
func (r *Report) Warn(code Code, at Locator, format string, args ...any) {
	r.Warnings = append(r.Warnings, At(code, at, format, args...))
}

// Note records something that is no fault of the input, such as a step that the user has to take elsewhere.
func (r *Report) Note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Add copies in all of another report.
func (r *Report) Add(other *Report) {
	r.Errors = append(r.Errors, other.Errors...)
	r.Warnings = append(r.Warnings, other.Warnings...)
	r.Notes = append(r.Notes, other.Notes...)
}

// Failed reports whether there is an error.
func (r *Report) Failed() bool { return len(r.Errors) > 0 }

// Suggest says what to write in place of an unknown name: the nearest known one, or else the choices.
func Suggest(name string, known []string) string {
	const listed = 12
	if len(known) == 0 {
		return "there are none to choose from"
	}
	known = slices.Sorted(slices.Values(known))
	switch nearest := slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) }); {
	case Misspells(name, nearest):
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) <= listed:
		return "the choices are " + strings.Join(known, ", ")
	default:
		return fmt.Sprintf("the nearest known name is %q", nearest)
	}
}

// Misspells reports whether a name is near enough to a known one to be a slip of the keys.
func Misspells(name, known string) bool { return distance(name, known) <= max(2, len([]rune(name))/3) }

func distance(a, b string) int {
	return levenshtein.Distance(strings.ToLower(a), strings.ToLower(b), nil)
}
