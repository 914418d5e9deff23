package generator

import (
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// A Problem is an error or a warning about one place in the input. Its Code, such as "unknown-field", names the kind of problem,
// and its Message is for people. Its File, Line and Field are zero where they do not apply.
// As a string it reads `cluster.yaml:41: spec.subnets[2]: message`.
type Problem = problem.Problem

// Problems is the error that Load and Generate return for bad input. It is a slice of Problem.
type Problems = problem.List

// warningsOrRefusal returns the warnings, or the error if the input is refused.
func (in *Input) warningsOrRefusal(report *problem.Report) ([]Problem, error) {
	loaded := in.cluster.Report
	warnings := slices.Concat(in.fileWarnings, loaded.Warnings, report.Warnings)
	// A value that could not be read is missing in later stages, whose complaints about it would only mislead.
	errs := slices.Concat(loaded.Errors, slices.DeleteFunc(report.Errors, func(later problem.Problem) bool {
		return slices.ContainsFunc(loaded.Errors, func(first problem.Problem) bool { return in.cluster.Explains(first, later) })
	}))
	if len(errs) > 0 {
		// A misspelt field is often the cause of an error elsewhere.
		errs = append(errs, slices.DeleteFunc(slices.Clone(loaded.Warnings), func(w problem.Problem) bool {
			return !slices.ContainsFunc(errs, func(e problem.Problem) bool { return misspells(w, e.Field) })
		})...)
	}
	if in.Strict {
		errs = append(errs, warnings...)
	}
	if len(errs) > 0 {
		return nil, problem.Sorted(errs)
	}
	return problem.Sorted(warnings), nil
}

// misspells reports whether a warning is about an unknown field whose key is nearly one of those in path.
func misspells(warning problem.Problem, path string) bool {
	key := warning.Field[strings.LastIndex(warning.Field, ".")+1:]
	return warning.Code == yamldoc.UnknownField &&
		slices.ContainsFunc(strings.Split(path, "."), func(known string) bool { return problem.Misspells(key, known) })
}
