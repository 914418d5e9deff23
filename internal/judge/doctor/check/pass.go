// Package check has what all of doctor's checks share: findings, their codes and fixes, and the Pass that collects them.
package check

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// A Func is one check. It reports its findings to the Pass, and returns the reasons why it could not look at everything.
type Func func(*Pass, *state.State) error

// ErrNotApplicable ends a check that has nothing to look at, such as the rules of a queue that does not exist.
var ErrNotApplicable = errors.New("not applicable")

// OrNotApplicable returns the error of a part that is unknown, or ErrNotApplicable for one that is seen to be absent.
func OrNotApplicable(err error) error { return cmp.Or(err, ErrNotApplicable) }

// Ages say when a state has lasted long enough to be reported.
type Ages struct {
	Now time.Time
	// MinAge is how long a state that may pass by itself must have lasted.
	MinAge time.Duration
	// IdleAge takes its place for a node that may just be running a job, or waiting while Karpenter removes others.
	IdleAge time.Duration
}

// Lasted reports whether something that began at a time has gone on for an age.
// With no age everything has, even if the cluster's clock is ahead of ours.
func (a Ages) Lasted(since time.Time, age time.Duration) bool {
	return age == 0 || a.Now.Sub(since) >= age
}

// Old reports whether something that began at a time has gone on for MinAge.
func (a Ages) Old(since time.Time) bool { return a.Lasted(since, a.MinAge) }

// Age says how long ago a time was.
func (a Ages) Age(since time.Time) string { return display.Span(a.Now.Sub(since)) }

// A Pass is one run of one check.
type Pass struct {
	Ages
	Advice
	Findings []Finding
	// TooYoung has the code of each finding that has not lasted long enough.
	TooYoung  []Code
	OtherPods []OtherPods
	// Explanation is set by a check of one node or pod.
	Explanation *Explanation
}

// Report adds a finding, without the lines of its evidence that are empty.
func (p *Pass) Report(f Finding) {
	f.Evidence = slices.DeleteFunc(f.Evidence, func(line string) bool { return line == "" })
	f.Since, f.Until = f.Since.UTC(), f.Until.UTC()
	p.Findings = append(p.Findings, f)
}

// ReportAfter adds a finding that has lasted for an age, and counts a younger one.
func (p *Pass) ReportAfter(age time.Duration, f Finding) {
	if p.Lasted(f.Since, age) {
		p.Report(f)
	} else {
		p.TooYoung = append(p.TooYoung, f.Code)
	}
}
