package state

import (
	"cmp"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// ExpectedQueue names the queue that the state store says the controller reads, if any.
func (s *State) ExpectedQueue() string {
	if published := s.Published.Value; published != nil && published.InterruptionQueue != "" {
		return published.InterruptionQueue
	}
	if s.Spec.Value.KopsMakesQueue {
		return s.Cluster.KopsQueue()
	}
	return ""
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
	if published := s.Published.Value; published != nil && published.InterruptionQueue == queue {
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
