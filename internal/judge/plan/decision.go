package plan

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
)

// A Decision is what one stage adds to a Plan.
type Decision struct {
	Steps              []Step
	Refusals, Warnings problem.List
	// NotSeen says what could not be looked at, and why.
	NotSeen []string
	// NextSteps are left to the user.
	NextSteps []Advice

	// awaitsKops has the refusals that `kops update cluster` can cure.
	awaitsKops problem.List
}

// FailedOn is the code of the refusal of a plan that has a consequence which --fail-on names.
const FailedOn problem.Code = "fail-on"

// Refused reports whether there is a refusal.
func (d *Decision) Refused() bool { return len(d.Refusals) > 0 }

// Err returns the refusals, or nil.
func (d *Decision) Err() error {
	if !d.Refused() {
		return nil
	}
	return d.Refusals
}

// RefusalsAfterKops returns the refusals that a run of kops would not cure.
func (d *Decision) RefusalsAfterKops() problem.List {
	return slices.DeleteFunc(slices.Clone(d.Refusals), func(refusal problem.Problem) bool { return slices.Contains(d.awaitsKops, refusal) })
}

// Step returns the step that has an action, or nil.
func (d *Decision) Step(action Action) *Step {
	if i := slices.IndexFunc(d.Steps, func(step Step) bool { return step.Action == action }); i >= 0 {
		return &d.Steps[i]
	}
	return nil
}

// ShownSteps returns the steps that are more than bookkeeping.
func (d *Decision) ShownSteps() []Step {
	return slices.DeleteFunc(slices.Clone(d.Steps), func(step Step) bool { return step.Text == "" })
}

// add takes in the decision of a stage, with each problem once, and reports whether that stage has refused nothing.
func (d *Decision) add(stage Decision) bool {
	d.Steps, d.NotSeen, d.NextSteps = append(d.Steps, stage.Steps...), append(d.NotSeen, stage.NotSeen...), append(d.NextSteps, stage.NextSteps...)
	d.Refusals, d.Warnings = appendNew(d.Refusals, stage.Refusals), appendNew(d.Warnings, stage.Warnings)
	d.awaitsKops = append(d.awaitsKops, stage.awaitsKops...)
	return !stage.Refused()
}

func appendNew(known, more problem.List) problem.List {
	for _, p := range more {
		if !slices.Contains(known, p) {
			known = append(known, p)
		}
	}
	return known
}

func (d *Decision) take(step Step) { d.Steps = append(d.Steps, step) }

func (d *Decision) refuse(code problem.Code, format string, args ...any) {
	d.Refusals = append(d.Refusals, problem.New(code, format, args...))
}

// refuseUntilKops records a refusal that `apply` goes on past, since it runs kops first.
func (d *Decision) refuseUntilKops(code problem.Code, format string, args ...any) {
	d.refuse(code, format, args...)
	d.awaitsKops = append(d.awaitsKops, problem.New(code, format, args...))
}

// require reports whether err is nil, and refuses the plan if not. It is mostly given the Err of a part of the State.
func (d *Decision) require(err error) bool {
	if err != nil {
		d.refuse("not-known", "%v", err)
	}
	return err == nil
}

func (d *Decision) warn(code problem.Code, format string, args ...any) {
	d.Warnings = append(d.Warnings, problem.New(code, format, args...))
}

func (d *Decision) advise(text, command string) {
	d.NextSteps = append(d.NextSteps, Advice{text, command})
}
