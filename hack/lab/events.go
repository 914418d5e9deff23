package lab

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
)

// An Event is what AWS puts on the default bus. moto sends none by itself.
type Event struct {
	Source, DetailType string
	Resources          []string
	Detail             map[string]any
}

// SpotWarning is the two-minute notice that a spot instance gets.
func SpotWarning(instanceID string) Event {
	return ec2Event("EC2 Spot Instance Interruption Warning", instanceID, map[string]any{"instance-action": "terminate"})
}

// ReservationWarning is the notice that an instance gets when the owner takes its capacity reservation back.
func ReservationWarning(instanceID string) Event {
	return ec2Event("EC2 Capacity Reservation Instance Interruption Warning", instanceID, map[string]any{"instance-action": "terminate"})
}

// RebalanceRecommendation says that a spot instance is at risk.
func RebalanceRecommendation(instanceID string) Event {
	return ec2Event("EC2 Instance Rebalance Recommendation", instanceID, map[string]any{})
}

// StateChange says that an instance has reached a state, such as "stopped".
func StateChange(instanceID, state string) Event {
	return ec2Event("EC2 Instance State-change Notification", instanceID, map[string]any{"state": state})
}

// ScheduledRetirement is AWS Health's notice that an instance's host will be retired.
func ScheduledRetirement(instanceID string) Event {
	return Event{Source: "aws.health", DetailType: "AWS Health Event", Resources: []string{instanceID}, Detail: map[string]any{
		"service":           "EC2",
		"eventTypeCode":     "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
		"eventTypeCategory": "scheduledChange",
		"affectedEntities":  []map[string]string{{"entityValue": instanceID}},
	}}
}

func ec2Event(detailType, instanceID string, detail map[string]any) Event {
	detail["instance-id"] = instanceID
	arn := fmt.Sprintf("arn:aws:ec2:%s:%s:instance/%s", Region, Account, instanceID)
	return Event{Source: "aws.ec2", DetailType: detailType, Resources: []string{arn}, Detail: detail}
}

// PutEvent puts an event on the default bus. By the time it returns, the matching rules have delivered it.
func (l *Lab) PutEvent(event Event) {
	l.t.Helper()
	detail, err := json.Marshal(event.Detail)
	l.check(err)
	out, err := eventbridge.NewFromConfig(l.aws()).PutEvents(context.Background(), &eventbridge.PutEventsInput{
		Entries: []types.PutEventsRequestEntry{{
			Source: &event.Source, DetailType: &event.DetailType, Resources: event.Resources, Detail: new(string(detail)),
		}},
	})
	l.check(err)
	if out.FailedEntryCount > 0 {
		l.t.Fatalf("lab: the bus refused %q: %s", event.DetailType, aws.ToString(out.Entries[0].ErrorMessage))
	}
}
