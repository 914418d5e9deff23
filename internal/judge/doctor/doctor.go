// Package doctor finds the broken link of a cluster's Karpenter, and says why a node does not come or will not go away.
// Its checks are pure: they read a State, at a time that the caller gives.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// The default ages. Karpenter gives up on a claim after 15 minutes, so a longer MinAge would never see one fail.
const (
	DefaultMinAge  = 10 * time.Minute
	DefaultIdleAge = 24 * time.Hour
)

// Options say how to judge a State.
type Options struct {
	Now time.Time
	// MinAge is how long a state that may pass by itself must have lasted.
	MinAge time.Duration
	// IdleAge takes its place for a node that may just be running a job, or waiting while Karpenter removes others.
	IdleAge time.Duration
	Ignore  []Code
	// StateStore and Kube go into the suggested commands, so that these reach the cluster that was examined.
	StateStore string
	Kube       kubeapi.Access
}

// A check reports its findings, and returns the reasons why it could not look at everything.
type check struct {
	area, name string
	run        func(*checker) error
}

// errNotApplicable ends a check that has nothing to look at, such as the rules of a queue that does not exist.
var errNotApplicable = errors.New("not applicable")

var checks = []check{
	{"interruptions", "controller", (*checker).controller},
	{"interruptions", "queue-setting", (*checker).queueSetting},
	{"interruptions", "queue", (*checker).queueExists},
	{"interruptions", "rules", withQueue((*checker).rules)},
	{"interruptions", "queue-policy", withQueue((*checker).queuePolicy)},
	{"interruptions", "encryption", withQueue((*checker).encryption)},
	{"interruptions", "backlog", withQueue((*checker).backlog)},
	{"interruptions", "role", withQueue((*checker).role)},
	{"interruptions", "other-readers", (*checker).otherReaders},
	{"delivery", "channels", (*checker).channels},
	{"delivery", "addons", (*checker).addons},
	{"delivery", "objects", (*checker).objects},
	{"delivery", "patcher", (*checker).patcher},
	{"delivery", "user-data", (*checker).userData},
	{"delivery", "pools", (*checker).pools},
	{"delivery", "leftovers", (*checker).leftovers},
	{"claims", "claims", (*checker).claims},
	{"claims", "instances", (*checker).unclaimedInstances},
	{"claims", "other-autoscalers", (*checker).otherAutoscalers},
	{"pods", "pods", (*checker).podsThatWait},
	{"nodes", "nodes", (*checker).nodesThatStay},
}

// Run reads a cluster and examines it, or just the node or pod that sources names.
func Run(ctx context.Context, sources state.Sources, options Options) (*Report, error) {
	s, _, err := state.Read(ctx, sources, state.ForDoctor(sources))
	if err != nil {
		return nil, err
	}
	options.Now, options.StateStore, options.Kube = time.Now(), sources.StateStore, sources.Kube
	if sources.Node != "" {
		return ExamineNode(s, sources.Node, options)
	}
	if sources.Pod != "" {
		return ExaminePod(s, sources.Pod, options)
	}
	return Examine(s, options), nil
}

// Examine runs every check.
func Examine(s *state.State, options Options) *Report {
	c := newChecker(s, options)
	for _, check := range checks {
		c.run(check)
	}
	return c.report
}

type checker struct {
	*state.State
	Options
	*nodeIndex
	// delivery is that of the published package.
	delivery state.Part[state.Delivery]
	clock    clock.Clock
	report   *Report
	found    []Finding // by the check that is running
}

func newChecker(s *state.State, options Options) *checker {
	options.Now = options.Now.UTC().Truncate(time.Second) // the precision of Kubernetes's timestamps
	delivery, deliveryErr := s.DeliveryOf(cmp.Or(s.Published.Value, &contents.Package{}))
	return &checker{State: s, Options: options, delivery: state.Part[state.Delivery]{Value: delivery, Err: deliveryErr}, nodeIndex: newNodeIndex(s), clock: stoppedClock{now: options.Now}, report: &Report{
		APIVersion: api.Version, Kind: "DoctorReport", Cluster: string(s.Cluster), Context: s.Commands.Context,
		Time: options.Now, Findings: []Finding{}, HeldBack: map[Code]int{}, OtherPods: []OtherPods{}, NotChecked: []Gap{},
	}}
}

func (c *checker) run(check check) {
	c.found = nil
	status := OK
	switch err := check.run(c); {
	case errors.Is(err, errNotApplicable):
		status = NotApplicable
	case err != nil:
		status = NotChecked
		c.addGaps(check.name, err)
	}
	slices.SortStableFunc(c.found, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), a.Since.Compare(b.Since), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	for _, finding := range c.found {
		if slices.Contains(c.Ignore, finding.Code) {
			c.report.Ignored++
			continue
		}
		status, finding.Check = Failed, check.name
		c.report.Findings = append(c.report.Findings, finding)
	}
	c.report.Checks = append(c.report.Checks, Result{check.area, check.name, status})
}

func (c *checker) add(f Finding) {
	f.Evidence = slices.DeleteFunc(f.Evidence, func(line string) bool { return line == "" })
	f.Since, f.Until = f.Since.UTC(), f.Until.UTC()
	c.found = append(c.found, f)
}

// addAfter reports a finding that has lasted for an age, and counts a younger one.
func (c *checker) addAfter(age time.Duration, f Finding) {
	if c.lasted(f.Since, age) {
		c.add(f)
	} else if !slices.Contains(c.Ignore, f.Code) {
		c.report.HeldBack[f.Code]++
	}
}

func (c *checker) addGaps(check string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // a wrapped list is one reason
		for _, err := range joined.Unwrap() {
			c.addGaps(check, err)
		}
		return
	}
	gaps := c.report.NotChecked
	switch i := slices.IndexFunc(gaps, func(gap Gap) bool { return gap.Reason == err.Error() }); {
	case i < 0:
		c.report.NotChecked = append(gaps, Gap{err.Error(), []string{check}})
	case !slices.Contains(gaps[i].Checks, check):
		gaps[i].Checks = append(gaps[i].Checks, check)
	}
}

// lasted reports whether something that began at a time has gone on for an age.
// With no age everything has, even if the cluster's clock is ahead of ours.
func (c *checker) lasted(since time.Time, age time.Duration) bool {
	return age == 0 || c.Now.Sub(since) >= age
}

func (c *checker) old(since time.Time) bool { return c.lasted(since, c.MinAge) }

// stoppedClock gives Karpenter's own rules the time of the report.
type stoppedClock struct {
	clock.RealClock
	now time.Time
}

func (c stoppedClock) Now() time.Time                  { return c.now }
func (c stoppedClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }
