package doctor

import (
	"encoding/json"

	"github.com/kops-karpenter/kops-karpenter/internal/doctor/snapshot"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
)

// An event is a kind of interruption that Karpenter acts on.
type event struct {
	source, detailType string
	// kopsRule ends the name of kops's rule for it, and short that of a rule which we suggest.
	kopsRule, short string
	// details are samples. One of each group must reach the queue: Karpenter needs only the first word of a stop.
	details [][]map[string]any
	// loss says what happens without it.
	loss string
	// always: it is needed on every cluster, and not only where a rule is meant to send it.
	always bool
}

const sampleInstance = "i-0123456789abcdef0"

func instanceDetail(key, value string) map[string]any {
	return map[string]any{"instance-id": sampleInstance, key: value}
}

const reservationWarning = "EC2 Capacity Reservation Instance Interruption Warning"

var events = []event{
	{
		source: "aws.ec2", detailType: "EC2 Spot Instance Interruption Warning", always: true,
		kopsRule: snapshot.KopsSpotRule, short: "spot",
		details: [][]map[string]any{{instanceDetail("instance-action", "terminate")}},
		loss:    "a spot node is taken away without a drain",
	},
	{
		source: "aws.ec2", detailType: "EC2 Instance State-change Notification", always: true,
		kopsRule: snapshot.KopsStateRule, short: "state",
		details: [][]map[string]any{
			{instanceDetail("state", "stopping"), instanceDetail("state", "stopped")},
			{instanceDetail("state", "shutting-down"), instanceDetail("state", "terminated")},
		},
		loss: "a claim outlives its instance",
	},
	{
		source: "aws.health", detailType: "AWS Health Event", always: true,
		kopsRule: snapshot.KopsHealthRule, short: "health",
		details: [][]map[string]any{{{
			"service": "EC2", "eventTypeCategory": "scheduledChange", "eventTypeCode": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
			"statusCode": "upcoming", "eventScopeCode": "ACCOUNT_SPECIFIC",
			"affectedEntities": []any{map[string]any{"entityValue": sampleInstance}},
		}}},
		loss: "a node may not be drained before AWS retires it",
	},
	{
		source: "aws.ec2", detailType: "EC2 Instance Rebalance Recommendation",
		kopsRule: snapshot.KopsRebalanceRule, short: "rebalance",
		details: [][]map[string]any{{{"instance-id": sampleInstance}}},
		loss:    "Karpenter does not report spot nodes that are at risk",
	},
	{
		source: "aws.ec2", detailType: reservationWarning,
		short:   "reservation",
		details: [][]map[string]any{{instanceDetail("instance-action", "terminate")}},
		loss:    "a node in a reclaimed reservation is taken away without a drain",
	},
}

// sample returns the event as AWS would send it in an account.
func (e event) sample(account names.Account, detail map[string]any) map[string]any {
	resource := account.ARN("ec2", "instance/"+sampleInstance)
	if e.source == "aws.health" {
		resource = sampleInstance
	}
	return map[string]any{
		"version": "0", "id": "00000000-0000-0000-0000-000000000000", "time": "2026-01-01T00:00:00Z", "source": e.source, "detail-type": e.detailType,
		"account": account.ID, "region": account.Region, "resources": []any{resource}, "detail": detail,
	}
}

// pattern takes every such event. Karpenter drops those that it has no use for.
func (e event) pattern() string {
	return compactJSON(map[string]any{"source": []string{e.source}, "detail-type": []string{e.detailType}})
}

// compactJSON is only given plain data, which cannot fail to encode.
func compactJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
