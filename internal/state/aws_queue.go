package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// depthSamples, a second apart, tell a queue that is being emptied from one that is not.
const depthSamples = 3

// readInterruptionPath follows the way of an interruption event outwards from the queue.
func (r *reader) readInterruptionPath(ctx context.Context) {
	name, err := r.QueueName()
	r.Queue = fromAWS(ctx, r, func(ctx context.Context) (*Queue, error) { return r.sampledQueue(ctx, name) }, err)
	if err := r.Queue.Err; r.Queue.Value == nil {
		r.QueueTags.Err, r.Key.Err, r.Role.Err, r.Rules.Err, r.DeadLetters.Err = err, err, err, err, err
		return
	}
	parallel.Do(
		func() {
			r.QueueTags = fromAWS(ctx, r, func(ctx context.Context) (map[string]string, error) { return r.aws.QueueTags(ctx, r.Queue.Value) })
		},
		func() {
			r.Key = fromAWS(ctx, r, func(ctx context.Context) (*Key, error) { return r.aws.Key(ctx, r.Queue.Value.KeyID) })
		},
		func() { r.Role = fromAWS(ctx, r, r.role, r.Controller.Err) },
		func() {
			r.Rules = fromAWS(ctx, r, r.rules)
			r.DeadLetters = fromAWS(ctx, r, r.deadLetters, r.Rules.Err)
		},
	)
}

// sampledQueue looks at a queue until it is seen empty. It returns nil if there is no such queue.
func (r *reader) sampledQueue(ctx context.Context, name string) (*Queue, error) {
	if name == "" {
		return nil, nil
	}
	queue, err := r.aws.Queue(ctx, name, "")
	for err == nil && queue != nil && len(queue.Depths) < depthSamples && queue.Depths[len(queue.Depths)-1] != (Depth{}) {
		if err = r.aws.Sleep(ctx, time.Second); err == nil {
			err = r.aws.SampleQueue(ctx, queue)
		}
	}
	return queue, err
}

// rules lists every rule, and reads the targets of those that feed the queue or are meant to.
func (r *reader) rules(ctx context.Context) ([]Rule, error) {
	feeding, err := r.aws.RulesFeeding(ctx, r.Queue.Value.ARN)
	if err != nil {
		return nil, err
	}
	relevant := append(feeding, r.ExpectedRules(r.Queue.Value.Name)...)
	rules, err := r.aws.Rules(ctx, "")
	for i, rule := range rules {
		if err == nil && slices.Contains(relevant, rule.Name) {
			rules[i].Targets, err = r.aws.Targets(ctx, rule.Name)
		}
	}
	return rules, err
}

func (r *reader) deadLetters(ctx context.Context) (map[string]*Queue, error) {
	queues := map[string]*Queue{r.Queue.Value.RedriveARN: nil}
	for _, rule := range r.Rules.Value {
		for _, target := range rule.Targets {
			if target.ARN == r.Queue.Value.ARN {
				queues[target.DeadLetterARN] = nil
			}
		}
	}
	delete(queues, "")
	for _, address := range slices.Sorted(maps.Keys(queues)) {
		parsed, err := arn.Parse(address)
		if err == nil {
			queues[address], err = r.aws.Queue(ctx, parsed.Resource, parsed.AccountID)
		}
		if err != nil {
			return nil, fmt.Errorf("dead-letter queue %s: %w", address, err)
		}
	}
	return queues, nil
}

// readQueue takes one look at the queue.
func (r *reader) readQueue(ctx context.Context) {
	name, err := r.QueueName()
	if r.Queue.Err = err; name != "" {
		r.Queue = fromAWS(ctx, r, func(ctx context.Context) (*Queue, error) { return r.aws.Queue(ctx, name, "") })
	}
}

// ExpectedQueue names the queue that the state store says the controller reads, if any.
func (s *State) ExpectedQueue() string {
	if s.Package().InterruptionQueue == "" && s.Spec.Value.KopsMakesQueue {
		return s.Cluster.KopsQueue()
	}
	return s.Package().InterruptionQueue
}

// QueueName names the queue whose chain is checked: the one that the controller is told, or else the expected one.
func (s *State) QueueName() (string, error) {
	setting := Part[string]{Err: s.Controller.Err}
	if controller := s.Controller.Value; controller != nil {
		setting = controller.Queue
	}
	if name := cmp.Or(LastSegment(setting.Value), s.ExpectedQueue()); name != "" {
		return name, nil
	}
	return "", setting.Err
}

// LastSegment returns the name at the end of an ARN, a URL or a provider ID.
func LastSegment(address string) string {
	address = strings.TrimRight(address, "/")
	return address[strings.LastIndexAny(address, ":/")+1:]
}

// ExpectedRules names the rules that we, or kops, make for a queue.
func (s *State) ExpectedRules(queue string) []string {
	var rules []string
	if published := s.Package(); published.InterruptionQueue == queue {
		for _, rule := range published.Resources.Rules {
			rules = append(rules, rule.Name)
		}
	}
	if s.Spec.Value.KopsMakesQueue && queue == s.Cluster.KopsQueue() {
		for _, suffix := range release.KopsRules() {
			rules = append(rules, s.Cluster.KopsRulePrefix()+suffix)
		}
	}
	return rules
}
