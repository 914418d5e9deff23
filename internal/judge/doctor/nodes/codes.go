package nodes

import "github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"

// The codes of this package's findings. docs/doctor.md has a row for each.
var (
	heldByPDB        = check.NewCode("pod-disruption-budget")
	heldByPod        = check.NewCode("do-not-disrupt-pod")
	podsKilled       = check.NewCode("pods-will-be-killed")
	heldByNode       = check.NewCode("do-not-disrupt-node")
	budgetSpent      = check.NewCode("budget-spent")
	budgetScheduled  = check.NewCode("budget-scheduled")
	consolidationOff = check.NewCode("consolidation-off")
	consolidateDelay = check.NewCode("consolidation-delay")
	notEmpty         = check.NewCode("not-empty")
	notInitialized   = check.NewCode("not-initialized")
	poolMissing      = check.NewCode("pool-missing")
	podsNotEvicted   = check.NewCode("pods-not-evicted")
	volumesAttached  = check.NewCode("volumes-attached")
	heldByFinalizer  = check.NewCode("finalizer")
	unexplained      = check.NewCode("unexplained")
)
