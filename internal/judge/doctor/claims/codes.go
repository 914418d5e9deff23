package claims

import "github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"

// The codes of this package's findings. docs/doctor.md has a row for each.
var (
	instanceStopped    = check.NewCode("instance-stopped")
	instanceTerminated = check.NewCode("instance-terminated")
	nodeGone           = check.NewCode("node-gone")
	neverRegistered    = check.NewCode("never-registered")
	instanceUnclaimed  = check.NewCode("instance-unclaimed")
	autoscalerRunning  = check.NewCode("autoscaler-running")
)
