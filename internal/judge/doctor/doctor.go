// Package doctor finds the broken link of a cluster's Karpenter, and says why a node does not come or will not go away.
// It runs the checks, which have a package for each area, and writes their report.
// They are pure: they read a State, at a time that the caller gives.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/claims"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/nodes"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/pods"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// The default ages. Karpenter gives up on a claim after 15 minutes, so a longer MinAge would never see one fail.
const (
	DefaultMinAge  = 10 * time.Minute
	DefaultIdleAge = 24 * time.Hour
)

// Options say how to judge a State.
type Options struct {
	check.Ages
	Ignore []check.Code
}

// Examine runs every check.
func Examine(s *state.State, options Options) *Report {
	r := newReport(s, options)
	for _, c := range checks {
		r.run(s, options, c.area, c.name, c.run)
	}
	return r
}

// ExamineLaunches says why new nodes do not join, if they do not.
func ExamineLaunches(s *state.State, options Options) *Report {
	r := newReport(s, options)
	r.run(s, options, "claims", "claims", claims.Check)
	return r
}

// ExamineNode explains one node, named as a Node, a NodeClaim or an instance.
func ExamineNode(s *state.State, name string, options Options) (*Report, error) {
	r := newReport(s, options)
	cluster := disruption.NewCluster(s, r.Time)
	m := nodes.Find(cluster, name)
	if m == nil && s.Claims.Err == nil && s.Nodes.Err == nil {
		return nil, fmt.Errorf("cluster %s has no Node or NodeClaim named %q, nor one with that instance ID; `%s` lists them",
			s.Cluster, name, s.Commands.Kubectl("get", "nodes,nodeclaims"))
	}
	r.Node = r.run(s, options, "nodes", "nodes", func(p *check.Pass, s *state.State) error { return nodes.Explain(p, s, cluster, m) })
	return r, nil
}

// ExaminePod explains one pod, named as NAME or NAMESPACE/NAME. The State need have no other.
func ExaminePod(s *state.State, name string, options Options) (*Report, error) {
	pod, err := pods.Find(s, name)
	if err != nil {
		return nil, err
	}
	r := newReport(s, options)
	r.Pod = r.run(s, options, "pods", "pods", func(p *check.Pass, s *state.State) error { return pods.Explain(p, s, pod) })
	return r, nil
}

func newReport(s *state.State, options Options) *Report {
	return &Report{
		APIVersion: api.Version, Kind: "DoctorReport", Cluster: string(s.Cluster), Context: s.Commands.Context, Paused: s.DescribePauses(),
		Time:     options.Now.UTC().Truncate(time.Second), // the precision of Kubernetes's timestamps
		Findings: []check.Finding{}, HeldBack: map[check.Code]int{}, OtherPods: []check.OtherPods{}, NotChecked: []Unchecked{},
	}
}

// run adds the outcome of one check to the report, and returns the check's explanation if it gave one.
func (r *Report) run(s *state.State, options Options, area, name string, run check.Func) *check.Explanation {
	p, status := &check.Pass{Ages: options.Ages, Commands: s.Commands, Controller: s.Controller}, OK
	p.Now = r.Time
	switch err := run(p, s); {
	case errors.Is(err, check.ErrNotApplicable):
		status = NotApplicable
	case err != nil:
		status = NotChecked
		r.addUnchecked(name, err)
	}
	slices.SortStableFunc(p.Findings, func(a, b check.Finding) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), a.Since.Compare(b.Since), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	for _, f := range p.Findings {
		if slices.Contains(options.Ignore, f.Code) {
			r.Ignored++
			continue
		}
		status, f.Check = Failed, name
		r.Findings = append(r.Findings, f)
	}
	for _, code := range p.TooYoung {
		if !slices.Contains(options.Ignore, code) {
			r.HeldBack[code]++
		}
	}
	r.Checks, r.OtherPods = append(r.Checks, Result{area, name, status}), append(r.OtherPods, p.OtherPods...)
	return p.Explanation
}

// addUnchecked notes each reason why a check could not look at everything.
func (r *Report) addUnchecked(name string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // a wrapped list is one reason
		for _, err := range joined.Unwrap() {
			r.addUnchecked(name, err)
		}
		return
	}
	known := r.NotChecked
	switch i := slices.IndexFunc(known, func(unchecked Unchecked) bool { return unchecked.Reason == err.Error() }); {
	case i < 0:
		r.NotChecked = append(known, Unchecked{err.Error(), []string{name}})
	case !slices.Contains(known[i].Checks, name):
		known[i].Checks = append(known[i].Checks, name)
	}
}

// A Report is the outcome of one run. Its JSON form is versioned, and docs/doctor.md describes it.
type Report struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Cluster    string    `json:"cluster"`
	Context    string    `json:"context,omitempty"`
	Time       time.Time `json:"time"`
	// Paused describes each pause of a rollout. It is no finding.
	Paused []string `json:"paused,omitempty"`
	// Node or Pod is set when one was asked about.
	Pod      *check.Explanation `json:"pod,omitempty"`
	Node     *check.Explanation `json:"node,omitempty"`
	Findings []check.Finding    `json:"findings"`
	Ignored  int                `json:"ignored"`
	// HeldBack counts, by code, the findings that are too young to be reported.
	HeldBack   map[check.Code]int `json:"heldBack"`
	OtherPods  []check.OtherPods  `json:"otherPods"`
	NotChecked []Unchecked        `json:"notChecked"`
	Checks     []Result           `json:"checks"`
}

// Unchecked is one reason why some checks could not be made in full.
type Unchecked struct {
	Reason string   `json:"reason"`
	Checks []string `json:"checks"`
}

// A Result is the outcome of one check.
type Result struct {
	Area   string `json:"area"`
	Name   string `json:"name"`
	Status Status `json:"status"`
}

// Status says how a check ended. One that found a problem may also be listed as Unchecked.
type Status string

// The statuses.
const (
	OK            Status = "ok"
	Failed        Status = "failed"
	NotChecked    Status = "not-checked"
	NotApplicable Status = "not-applicable"
)

// WriteJSON writes the report for a program to read.
func (r *Report) WriteJSON(w io.Writer) error {
	return display.WriteJSON(w, r)
}
