package interruptions

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func queueObject(name string) check.Object { return check.Object{Kind: "Queue", Name: name} }

func ourQueue(s *state.State, name string) bool {
	return slices.ContainsFunc(s.Package().Resources.Queues, func(queue contents.Queue) bool { return queue.Name == name })
}

func kopsQueue(s *state.State, name string) bool {
	return s.Spec.Value.KopsMakesQueue && name == s.Cluster.KopsQueue()
}

// QueueExists finds a queue that is named and does not exist.
func QueueExists(p *check.Pass, s *state.State) error {
	name, err := s.QueueName()
	if name == "" {
		return check.OrNotApplicable(err)
	}
	if s.Queue.Err != nil || s.Queue.Value != nil {
		return s.Queue.Err
	}
	p.Report(check.Finding{
		Code: "queue-missing", Object: queueObject(name), Summary: fmt.Sprintf("The interruption queue %s does not exist", name),
		Evidence: []string{fmt.Sprintf("SQS has no such queue in account %s, region %s.", s.Account.Value.ID, s.Account.Value.Region)},
		Fixes:    makeAgain(p, ourQueue(s, name), kopsQueue(s, name), "Create the queue, or correct the name that Karpenter is given."),
	})
	return nil
}

// makeAgain is the fix for a missing resource, which depends on whether we make it, kops does, or the user.
func makeAgain(p *check.Pass, byUs, byKops bool, byUser string) []check.Fix {
	switch {
	case byUs:
		return []check.Fix{p.Apply("Make it again.")}
	case byKops:
		return []check.Fix{p.Apply("Have kops make it again.")}
	}
	return []check.Fix{{Text: byUser}}
}

// manyInFlight is more than Karpenter, which takes ten messages at a time and deletes them at once, ever holds.
const manyInFlight = 11

// piling reports whether the queue's messages never grew fewer.
func piling(depths []state.Depth) bool {
	fewest := 1
	for _, depth := range depths {
		total := depth.Waiting + depth.InFlight
		if total < fewest || depth.Waiting == 0 && depth.InFlight < manyInFlight {
			return false
		}
		fewest = total
	}
	return len(depths) > 1
}

// Backlog finds messages that pile up in the queue or in its dead-letter queues.
func Backlog(p *check.Pass, s *state.State, queue *state.Queue) error {
	if piling(queue.Depths) {
		last := queue.Depths[len(queue.Depths)-1]
		p.Report(check.Finding{
			Code: "queue-backlog", Object: queueObject(queue.Name), Summary: fmt.Sprintf("Messages are piling up in queue %s", queue.Name),
			Evidence: []string{
				fmt.Sprintf("It has %s waiting and %d taken but not deleted, and in %d looks a second apart they did not get fewer.",
					display.Count(last.Waiting, "message"), last.InFlight, len(queue.Depths)),
				"A working Karpenter takes each message at once.", p.ControllerTrouble(),
			},
			Fixes: []check.Fix{p.ReadLog()},
		})
	}
	for _, arn := range slices.Sorted(maps.Keys(s.DeadLetters.Value)) {
		name, dead := state.LastSegment(arn), s.DeadLetters.Value[arn]
		f := check.Finding{Code: "dead-letters", Object: queueObject(name)}
		switch {
		case dead == nil:
			f.Summary = fmt.Sprintf("The dead-letter queue %s does not exist", name)
			f.Evidence = []string{"An event that cannot be delivered is meant to go there, and is now lost without a trace."}
			f.Fixes = makeAgain(p, ourQueue(s, name), false, "Create the queue, or stop naming it.")
		case dead.Depths[0] != state.Depth{}:
			f.Summary = fmt.Sprintf("The dead-letter queue %s holds %s", name, display.Count(dead.Depths[0].Waiting+dead.Depths[0].InFlight, "event"))
			f.Evidence = []string{"Karpenter never handled them."}
			f.Fixes = []check.Fix{
				p.AWS("See why:", "sqs", "receive-message", "--queue-url", dead.URL, "--message-attribute-names", "All"),
				p.AWS("Once the cause is mended, empty it:", "sqs", "purge-queue", "--queue-url", dead.URL),
			}
		default:
			continue
		}
		p.Report(f)
	}
	return s.DeadLetters.Err
}

// WithQueue wraps a check of the queue's surroundings, which means nothing without the queue.
func WithQueue(run func(*check.Pass, *state.State, *state.Queue) error) check.Func {
	return func(p *check.Pass, s *state.State) error {
		if s.Queue.Value == nil {
			return check.OrNotApplicable(s.Queue.Err)
		}
		return run(p, s, s.Queue.Value)
	}
}
