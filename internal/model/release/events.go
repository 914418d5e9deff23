package release

import "github.com/kops-karpenter/kops-karpenter/internal/base/lists"

// An Event is a kind of interruption that Karpenter reads from its queue.
type Event struct {
	// Source and DetailType are how EventBridge and Karpenter tell it from other events.
	Source, DetailType string
	// Filter limits our rule by fields of the event's detail. It may drop only what Karpenter would discard.
	Filter map[string][]string

	// Rule ends the name of our rule. Users' accounts hold that name, so it may not change.
	Rule string
	// KopsRule ends the name of the rule that kops makes along with its own queue. If it is empty,
	// kops has none, and we add ours to kops's queue.
	KopsRule string

	// Name is one lower-case word for the event, for doctor's messages and the rules that it suggests.
	Name string
	// NeededBy says on which clusters doctor reports that no rule sends the event.
	NeededBy Clusters
	// Loss says what happens if the event does not reach the queue.
	Loss string
	// Samples are details of the event as AWS sends it, which doctor matches against the live rules. One of each
	// list must reach the queue: Karpenter acts on "stopping" or "stopped", whichever comes first.
	Samples [][]Detail
}

// A Detail is the detail field of an event.
type Detail = map[string]any

// Clusters says which clusters need an event.
type Clusters int

// The sets of clusters.
const (
	// NoCluster is for an event that Karpenter only reports.
	NoCluster Clusters = iota
	EveryCluster
	// ClustersWithReservations are those with a class that selects capacity reservations.
	ClustersWithReservations
)

// SampleInstance is the instance that the samples are about.
const SampleInstance = "i-0123456789abcdef0"

// Events lists every event that Karpenter acts on. A new entry gives packages a rule and a target for it,
// and doctor a check that it reaches the queue. Add it to the table in docs/interruption.md too.
var Events = []Event{
	{
		Source: "aws.ec2", DetailType: "EC2 Spot Instance Interruption Warning",
		Rule: "Spot", KopsRule: "SpotInterruption",
		Name: "spot", NeededBy: EveryCluster, Loss: "a spot node is taken away without a drain",
		Samples: [][]Detail{{instanceDetail("instance-action", "terminate")}},
	},
	{
		Source: "aws.ec2", DetailType: "EC2 Instance Rebalance Recommendation",
		Rule: "Rebalance", KopsRule: "RebalanceRecommendation",
		Name: "rebalance", NeededBy: NoCluster, Loss: "Karpenter does not report spot nodes that are at risk",
		Samples: [][]Detail{{{"instance-id": SampleInstance}}},
	},
	{
		Source: "aws.ec2", DetailType: "EC2 Instance State-change Notification",
		Filter: map[string][]string{"state": {"stopping", "stopped", "shutting-down", "terminated"}},
		Rule:   "StateChange", KopsRule: "InstanceStateChange",
		Name: "state", NeededBy: EveryCluster, Loss: "a claim outlives its instance",
		Samples: [][]Detail{
			{instanceDetail("state", "stopping"), instanceDetail("state", "stopped")},
			{instanceDetail("state", "shutting-down"), instanceDetail("state", "terminated")},
		},
	},
	{
		Source: "aws.health", DetailType: "AWS Health Event",
		Filter: map[string][]string{"service": {"EC2"}, "eventTypeCategory": {"scheduledChange"}},
		Rule:   "Health", KopsRule: "InstanceScheduledChange",
		Name: "health", NeededBy: EveryCluster, Loss: "a node may not be drained before AWS retires it",
		Samples: [][]Detail{{{
			"service": "EC2", "eventTypeCategory": "scheduledChange", "eventTypeCode": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
			"statusCode": "upcoming", "eventScopeCode": "ACCOUNT_SPECIFIC",
			"affectedEntities": []any{Detail{"entityValue": SampleInstance}},
		}}},
	},
	{
		Source: "aws.ec2", DetailType: "EC2 Capacity Reservation Instance Interruption Warning",
		Rule: "Reservation",
		Name: "reservation", NeededBy: ClustersWithReservations, Loss: "a node in a reclaimed reservation is taken away without a drain",
		Samples: [][]Detail{{instanceDetail("instance-action", "terminate")}},
	},
}

func instanceDetail(key, value string) Detail {
	return Detail{"instance-id": SampleInstance, key: value}
}

// KopsRules returns the ends of the names of the rules that kops makes along with its own queue.
func KopsRules() []string {
	return lists.Without(lists.Map(Events, func(e Event) string { return e.KopsRule }), []string{""})
}
