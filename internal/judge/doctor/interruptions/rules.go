package interruptions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Rules finds each event that does not reach the queue. It goes by patterns and targets, so it does not matter who made the rules, or how many.
func Rules(p *check.Pass, s *state.State, queue *state.Queue) error {
	if s.Rules.Err != nil {
		return s.Rules.Err
	}
	var errs []error
	for _, e := range release.Events {
		switch delivered, err := matchesEvent(s, e, lists.Filter(s.Rules.Value, func(r state.Rule) bool { return delivers(r, queue) })...); {
		case delivered:
		case err != nil:
			errs = append(errs, err)
		default:
			explainLoss(p, s, e, queue)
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
func matchesEvent(s *state.State, e release.Event, rules ...state.Rule) (bool, error) {
	for _, group := range e.Samples {
		var matched bool
		var doubt error
		for _, detail := range group {
			for _, rule := range rules {
				ok, err := matchEventPattern(cmp.Or(rule.Pattern, `{"source":[]}`), sampleEvent(e, s.Account.Value, detail)) // a schedule has no pattern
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

func surelyMatches(s *state.State, e release.Event, rule state.Rule) bool {
	ok, _ := matchesEvent(s, e, rule)
	return ok
}

// intendedRule names the rule that we or kops make for an event, if any.
func intendedRule(s *state.State, e release.Event, queue *state.Queue) (name string, ours bool) {
	for _, rule := range s.Package().Resources.Rules {
		if slices.Contains(s.ExpectedRules(queue.Name), rule.Name) && surelyMatches(s, e, state.Rule{Pattern: string(rule.Pattern)}) {
			return rule.Name, true
		}
	}
	if e.KopsRule != "" && kopsQueue(s, queue.Name) {
		return s.Cluster.KopsRulePrefix() + e.KopsRule, false
	}
	return "", false
}

func explainLoss(p *check.Pass, s *state.State, e release.Event, queue *state.Queue) {
	meant, ours := intendedRule(s, e, queue)
	i := slices.IndexFunc(s.Rules.Value, func(rule state.Rule) bool { return rule.Name == meant })
	if i < 0 && meant == "" {
		i = slices.IndexFunc(s.Rules.Value, func(rule state.Rule) bool {
			return feeds(rule, queue) && (surelyMatches(s, e, rule) || strings.Contains(rule.Pattern, e.DetailType))
		})
	}
	var found []check.Finding
	switch {
	case i >= 0:
		found = ruleFaults(p, s, e, s.Rules.Value[i], queue)
	case meant != "" || needsEvent(s, e):
		found = []check.Finding{missingRule(p, s, e, meant, queue)}
	}
	for _, f := range found {
		loss := fmt.Sprintf("No %q reaches the queue, so %s.", e.DetailType, e.Loss)
		if j := slices.IndexFunc(p.Findings, func(other check.Finding) bool { return other.Code == f.Code && other.Object == f.Object && i >= 0 }); j >= 0 {
			p.Findings[j].Evidence = append(p.Findings[j].Evidence, loss) // one rule for several events
			continue
		}
		f.Evidence = append(f.Evidence, loss)
		if ours {
			f.Fixes = []check.Fix{p.Apply("Restore the rule.")}
		}
		p.Report(f)
	}
}

func needsEvent(s *state.State, e release.Event) bool {
	usesReservations := slices.ContainsFunc(s.Classes.Value, func(class state.Class) bool {
		return len(kube.Items(class.Raw.Object, "spec", "capacityReservationSelectorTerms")) > 0
	})
	return e.NeededBy == release.EveryCluster || e.NeededBy == release.ClustersWithReservations && usesReservations
}

func ruleFaults(p *check.Pass, s *state.State, e release.Event, rule state.Rule, queue *state.Queue) []check.Finding {
	var found []check.Finding
	fault := func(code check.Code, summary, evidence string, fixes ...check.Fix) {
		found = append(found, check.Finding{
			Code: code, Object: check.Object{Kind: "Rule", Name: rule.Name}, Summary: "EventBridge rule " + rule.Name + " " + summary,
			Evidence: []string{evidence}, Fixes: fixes,
		})
	}
	if !rule.Enabled {
		fault("rule-disabled", "is disabled", "Its state is DISABLED.", p.AWS("Enable it:", "events", "enable-rule", "--name", rule.Name))
	}
	if !surelyMatches(s, e, rule) {
		fix := p.AWS("Give it a pattern that does:", "events", "put-rule", "--name", rule.Name, "--event-pattern", patternFor(e))
		if slices.ContainsFunc(release.Events, func(other release.Event) bool { return surelyMatches(s, other, rule) }) {
			fix = check.Fix{Text: "Widen the pattern, which other events need too, or add a rule with " + patternFor(e) + "."}
		}
		fault("rule-pattern", "does not match its event", "Its pattern is "+cmp.Or(jsondoc.Line(json.RawMessage(rule.Pattern)), "empty")+".", fix)
	}
	if !sendsWhole(rule, queue) {
		id, evidence := "karpenter", "It has no target."
		var others []string
		for _, target := range rule.Targets {
			others = append(others, target.ARN)
			evidence = fmt.Sprintf("It sends them to %s, and not to %s.", display.Series(others), queue.ARN)
			if target.ARN == queue.ARN {
				id, evidence = target.ID, fmt.Sprintf("Its target %s rewrites each event, and Karpenter drops what it cannot parse.", target.ID)
				break
			}
		}
		fault("rule-target", "does not send its events to the queue", evidence, aim(p, rule.Name, id, queue))
	}
	return found
}

func aim(p *check.Pass, rule, id string, queue *state.Queue) check.Fix {
	return p.AWS("Aim it at the queue:", "events", "put-targets", "--rule", rule, "--targets", "Id="+id+",Arn="+queue.ARN)
}

func missingRule(p *check.Pass, s *state.State, e release.Event, meant string, queue *state.Queue) check.Finding {
	if meant != "" {
		return check.Finding{
			Code: "rule-missing", Object: check.Object{Kind: "Rule", Name: meant}, Summary: "EventBridge rule " + meant + " does not exist",
			Fixes: []check.Fix{p.Apply("Have kops make it again.")},
		}
	}
	f := check.Finding{Code: "rule-missing", Object: queueObject(queue.Name), Summary: fmt.Sprintf("Queue %s lacks an EventBridge rule for %s events", queue.Name, e.Name)}
	matching := lists.Filter(s.Rules.Value, func(rule state.Rule) bool { return surelyMatches(s, e, rule) })
	elsewhere := lists.Map(matching, func(rule state.Rule) string { return rule.Name })
	if len(elsewhere) > 0 {
		f.Evidence = []string{"These rules match the event, and do not have the queue as a target: " + display.Series(elsewhere) + "."}
	}
	if kopsQueue(s, queue.Name) {
		f.Fixes = []check.Fix{p.Apply("Add the rule that kops leaves out.", "--interruption")}
		return f
	}
	name := fmt.Sprintf("%.40s-%s", queue.Name, e.Name)
	for slices.ContainsFunc(s.Rules.Value, func(rule state.Rule) bool { return rule.Name == name }) {
		name += "2" // put-rule would overwrite it
	}
	f.Fixes = []check.Fix{p.AWS("Make a rule:", "events", "put-rule", "--name", name, "--event-pattern", patternFor(e)), aim(p, name, "karpenter", queue)}
	return f
}
