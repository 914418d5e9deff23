package doctor

import (
	"errors"
	"fmt"
	"slices"
)

// A Code names a kind of finding. Scripts rely on these values, so none of them may change.
type Code string

// Codes lists every code.
var Codes []Code

// ParseCodes returns the named codes, or an error for each name that is none.
func ParseCodes(names []string) ([]Code, error) {
	var codes []Code
	var errs []error
	for _, name := range names {
		if codes = append(codes, Code(name)); !slices.Contains(Codes, Code(name)) {
			errs = append(errs, fmt.Errorf("%q is not the code of a finding; a report gives each finding's code in square brackets", name))
		}
	}
	return codes, errors.Join(errs...)
}

func code(name Code) Code {
	Codes = append(Codes, name)
	return name
}

var (
	controllerMissing = code("controller-missing")
	controllerDown    = code("controller-down")
	queueNotSet       = code("queue-not-set")
	queueNotAName     = code("queue-not-a-name")
	queueDiffers      = code("queue-differs")
	queueMissing      = code("queue-missing")
	queueShared       = code("queue-shared")
	ruleMissing       = code("rule-missing")
	ruleDisabled      = code("rule-disabled")
	rulePattern       = code("rule-pattern")
	ruleTarget        = code("rule-target")
	queuePolicy       = code("queue-policy")
	queueEncryption   = code("queue-encryption")
	queueBacklog      = code("queue-backlog")
	deadLetters       = code("dead-letters")
	roleMissing       = code("role-missing")
	roleCannotRead    = code("role-cannot-read")

	channelNotPickedUp = code("channel-not-picked-up")
	notShipped         = code("not-shipped")
	notApplied         = code("not-applied")
	objectDiffers      = code("object-differs")
	patchPending       = code("patch-pending")
	patchConflict      = code("patch-conflict")
	patcherFailing     = code("patcher-failing")
	staleUserData      = code("stale-user-data")
	outdatedUserData   = code("outdated-user-data")
	classNotReady      = code("class-not-ready")
	poolNotReady       = code("pool-not-ready")
	poolLaunchesFail   = code("pool-launches-fail")
	kopsPoolMissing    = code("kops-pool-missing")
	leftBehind         = code("left-behind")

	instanceStopped    = code("instance-stopped")
	instanceTerminated = code("instance-terminated")
	nodeGone           = code("node-gone")
	neverRegistered    = code("never-registered")
	instanceUnclaimed  = code("instance-unclaimed")
	autoscalerRunning  = code("autoscaler-running")

	noPool          = code("no-pool")
	noPoolMatches   = code("no-pool-matches")
	volumeZone      = code("volume-zone")
	poolStopped     = code("pool-stopped")
	poolUnavailable = code("pool-unavailable")
	poolAtLimit     = code("pool-at-limit")
	podTooLarge     = code("pod-too-large")
	noInstanceType  = code("no-instance-type")
	podRefused      = code("pod-refused")
	noCapacity      = code("no-capacity")
	quotaExceeded   = code("quota-exceeded")
	launchFails     = code("launch-fails")
	nodesNotJoining = code("nodes-not-joining")
	podUnexplained  = code("pod-unexplained")

	heldByPDB        = code("pod-disruption-budget")
	heldByPod        = code("do-not-disrupt-pod")
	heldByNode       = code("do-not-disrupt-node")
	budgetSpent      = code("budget-spent")
	budgetScheduled  = code("budget-scheduled")
	consolidationOff = code("consolidation-off")
	consolidateDelay = code("consolidation-delay")
	notEmpty         = code("not-empty")
	notInitialized   = code("not-initialized")
	poolMissing      = code("pool-missing")
	podsNotEvicted   = code("pods-not-evicted")
	volumesAttached  = code("volumes-attached")
	heldByFinalizer  = code("finalizer")
	unexplained      = code("unexplained")
)
