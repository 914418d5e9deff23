package input

import (
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// These names have moved to the base packages, and stay here until their callers have followed.
type (
	Problem  = problem.Problem
	Report   = problem.Report
	Locator  = problem.Locator
	Location = problem.Location
	Place    = yamldoc.Place
)

// The same goes for these.
var (
	Suggest         = problem.Suggest
	Sorted          = problem.Sorted
	Steps           = yamldoc.Steps
	ParseBool       = yamldoc.ParseBool
	HasHugeExponent = yamldoc.HasHugeExponent
	PlaceOfEncoded  = yamldoc.ParseEncoded
)
