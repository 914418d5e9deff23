package plan

import (
	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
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
