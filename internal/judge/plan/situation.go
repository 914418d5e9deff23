package plan

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Situation is what a Plan starts from: the State, the user's options, and the packages before and after. No stage changes it.
type Situation struct {
	*state.State
	Options

	// Last is the package in force. It is empty if there is none, and a guess if the folder is damaged.
	Last, Next  *contents.Package
	LastIsGuess bool
	// IsFirst is set if the folder has no package, and no trace of one.
	IsFirst bool
	// NeedsPublish is set if the folder does not serve the next package.
	NeedsPublish bool
	NextRevision string
	Delivery     state.Delivery
	// Gaps say how the cluster differs from the next package and from kops's addon. They are empty if the cluster was not seen.
	Gaps []state.Gap
	// AWSChanges are those that count for this target.
	AWSChanges []cloud.Change
	// targetIsNamed is set if the user has named the Target, and targetIsGuess if nothing says which it is.
	targetIsNamed, targetIsGuess bool
}

// situationOf refuses to plan without the state store, which says what is ours.
func situationOf(next *contents.Package, found *state.State, o Options) (s *Situation, d Decision) {
	s = &Situation{State: found, Options: o, Last: &contents.Package{}, Next: next}
	s.settleTarget()
	var err error
	if s.Delivery, err = found.DeliveryOf(next); d.require(err) {
		d = s.readFolder()
	}
	if !next.Empty() {
		s.Gaps, _ = found.Gaps(next, found.KopsAddonToCome()) // the stage of the consequences says what was not seen
	}
	return s, d
}

// readFolder fills in what the place of publishing says.
func (s *Situation) readFolder() (d Decision) {
	if !d.require(s.Folder.Err) {
		return d
	}
	folder := s.Folder.Value
	err := s.Published.Err
	switch s.Last = s.Package(); {
	case folder.Damage == nil:
	case !s.Repair:
		d.refuse("damaged", "%v", folder.Damage)
		return d
	default:
		s.Last, err = contents.Parse(folder.Damage.Newest)
		s.Last = cmp.Or(s.Last, &contents.Package{})
		s.LastIsGuess = !folder.Damage.NewestInForce
		d.warn("damaged", "this repairs %s: %s", folder.ChannelURL, folder.Damage.Problem)
	}
	if err == nil && !s.Next.Empty() {
		s.NextRevision, err = store.RevisionOf(s.Next.Public())
		s.NeedsPublish = folder.Damage != nil || !folder.Serving || folder.Revision != s.NextRevision
		s.IsFirst = folder.Damage == nil && s.Last.Empty()
	}
	d.require(err)
	return d
}

// delivers reports whether the control plane will get something new: another package, or the same by the other way.
func (s *Situation) delivers() bool { return s.NeedsPublish || len(s.Delivery.NotStaged) > 0 }

// restores reports whether the command changes the live objects itself, to make them match.
func (s *Situation) restores() bool { return s.Waits && !s.Next.External() && s.Target != Existing }

// kopsIsDue reports whether the command has yet to run kops.
func (s *Situation) kopsIsDue() bool { return s.Kops != nil }

// kopsHasChanges reports whether that run changes anything.
func (s *Situation) kopsHasChanges() bool { return s.kopsIsDue() && !s.Kops.NothingToDo }

// prunesPools reports whether the package has an addon of pools, with which the channel deletes any other pool of that addon.
func (s *Situation) prunesPools() bool { return s.Next.PoolAddon() != "" }

func (s *Situation) cloudOnly() bool { return errors.Is(s.Controller.Err, kubeapi.ErrCloudOnly) }

func (s *Situation) returnsToKops() bool { return s.Last.External() && !s.Next.External() }

func (s *Situation) leavesExtendMode() bool {
	return s.Next.ShipsController() && s.Last.PatchesController()
}

// lacksGrants reports whether AWS lacks something that the next package needs.
func (s *Situation) lacksGrants() bool {
	return slices.ContainsFunc(s.AWSChanges, func(change cloud.Change) bool { return !change.Deferred })
}

func (s *Situation) revokes() bool { return len(s.AWSChanges) > 0 && s.Resources.Value.Revokes }

// AwaitsTerraform reports whether the plan ends at the module, since only Terraform may make what AWS lacks.
// It need not if the same run of Terraform ships the package, as it does additional objects.
func (s *Situation) AwaitsTerraform() bool {
	shipsIt := s.kopsIsDue() && s.Coming.Err == nil && len(s.Delivery.Additional) > 0 && !s.channelIsRead()
	return s.Target == Terraform && s.lacksGrants() && !shipsIt
}

// A Target says who changes our AWS resources.
type Target = store.Target

// The targets.
const (
	Direct    = store.Direct
	Terraform = store.Terraform
	// Recorded means that the user has named none, so it is the one that the cluster has had until now.
	Recorded Target = "recorded"
	// Existing means that the resources must be there already, as for `publish`.
	Existing Target = ""
)

// Options are what the user has asked for, or allowed.
type Options struct {
	Target Target
	// Out is the folder under which the Terraform target writes the package. The default is the recorded one, or else "out".
	Out string
	// KopsOut is the folder to which `apply` has kops write its Terraform output.
	KopsOut string
	// SwitchTarget allows a Target other than the recorded one.
	SwitchTarget bool

	AllowPoolDeletion bool
	// AllowStrandedPods allows a change after which no pool could take some running pods.
	AllowStrandedPods bool
	// Adopt allows taking over someone else's pool or class, although that replaces nodes.
	Adopt bool
	// Repair allows publishing in a damaged folder.
	Repair bool
	// FailOn has the consequences that refuse the plan.
	FailOn []diff.Consequence
	// Pauses, if set, are to be stored in place of those in force.
	Pauses store.Pauses
	// Change, if set, is what the log says of this command.
	Change *store.Change
	// RenderedFrom, if set, is the revision that was in force when the package was rendered.
	RenderedFrom string
	// ID, if set, is that of the only plan that may be carried out.
	ID string
	// RunsKops says that the command itself runs kops. Waits says that it waits for the cluster, and makes that match the package.
	RunsKops, Waits bool
	// Kops is what kops says that it will change. It is set until the command has run kops.
	Kops *kopscli.DryRun
	// Reviewed is the revision of a package whose consequences an earlier round of the same command has judged.
	Reviewed string
	// Preview says that the plan will not be carried out.
	Preview bool
	// Details has the preview show each changed field, however many there are.
	Details bool
	// ConfigAssumed says that the package has an empty config, since none was given and none was found.
	ConfigAssumed bool
	// Config is the config as it is written, if the package has just been rendered from one.
	Config yamldoc.Place

	// Now is the time of the Plan. A Run takes the present, unless it is set.
	Now time.Time
}
