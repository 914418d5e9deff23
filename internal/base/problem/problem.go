// Package problem has the one type for what is wrong: an error or a warning about the input, or a refusal to change something.
// Programs and tests tell problems apart by their codes. The message is for people, and may be reworded.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
