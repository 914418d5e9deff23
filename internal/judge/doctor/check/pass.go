// Package check has what all of doctor's checks share: findings, their codes and fixes, and the Pass that collects them.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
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
	// Commands and Controller are those of the State, so that a fix reaches the cluster that was examined.
	Commands   shell.Commands
	Controller state.Part[*state.Controller]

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

// ReportAfter adds a finding that has lasted for an age, and counts a younger one. With an age of zero it is Report.
func (p *Pass) ReportAfter(age time.Duration, f Finding) {
	if p.Lasted(f.Since, age) {
		p.Report(f)
	} else {
		p.TooYoung = append(p.TooYoung, f.Code)
	}
}

// Preview is a fix with a command that changes nothing until it is given --yes. A cluster may have other changes waiting.
func Preview(text, command string) Fix {
	return Fix{text + " Read the preview, then add --yes:", command}
}

// Apply is a fix that our own apply makes.
func (p *Pass) Apply(text string, flags ...string) Fix {
	return Preview(text, p.Commands.Ours("apply", flags...))
}

// Kubectl is a fix with a kubectl command.
func (p *Pass) Kubectl(text string, args ...string) Fix {
	return Fix{text, p.Commands.Kubectl(args...)}
}

// KubectlOn is a fix with a kubectl command about one object.
func (p *Pass) KubectlOn(text, verb string, o Object, args ...string) Fix {
	words := []string{verb, strings.ToLower(o.Kind), o.Name}
	if o.Namespace != "" {
		words = append([]string{"-n", o.Namespace}, words...)
	}
	return p.Kubectl(text, append(words, args...)...)
}

// AWS is a fix with a command of the AWS CLI.
func (p *Pass) AWS(text string, args ...string) Fix { return Fix{text, p.Commands.AWS(args...)} }

// ChangePool is a fix that changes a field of a pool's spec. A pool that kops or we apply is not to be edited in the cluster.
func (p *Pass) ChangePool(pool metav1.Object, change, field string) Fix {
	if manager := pool.GetLabels()[names.ManagedByLabel]; manager != names.KopsManager && manager != names.Manager {
		at := strings.TrimSuffix("spec."+field, ".")
		return p.KubectlOn(fmt.Sprintf("%s, at %s of NodePool %s, wherever that comes from:", change, at, pool.GetName()), "edit", ObjectOf(kube.NodePool, pool))
	}
	at := strings.TrimSuffix("spec.nodePools."+pool.GetName()+".nodePool."+field, ".nodePool.")
	return Fix{
		Text:    fmt.Sprintf("%s, at %s in your config, and run `%s` with it. This prints the config in force:", change, at, p.Commands.Ours("apply", "-f", "CONFIG")),
		Command: p.Commands.Ours("status", "--config"),
	}
}

// ReadLog is the fix for what only Karpenter can explain.
func (p *Pass) ReadLog() Fix {
	namespace, name := names.Namespace, names.Controller
	if d := p.Controller.Value; d != nil {
		namespace, name = d.Namespace, d.Name
	}
	return p.Kubectl("Read Karpenter's log:", "-n", namespace, "logs", "deployment/"+name)
}

// ControllerTrouble says that Karpenter does not run, or returns "". It is evidence for whatever Karpenter would have put right.
func (p *Pass) ControllerTrouble() string {
	switch d := p.Controller.Value; {
	case p.Controller.Err != nil:
	case d == nil:
		return "Karpenter is not installed."
	case d.Status.AvailableReplicas == 0:
		return "Karpenter has no available pod."
	}
	return ""
}
