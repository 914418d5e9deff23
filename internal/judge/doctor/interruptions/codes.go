package interruptions

import "github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"

// The codes of this package's findings. docs/doctor.md has a row for each.
var (
	controllerMissing = check.NewCode("controller-missing")
	controllerDown    = check.NewCode("controller-down")
	queueNotSet       = check.NewCode("queue-not-set")
	queueNotAName     = check.NewCode("queue-not-a-name")
	queueDiffers      = check.NewCode("queue-differs")
	queueMissing      = check.NewCode("queue-missing")
	queueShared       = check.NewCode("queue-shared")
	ruleMissing       = check.NewCode("rule-missing")
	ruleDisabled      = check.NewCode("rule-disabled")
	rulePattern       = check.NewCode("rule-pattern")
	ruleTarget        = check.NewCode("rule-target")
	queuePolicy       = check.NewCode("queue-policy")
	queueEncryption   = check.NewCode("queue-encryption")
	queueBacklog      = check.NewCode("queue-backlog")
	deadLetters       = check.NewCode("dead-letters")
	roleMissing       = check.NewCode("role-missing")
	roleCannotRead    = check.NewCode("role-cannot-read")
)
