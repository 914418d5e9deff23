package pods

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/disruption"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// This file has all that depends on the wording of Karpenter's events. What it does not recognise is quoted.

// stillTrueFor is how long an event on a launch or a pool counts. Karpenter tries again after three minutes, and then repeats it.
const stillTrueFor = 10 * time.Minute

// An eventIndex has Karpenter's latest word on each thing.
type eventIndex struct {
	// verdicts say of each pod that it was refused, or where it is expected.
	verdicts map[types.UID]state.Event
	// lostLaunch has the pods for which a launch has lately found no capacity. Karpenter says so from 1.15.
	lostLaunch map[types.UID]bool
	// shortages has the latest launch that found no capacity, by the stem of its claim's name.
	shortages map[string]shortage
	// noTypes has the pools that have no instance type at all.
	noTypes map[string]state.Event
}

// A shortage is the latest of a pool's launches that EC2 refused, and the time of the one before it.
type shortage struct {
	state.Event
	previous time.Time
}

func indexEvents(all []state.Event, now time.Time) *eventIndex {
	x := &eventIndex{map[types.UID]state.Event{}, map[types.UID]bool{}, map[string]shortage{}, map[string]state.Event{}}
	for _, event := range all {
		switch object := event.Object; {
		case event.Reason == events.FailedScheduling || event.Reason == events.Nominated:
			// Times are in seconds. Of two in the same one, the nomination is taken for the later.
			if last := x.verdicts[object.UID]; event.Time.After(last.Time) || event.Time.Equal(last.Time) && event.Reason == events.Nominated {
				x.verdicts[object.UID] = event
			}
		case now.Sub(event.Time) > stillTrueFor:
		case object.Kind == kube.NodePool:
			x.noTypes[object.Name] = event
		case object.Kind == kube.NodeClaim:
			stem := object.Name[:max(len(object.Name)-randomLength, 0)]
			if last := x.shortages[stem]; event.Time.Before(last.Time) {
				x.shortages[stem] = shortage{last.Event, disruption.Latest(last.previous, event.Time)}
			} else {
				x.shortages[stem] = shortage{event, last.Time}
			}
		default:
			x.lostLaunch[object.UID] = true
		}
	}
	return x
}

// The API server names a claim with its pool's name and a dash, cut to stemLength, and then random characters.
const stemLength, randomLength = 58, 5

func (x *eventIndex) shortageIn(pool string) (shortage, bool) {
	s, found := x.shortages[(pool + "-")[:min(len(pool)+1, stemLength)]]
	return s, found
}

// nominatedName returns the NodeClaim, or else the Node, in "Pod should schedule on: nodeclaim/a, node/b".
func nominatedName(message string) string {
	_, names, _ := strings.Cut(message, "/")
	name, _, _ := strings.Cut(names, ",")
	return name
}

// reasonsByPool takes from a refusal the reasons that name their pool, which are those about limits and instance types.
func reasonsByPool(refusal string) map[string]string {
	reasons := map[string]string{}
	for reason := range strings.SplitSeq(strings.TrimPrefix(refusal, "Failed to schedule pod, "), "; ") {
		if words, rest, found := strings.Cut(reason, ", requirements="); found {
			_, rest, _ = strings.Cut(rest, karpv1.NodePoolLabelKey+" In [")
			pool, _, _ := strings.Cut(rest, "]")
			reasons[pool] = words
		} else if words, pool, found := strings.Cut(reason, " (NodePool="); found {
			reasons[strings.TrimSuffix(pool, ")")] = words
		}
	}
	return reasons
}

func saysLimit(reason string) bool { return strings.Contains(reason, "limits") }

func saysTooLarge(reason string) bool {
	return reason == "no instance type has enough resources" || strings.HasSuffix(reason, "had the required resources")
}

// topologyReason returns the part of a refusal that is about pod affinity or spread, or "".
func topologyReason(refusal string) string {
	for reason := range strings.SplitSeq(refusal, "; ") {
		if i := strings.Index(reason, "unsatisfiable topology constraint"); i >= 0 {
			return reason[i:]
		}
	}
	return ""
}

// saysQuota knows EC2's error codes, and the reasons that Karpenter makes of them.
func saysQuota(message string) bool {
	codes := []string{"vcpulimitexceeded", "instancelimitexceeded", "maxspotinstancecountexceeded", "maxfleetcountexceeded", "quotaexceeded"}
	return slices.ContainsFunc(codes, func(code string) bool { return strings.Contains(strings.ToLower(message), code) })
}

// ec2Words returns what EC2 said of a launch.
func ec2Words(message string) string {
	if _, words, found := strings.Cut(message, "fleet error(s), "); found {
		message = words
	}
	return abridged(message)
}

// abridged cuts short a message that lists every pool or instance type.
func abridged(message string) string {
	const most = 400
	if message = strings.TrimRight(message, "."); len(message) > most {
		return strings.ToValidUTF8(message[:most], "") + " [...]"
	}
	return message
}
