package plan

import (
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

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
