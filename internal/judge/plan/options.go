package plan

import (
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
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
	// SwitchTarget allows a Target other than the recorded one.
	SwitchTarget bool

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
	// Config is the config as it is written, if the package has just been rendered from one.
	Config yamldoc.Place

	// Now is the time of the Plan. A Run takes the present, unless it is set.
	Now time.Time
}
