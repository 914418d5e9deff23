package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// withQueue wraps a check of the queue's surroundings, which means nothing without the queue.
func withQueue(check func(*checker, *state.Queue) error) func(*checker) error {
	return func(c *checker) error {
		if c.Queue.Value == nil {
			return orNotApplicable(c.Queue.Err)
		}
		return check(c, c.Queue.Value)
	}
}

func queueObject(name string) Object { return Object{Kind: "Queue", Name: name} }

// wanted returns the AWS resources of the published package, if any.
func (c *checker) wanted() contents.Resources {
	if published := c.Published.Value; published != nil {
		return published.Resources
	}
	return contents.Resources{}
}

func (c *checker) ourQueue(name string) bool {
	return slices.ContainsFunc(c.wanted().Queues, func(queue contents.Queue) bool { return queue.Name == name })
}

func (c *checker) kopsQueue(name string) bool {
	return c.Spec.Value.KopsMakesQueue && name == c.Cluster.KopsQueue()
}

func (c *checker) queueExists() error {
	name, err := c.QueueName()
	if name == "" {
		return orNotApplicable(err)
	}
	if c.Queue.Err != nil || c.Queue.Value != nil {
		return c.Queue.Err
	}
	fix := Fix{Text: "Create the queue, or correct the name that Karpenter is given."}
	if c.ourQueue(name) {
		fix = c.update("Make it again.")
	} else if c.kopsQueue(name) {
		fix = c.kopsUpdate("Have kops make it again.")
	}
	c.add(Finding{
		Code: queueMissing, Object: queueObject(name), Summary: fmt.Sprintf("The interruption queue %s does not exist", name),
		Evidence: []string{fmt.Sprintf("SQS has no such queue in account %s, region %s.", c.Account.Value.ID, c.Account.Value.Region)},
		Fixes:    []Fix{fix},
	})
	return nil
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

func (c *checker) backlog(queue *state.Queue) error {
	if piling(queue.Depths) {
		last := queue.Depths[len(queue.Depths)-1]
		c.add(Finding{
			Code: queueBacklog, Object: queueObject(queue.Name), Summary: fmt.Sprintf("Messages are piling up in queue %s", queue.Name),
			Evidence: []string{
				fmt.Sprintf("It has %s waiting and %d taken but not deleted, and in %d looks a second apart they did not get fewer.",
					display.Count(last.Waiting, "message"), last.InFlight, len(queue.Depths)),
				"A working Karpenter takes each message at once.", c.controllerTrouble(),
			},
			Fixes: []Fix{c.readLog()},
		})
	}
	for _, arn := range slices.Sorted(maps.Keys(c.DeadLetters.Value)) {
		name, dead := state.LastSegment(arn), c.DeadLetters.Value[arn]
		f := Finding{Code: deadLetters, Object: queueObject(name)}
		switch {
		case dead == nil:
			f.Summary = fmt.Sprintf("The dead-letter queue %s does not exist", name)
			f.Evidence = []string{"An event that cannot be delivered is meant to go there, and is now lost without a trace."}
			f.Fixes = []Fix{{Text: "Create the queue, or stop naming it."}}
			if c.ourQueue(name) {
				f.Fixes = []Fix{c.update("Make it again.")}
			}
		case dead.Depths[0] != state.Depth{}:
			f.Summary = fmt.Sprintf("The dead-letter queue %s holds %s", name, display.Count(dead.Depths[0].Waiting+dead.Depths[0].InFlight, "event"))
			f.Evidence = []string{"Karpenter never handled them."}
			f.Fixes = []Fix{
				{"See why:", c.aws("sqs", "receive-message", "--queue-url", dead.URL, "--message-attribute-names", "All")},
				{"Once the cause is mended, empty it:", c.aws("sqs", "purge-queue", "--queue-url", dead.URL)},
			}
		default:
			continue
		}
		c.add(f)
	}
	return c.DeadLetters.Err
}
