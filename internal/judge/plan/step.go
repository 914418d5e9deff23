package plan

import (
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Step is one thing that a Plan does. It is data: package change has the code for each Action.
type Step struct {
	Action Action
	// Text describes it in a preview. It is empty for bookkeeping, and for what the list of AWS changes shows.
	Text string
	// HeldBy is the reason for which it is left to a later run, if there is one.
	HeldBy string
	// Objects and Names are what it acts on.
	Objects []*kube.Object
	Names   []string
	// Annotations are what AnnotateClaims sets on the NodeClaims in Names.
	Annotations map[string]string
	// Package is what WriteModule writes.
	Package *addons.Package
	// Gaps are what Restore closes.
	Gaps []state.Gap
	// AppliedSpec is what RecordAppliedSpec stores.
	AppliedSpec store.AppliedSpec
	// Retirement is what RecordRetirement stores.
	Retirement store.Retirement
	// Target is what RecordTarget stores.
	Target store.TargetRecord
}

// An Action is what a step does.
type Action string

// The actions in AWS.
const (
	Grant  Action = "grant"
	Revoke Action = "revoke"
	// WriteModule leaves both to Terraform.
	WriteModule Action = "write the Terraform module"
)

// The actions in the state store.
const (
	RecordTarget      Action = "record the target"
	RecordRetirement  Action = "record the retirement"
	RecordAppliedSpec Action = "record the applied spec"
	EndRetirement     Action = "end the retirement"
	BeginHandover     Action = "begin the handover"
	EndHandover       Action = "end the handover"
	Publish           Action = "publish"
	// RecordPauses stores the pauses of the Options, and LogChange their change.
	RecordPauses  Action = "record the pauses"
	LogChange     Action = "log the change"
	ForgetChanges Action = "forget the changes"
	// CompleteHistory does the last write of a Publish that was stopped.
	CompleteHistory Action = "complete the history"
	// Withdraw empties the channel, and keeps the package.
	Withdraw Action = "withdraw"
	// Stage makes Objects our part of the additional objects.
	Stage Action = "stage"
	// Clear removes the package, and notes Names as the pools that stay.
	Clear Action = "clear"
	Sweep Action = "sweep"
)

// The actions in the cluster.
const (
	DeleteObjects Action = "delete objects"
	// DeletePools deletes Objects, and waits until the pools in Names have no NodeClaim.
	DeletePools Action = "delete pools"
	// DeleteClasses deletes Objects, and waits until they are gone.
	DeleteClasses Action = "delete classes"
	// Prune deletes Objects, which have left the package.
	Prune          Action = "prune"
	AnnotateClaims Action = "annotate NodeClaims"
	// Restrain gives live pools the budgets and limits in Objects.
	Restrain Action = "restrain"
	// HandBack passes those fields to whoever applies them from the package: kops, or the patcher.
	HandBack Action = "hand back"
	// Restore makes the live objects of Gaps as they are wanted.
	Restore Action = "restore"
	// RemovePatches takes our fields out of every object that has any.
	RemovePatches Action = "remove patches"
	// ReleaseFields has each of Objects let go by the field manager at the same place in Names.
	ReleaseFields Action = "release fields"
	// ForgetAddons removes kops's record of the addons in Names.
	ForgetAddons Action = "forget addons"
)

// The actions that only wait.
const (
	// StopForKops ends the run, until the user has done what the one entry of Names says.
	StopForKops Action = "stop for kops"
	// AwaitInstances waits until EC2 has no instance of the pools in Names or, with no names, of any pool.
	AwaitInstances Action = "await instances"
	// AwaitController waits until no controller uses our role, or one of the queues in Names.
	AwaitController Action = "await controller"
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
	return lists.Without(d.Refusals, d.awaitsKops)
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
	return lists.Filter(d.Steps, func(step Step) bool { return step.Text != "" })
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
