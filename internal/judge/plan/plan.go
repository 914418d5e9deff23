// Package plan decides what update, publish, delete and apply do, and then does it.
//
// Make is a pure function of a package and a State. It is where the order of the steps lives, and what holds each back.
// Each run makes a new Plan from what it finds, so a run that is stopped anywhere is finished by the next.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Make plans the way from what a cluster has to what a package wants. `delete` wants the empty package.
func Make(next *contents.Package, s *state.State, o Options) *Plan {
	p := newPlanner(next, s, o)
	if !p.readStore() {
		return p.Plan
	}
	if next.Empty() {
		p.delete()
	} else {
		p.update()
	}
	return p.Plan
}

// update grants before it publishes, and revokes last. So whichever controller runs, it has what it needs.
func (p *planner) update() {
	p.checkPackage()       // it was rendered for this cluster as it is now, and nodes can boot from it
	p.guardPools()         // no pool goes without --allow-pool-deletion
	p.guardReturnToKops()  // nor one that others have applied
	p.guardClassesOfKops() // each pool of ours has its class
	p.guardPatches()       // no patch is left behind
	p.guardController()    // the cluster gets no second Karpenter
	p.checkUsersRole()     // a role of the user's exists, and allows what the controller needs
	p.warnOfLeftOut()      // settings that the stored config has, and this one does not mention
	p.findConsequences()   // what happens to nodes; no takeover replaces any without --adopt
	p.warnAboutUserData()  // nodes that cannot boot now, or will not after the next run of kops
	p.warnAboutConflicts() // fields that another manager keeps from the patcher

	if !p.requireResources() { // how AWS differs from the package
		return
	}
	p.guardLostConfig() // a folder that is gone does not pass for a new cluster's
	p.findHold()        // what the old package needed, and whether the cluster may still use it

	p.grant() // create and widen in AWS
	if !p.awaitsTerraform() {
		p.recordRetirement()   // note those needs, before the old package is replaced
		p.forgetKopsDelivery() // when kops takes over from others, so that it applies all of the package
		p.publish()            // write a revision, and switch the channel to it
		p.stage()              // write the additional objects, unless the channel delivers
		p.patchNow()           // for `apply`, which does not wait for the patcher
		p.revoke()             // narrow and delete in AWS, unless that is held back
		p.finishHandover()     // after a move to standalone mode, remove the patcher and its patches
		p.releaseFields()      // after a move between kops and others, have the earlier one let go of our objects
		p.sweep()              // remove old revisions
	}
	p.adviseNextSteps()
}

// delete removes each thing before what it depends on. The package goes last, since it tells a second run what is left.
func (p *planner) delete() {
	if !p.requireCluster() { // unless --cloudonly does without it
		return
	}
	if !p.requireOthersGone() { // what others deliver is not ours to delete
		return
	}
	p.stopDelivery()    // so that the control plane does not make again what is deleted
	p.removeNodes()     // while Karpenter still runs to drain them
	p.removeObjects()   // the controller, or the patcher and its patches
	p.removeResources() // in AWS, once no controller uses them
	p.removePackage()
}

// MakeCopy plans to publish a package in a folder that no known cluster reads.
func MakeCopy(next *contents.Package, s *state.State, o Options) *Plan {
	p := newPlanner(next, s, o)
	if p.readFolder() {
		p.checkPublishable()
		p.guardPools()
		p.guardPatches()
		p.comparePackages()
		p.publish()
		p.sweep()
	}
	return p.Plan
}

// MakeCleanup plans to remove what `kops delete cluster` has left in AWS, above all managed policies.
func MakeCleanup(s *state.State, o Options) *Plan {
	p := newPlanner(&contents.Package{}, s, o)
	if p.requireClusterGone() {
		p.removeResources()
	}
	return p.Plan
}

// A Target says who makes the AWS resources.
type Target string

// The targets.
const (
	Direct    Target = "direct"
	Terraform Target = "terraform"
	// Existing means that they must be there already, as for `publish`.
	Existing Target = ""
)

// Options are what the user has asked for, or allowed.
type Options struct {
	Target Target
	// Out is the folder under which the Terraform target writes the package.
	Out string

	AllowPoolDeletion bool
	// Adopt allows taking over someone else's pool or class, although that replaces nodes.
	Adopt bool
	// Repair allows publishing in a damaged folder.
	Repair bool
	// FailOn has the consequences that refuse the plan.
	FailOn []diff.Consequence
	// RunsKops says that the command itself runs kops, and Waits that it waits for the cluster. Neither is then left to the user.
	RunsKops, Waits bool
	// PatchNow applies the patches from here, once the patcher has them too.
	PatchNow bool
	// Details has the preview show each changed field, however many there are.
	Details bool
	// ConfigAssumed says that the package has an empty config, since none was given and none was found.
	ConfigAssumed bool

	// Now is the time of the Plan. A Run takes the present, unless it is set.
	Now time.Time
}

// A Plan is what a command will do. If it has a refusal, none of it is done.
type Plan struct {
	Steps    []Step
	Refusals []error
	Warnings []string

	// Consequences compares the packages, and the next one with the cluster. It is nil if nothing is published.
	Consequences *diff.Report
	// HandEdits are changes in the cluster that the package undoes.
	HandEdits []diff.HandEdit
	// NotSeen says what the Plan could not look at, and why.
	NotSeen []string
	// NextSteps are left to the user.
	NextSteps []Advice

	next  *contents.Package
	state *state.State
	Options
	// changes are those in AWS that count for this target.
	changes  []cloud.Change
	delivery state.Delivery
	// needsPublish is set if the folder does not serve the next package.
	needsPublish bool
	// isFirst is set if the folder has no package, and no trace of one.
	isFirst bool
	// hold is the reason for which nothing may be revoked yet, if there is one.
	hold string
	// leftovers are the objects that have left the package, and that nothing prunes.
	leftovers []string
}

// Err returns the refusals.
func (p *Plan) Err() error { return errors.Join(p.Refusals...) }

// Step returns the step that has an action, or nil.
func (p *Plan) Step(action Action) *Step {
	if i := slices.IndexFunc(p.Steps, func(step Step) bool { return step.Action == action }); i >= 0 {
		return &p.Steps[i]
	}
	return nil
}

// Changes reports whether there is anything to change, now or in a later run. Bookkeeping does not count.
func (p *Plan) Changes() bool {
	return len(p.changes) > 0 && !p.next.Empty() || slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Text != "" })
}

// A planner makes a Plan.
type planner struct {
	*Plan
	*state.State
	// last is the package in force. It is empty if there is none, and a guess if lastIsGuess.
	last        *contents.Package
	lastIsGuess bool
	revision    string

	retirement store.Retirement
	// holdNeedsCluster is set if only a look at the cluster can end the hold.
	holdNeedsCluster bool
}

func newPlanner(next *contents.Package, s *state.State, o Options) *planner {
	return &planner{Plan: &Plan{next: next, state: s, Options: o}, State: s}
}

// readStore refuses to plan without the state store, which says what is ours.
func (p *planner) readStore() bool {
	var err error
	p.delivery, err = p.DeliveryOf(p.next)
	return p.require(err) && p.readFolder()
}

func (p *planner) readFolder() bool {
	if !p.require(p.Folder.Err) {
		return false
	}
	folder := p.Folder.Value
	err := p.Published.Err
	switch p.last = cmp.Or(p.Published.Value, &contents.Package{}); {
	case folder.Damage == nil:
	case !p.Repair:
		err = folder.Damage
	default:
		p.last, err = contents.Parse(folder.Damage.Newest)
		p.lastIsGuess = !folder.Damage.NewestInForce
		p.warn("this repairs %s: %s", folder.ChannelURL, folder.Damage.Problem)
	}
	if err == nil && !p.next.Empty() {
		p.revision, err = store.RevisionOf(p.next.Public())
		p.needsPublish = folder.Damage != nil || !folder.Serving || folder.Revision != p.revision
		p.isFirst = folder.Damage == nil && p.last.Empty()
	}
	return p.require(err)
}

// require reports whether err is nil, and refuses the plan if not. It is mostly given the Err of a part of the State.
func (p *planner) require(err error) bool {
	if err != nil && !errors.Is(p.Err(), err) {
		p.Refusals = append(p.Refusals, err)
	}
	return err == nil
}

func (p *planner) refuse(format string, args ...any) {
	p.Refusals = append(p.Refusals, fmt.Errorf(format, args...))
}

func (p *planner) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

func (p *planner) add(step Step) { p.Steps = append(p.Steps, step) }
