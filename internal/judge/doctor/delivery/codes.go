package delivery

import "github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"

// The codes of this package's findings. docs/doctor.md has a row for each.
var (
	channelNotPickedUp = check.NewCode("channel-not-picked-up")
	notShipped         = check.NewCode("not-shipped")
	notApplied         = check.NewCode("not-applied")
	objectDiffers      = check.NewCode("object-differs")
	patchPending       = check.NewCode("patch-pending")
	patchConflict      = check.NewCode("patch-conflict")
	patcherFailing     = check.NewCode("patcher-failing")
	staleUserData      = check.NewCode("stale-user-data")
	outdatedUserData   = check.NewCode("outdated-user-data")
	classNotReady      = check.NewCode("class-not-ready")
	poolNotReady       = check.NewCode("pool-not-ready")
	poolLaunchesFail   = check.NewCode("pool-launches-fail")
	kopsPoolMissing    = check.NewCode("kops-pool-missing")
	zoneNotDropped     = check.NewCode("zone-not-dropped")
	leftBehind         = check.NewCode("left-behind")
)
