package plan

import (
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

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
	// Change, if set, is what the log says of this command. A later round takes the consequences from it too.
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
