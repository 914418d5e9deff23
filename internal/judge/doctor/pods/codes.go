package pods

import "github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"

// The codes of this package's findings. docs/doctor.md has a row for each.
var (
	noPool          = check.NewCode("no-pool")
	noPoolMatches   = check.NewCode("no-pool-matches")
	volumeZone      = check.NewCode("volume-zone")
	poolStopped     = check.NewCode("pool-stopped")
	poolUnavailable = check.NewCode("pool-unavailable")
	poolAtLimit     = check.NewCode("pool-at-limit")
	podTooLarge     = check.NewCode("pod-too-large")
	noInstanceType  = check.NewCode("no-instance-type")
	podRefused      = check.NewCode("pod-refused")
	noCapacity      = check.NewCode("no-capacity")
	quotaExceeded   = check.NewCode("quota-exceeded")
	launchFails     = check.NewCode("launch-fails")
	nodesNotJoining = check.NewCode("nodes-not-joining")
	podUnexplained  = check.NewCode("pod-unexplained")
)
