package generator

import (
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// A Problem is an error or a warning about one place in the input. File, Line and Field are zero where they do not apply.
type Problem struct {
	File    string
	Line    int
	Field   string
	Message string
}

// String reads `cluster.yaml:41: spec.subnets[2]: message`.
func (p Problem) String() string { return input.Problem(p).String() }

// Problems is the error that Load and Generate return for bad input.
type Problems []Problem

// Error has a line for each problem.
func (problems Problems) Error() string {
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func export(problems []input.Problem) Problems {
	var exported Problems
	for _, p := range input.Sorted(problems) {
		exported = append(exported, Problem(p))
	}
	return exported
}

// warningsOrRefusal returns the warnings, or the error if the input is refused.
func (in *Input) warningsOrRefusal(report *input.Report) ([]Problem, error) {
	loaded := in.cluster.Report
	warnings := slices.Concat(in.fileWarnings, loaded.Warnings, report.Warnings)
	// A value that could not be read is missing in later stages, whose complaints about it would only mislead.
	errs := slices.Concat(loaded.Errors, slices.DeleteFunc(report.Errors, func(later input.Problem) bool {
		return slices.ContainsFunc(loaded.Errors, func(first input.Problem) bool { return in.cluster.Explains(first, later) })
	}))
	if len(errs) > 0 {
		// A misspelt field is often the cause of an error elsewhere.
		errs = append(errs, slices.DeleteFunc(slices.Clone(loaded.Warnings), func(w input.Problem) bool {
			return !slices.ContainsFunc(errs, func(e input.Problem) bool { return suggests(w, e.Field) })
		})...)
	}
	if in.Strict {
		errs = append(errs, warnings...)
	}
	if len(errs) > 0 {
		return nil, export(errs)
	}
	return export(warnings), nil
}

// suggests reports whether a warning takes an unknown field for a misspelling of a key in path.
func suggests(warning input.Problem, path string) bool {
	return slices.ContainsFunc(strings.Split(path, "."), func(key string) bool {
		return strings.HasSuffix(warning.Message, `did you mean "`+key+`"?`)
	})
}
