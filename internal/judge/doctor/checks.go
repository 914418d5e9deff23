package doctor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/claims"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/delivery"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/interruptions"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/nodes"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/pods"
)

type codes = []check.Code

// A namedCheck is one check, with the codes of its findings. docs/doctor.md has a row for each code.
type namedCheck struct {
	area, name string
	run        check.Func
	codes      codes
}

var checks = []namedCheck{
	{"interruptions", "controller", interruptions.Controller, codes{"controller-missing", "controller-down"}},
	{"interruptions", "queue-setting", interruptions.QueueSetting, codes{"queue-not-set", "queue-not-a-name", "queue-differs"}},
	{"interruptions", "queue", interruptions.QueueExists, codes{"queue-missing"}},
	{"interruptions", "rules", interruptions.WithQueue(interruptions.Rules), codes{"rule-missing", "rule-disabled", "rule-pattern", "rule-target"}},
	{"interruptions", "queue-policy", interruptions.WithQueue(interruptions.QueuePolicy), codes{"queue-policy"}},
	{"interruptions", "encryption", interruptions.WithQueue(interruptions.Encryption), codes{"queue-encryption"}},
	{"interruptions", "backlog", interruptions.WithQueue(interruptions.Backlog), codes{"queue-backlog", "dead-letters"}},
	{"interruptions", "role", interruptions.WithQueue(interruptions.Role), codes{"role-missing", "role-cannot-read"}},
	{"interruptions", "other-readers", interruptions.OtherReaders, codes{"queue-shared"}},
	{"delivery", "channels", delivery.Channels, codes{"channel-not-picked-up"}},
	{"delivery", "addons", delivery.Addons, codes{"not-shipped", "not-applied"}},
	{"delivery", "objects", delivery.Objects, codes{"object-differs", "patch-pending", "patch-conflict"}},
	{"delivery", "patcher", delivery.Patcher, codes{"patcher-failing"}},
	{"delivery", "user-data", delivery.UserData, codes{"stale-user-data", "outdated-user-data"}},
	{"delivery", "pools", delivery.Pools, codes{"class-not-ready", "pool-not-ready", "pool-launches-fail", "kops-pool-missing", "zone-not-dropped"}},
	{"delivery", "leftovers", delivery.Leftovers, codes{"left-behind"}},
	{"claims", "claims", claims.Check, codes{"instance-stopped", "instance-terminated", "node-gone", "never-registered"}},
	{"claims", "instances", claims.UnclaimedInstances, codes{"instance-unclaimed"}},
	{"claims", "other-autoscalers", claims.OtherAutoscalers, codes{"autoscaler-running"}},
	{"pods", "pods", pods.Check, codes{
		"no-pool", "no-pool-matches", "volume-zone", "pool-stopped", "pool-unavailable", "pool-at-limit", "pod-too-large", "no-instance-type",
		"pod-refused", "no-capacity", "quota-exceeded", "launch-fails", "nodes-not-joining", "pod-unexplained",
	}},
	{"nodes", "nodes", nodes.Check, codes{
		"pod-disruption-budget", "do-not-disrupt-pod", "pods-will-be-killed", "do-not-disrupt-node", "budget-spent", "budget-scheduled",
		"consolidation-off", "consolidation-delay", "not-empty", "not-initialized", "pool-missing", "pods-not-evicted", "volumes-attached",
		"finalizer", "unexplained",
	}},
}

// ParseCodes returns the named codes, or an error for each name that is none.
func ParseCodes(names []string) (parsed []check.Code, err error) {
	for _, name := range names {
		if !slices.ContainsFunc(checks, func(c namedCheck) bool { return slices.Contains(c.codes, check.Code(name)) }) {
			err = errors.Join(err, fmt.Errorf("%q is not the code of a finding; a report gives each finding's code in square brackets", name))
		}
		parsed = append(parsed, check.Code(name))
	}
	return parsed, err
}
