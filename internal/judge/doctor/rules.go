package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// rules goes by what reaches the queue and not by names, so it does not matter who made the rules, or how many.
func (c *checker) rules(queue *state.Queue) error {
	if c.Rules.Err != nil {
		return c.Rules.Err
	}
	var errs []error
	for _, e := range release.Events {
		switch delivered, err := c.matchesEvent(e, filter(c.Rules.Value, func(r state.Rule) bool { return delivers(r, queue) })...); {
		case delivered:
		case err != nil:
			errs = append(errs, err)
		default:
			c.explainLoss(e, queue)
		}
	}
	return errors.Join(errs...)
}

func feeds(rule state.Rule, queue *state.Queue) bool {
	return slices.ContainsFunc(rule.Targets, func(t state.Target) bool { return t.ARN == queue.ARN })
}

func delivers(rule state.Rule, queue *state.Queue) bool {
	return rule.Enabled && sendsWhole(rule, queue)
}

func sendsWhole(rule state.Rule, queue *state.Queue) bool {
	return slices.ContainsFunc(rule.Targets, func(t state.Target) bool { return t.ARN == queue.ARN && !t.Rewrites })
}

// matchesEvent reports whether the patterns of some rules, together, match all that Karpenter needs of an event.
func (c *checker) matchesEvent(e release.Event, rules ...state.Rule) (bool, error) {
	for _, group := range e.Samples {
		var matched bool
		var doubt error
		for _, detail := range group {
			for _, rule := range rules {
				ok, err := matchEventPattern(cmp.Or(rule.Pattern, `{"source":[]}`), sampleEvent(e, c.Account.Value, detail)) // a schedule has no pattern
				if matched = matched || ok; err != nil {
					doubt = fmt.Errorf("AWS: rule %s: %w", rule.Name, err)
				}
			}
		}
		if !matched {
			return false, doubt
		}
	}
	return true, nil
}

func (c *checker) surelyMatches(e release.Event, rule state.Rule) bool {
	ok, _ := c.matchesEvent(e, rule)
	return ok
}

// intendedRule names the rule that we or kops make for an event, if any.
func (c *checker) intendedRule(e release.Event, queue *state.Queue) (name string, ours bool) {
	for _, rule := range c.wanted().Rules {
		if slices.Contains(c.ExpectedRules(queue.Name), rule.Name) && c.surelyMatches(e, state.Rule{Pattern: string(rule.Pattern)}) {
			return rule.Name, true
		}
	}
	if e.KopsRule != "" && c.kopsQueue(queue.Name) {
		return c.Cluster.KopsRulePrefix() + e.KopsRule, false
	}
	return "", false
}

func (c *checker) explainLoss(e release.Event, queue *state.Queue) {
	meant, ours := c.intendedRule(e, queue)
	i := slices.IndexFunc(c.Rules.Value, func(rule state.Rule) bool { return rule.Name == meant })
	if i < 0 && meant == "" {
		i = slices.IndexFunc(c.Rules.Value, func(rule state.Rule) bool {
			return feeds(rule, queue) && (c.surelyMatches(e, rule) || strings.Contains(rule.Pattern, e.DetailType))
		})
	}
	var found []Finding
	switch {
	case i >= 0:
		found = c.ruleFaults(e, c.Rules.Value[i], queue)
	case meant != "" || c.needsEvent(e):
		found = []Finding{c.missingRule(e, meant, queue)}
	}
	for _, f := range found {
		loss := fmt.Sprintf("No %q reaches the queue, so %s.", e.DetailType, e.Loss)
		if j := slices.IndexFunc(c.found, func(other Finding) bool { return other.Code == f.Code && other.Object == f.Object && i >= 0 }); j >= 0 {
			c.found[j].Evidence = append(c.found[j].Evidence, loss) // one rule for several events
			continue
		}
		f.Evidence = append(f.Evidence, loss)
		if ours {
			f.Fixes = []Fix{c.update("Restore the rule.")}
		}
		c.add(f)
	}
}

func (c *checker) needsEvent(e release.Event) bool {
	usesReservations := slices.ContainsFunc(c.Classes.Value, func(class state.Class) bool { return class.UsesReservations })
	return e.NeededBy == release.EveryCluster || e.NeededBy == release.ClustersWithReservations && usesReservations
}

func (c *checker) ruleFaults(e release.Event, rule state.Rule, queue *state.Queue) []Finding {
	var found []Finding
	fault := func(code Code, summary, evidence string, fixes ...Fix) {
		found = append(found, Finding{
			Code: code, Object: Object{Kind: "Rule", Name: rule.Name}, Summary: "EventBridge rule " + rule.Name + " " + summary,
			Evidence: []string{evidence}, Fixes: fixes,
		})
	}
	if !rule.Enabled {
		fault(ruleDisabled, "is disabled", "Its state is DISABLED.", Fix{"Enable it:", c.aws("events", "enable-rule", "--name", rule.Name)})
	}
	if !c.surelyMatches(e, rule) {
		fix := Fix{"Give it a pattern that does:", c.aws("events", "put-rule", "--name", rule.Name, "--event-pattern", patternFor(e))}
		if slices.ContainsFunc(release.Events, func(other release.Event) bool { return c.surelyMatches(other, rule) }) {
			fix = Fix{Text: "Widen the pattern, which other events need too, or add a rule with " + patternFor(e) + "."}
		}
		fault(rulePattern, "does not match its event", "Its pattern is "+cmp.Or(compactJSON(json.RawMessage(rule.Pattern)), "empty")+".", fix)
	}
	if !sendsWhole(rule, queue) {
		id, evidence := "karpenter", "It has no target."
		var others []string
		for _, target := range rule.Targets {
			others = append(others, target.ARN)
			evidence = fmt.Sprintf("It sends them to %s, and not to %s.", listed(others), queue.ARN)
			if target.ARN == queue.ARN {
				id, evidence = target.ID, fmt.Sprintf("Its target %s rewrites each event, and Karpenter drops what it cannot parse.", target.ID)
				break
			}
		}
		fault(ruleTarget, "does not send its events to the queue", evidence, c.aim(rule.Name, id, queue))
	}
	return found
}

func (c *checker) aim(rule, id string, queue *state.Queue) Fix {
	return Fix{"Aim it at the queue:", c.aws("events", "put-targets", "--rule", rule, "--targets", "Id="+id+",Arn="+queue.ARN)}
}

func (c *checker) missingRule(e release.Event, meant string, queue *state.Queue) Finding {
	if meant != "" {
		return Finding{
			Code: ruleMissing, Object: Object{Kind: "Rule", Name: meant}, Summary: "EventBridge rule " + meant + " does not exist",
			Fixes: []Fix{c.kopsUpdate("Have kops make it again.")},
		}
	}
	f := Finding{Code: ruleMissing, Object: queueObject(queue.Name), Summary: fmt.Sprintf("Queue %s lacks an EventBridge rule for %s events", queue.Name, e.Name)}
	var elsewhere []string
	for _, rule := range c.Rules.Value {
		if c.surelyMatches(e, rule) {
			elsewhere = append(elsewhere, rule.Name)
		}
	}
	if len(elsewhere) > 0 {
		f.Evidence = []string{"These rules match the event, and do not have the queue as a target: " + listed(elsewhere) + "."}
	}
	if c.kopsQueue(queue.Name) {
		f.Fixes = []Fix{c.update("Add the rule that kops leaves out.", "--interruption")}
		return f
	}
	name := fmt.Sprintf("%.40s-%s", queue.Name, e.Name)
	for slices.ContainsFunc(c.Rules.Value, func(rule state.Rule) bool { return rule.Name == name }) {
		name += "2" // put-rule would overwrite it
	}
	f.Fixes = []Fix{{"Make a rule:", c.aws("events", "put-rule", "--name", name, "--event-pattern", patternFor(e))}, c.aim(name, "karpenter", queue)}
	return f
}
