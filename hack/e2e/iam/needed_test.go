//go:build e2e

package iam_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A part is one action or one resource of a statement.
type part struct{ policy, sid, field, value string }

func (p part) String() string { return p.sid + " " + p.value }

type document struct {
	Version   string
	Statement []map[string]any
}

func parse(policy json.RawMessage) (d document) {
	cloudtest.Must(0, json.Unmarshal(policy, &d))
	return d
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

// expectNeeded takes each part out of our policies in turn. Some check must then be denied, unless the part has a reason to stay.
// The checks must all be allowed as they are. The policies are those of the first.
func (s *scene) expectNeeded(checks []lab.Check, reasons map[string]string) {
	policies := checks[0].Policies
	var trials []lab.Check
	var tried []part
	needed := map[part]bool{}
	for name, policy := range policies {
		if !strings.HasPrefix(name, "kops-karpenter-") {
			continue
		}
		for _, statement := range parse(policy).Statement {
			for _, field := range []string{"Action", "Resource"} {
				for _, value := range asList(statement[field]) {
					p := part{name, statement["Sid"].(string), field, value.(string)}
					needed[p] = false
					reduced := without(policies, p)
					for _, check := range checks {
						if p.concerns(statement, check) {
							check.Policies = reduced
							trials, tried = append(trials, check), append(tried, p)
						}
					}
				}
			}
		}
	}
	for i, allowed := range s.Judge(trials) {
		needed[tried[i]] = needed[tried[i]] || !allowed
	}

	if len(needed) == 0 {
		s.t.Error("the role has no policy of ours")
	}
	unused := maps.Clone(reasons)
	for p, isNeeded := range needed {
		if !isNeeded && reasons[p.String()] == "" {
			s.t.Errorf("no call needs %s; remove it from templates/iam, or give the reason", p)
		}
		if !isNeeded {
			delete(unused, p.String())
		}
	}
	for name := range unused {
		s.t.Errorf("%s has a reason, but a call needs it or it has gone; remove the reason", name)
	}
	s.t.Logf("tried %d actions and resources, of which %d have a reason and no call", len(needed), len(reasons))
}

// concerns spares the evaluator the checks that a part has no bearing on.
func (p part) concerns(statement map[string]any, check lab.Check) bool {
	if p.field == "Action" {
		return p.value == check.Action
	}
	// The account may be a wildcard, so only what follows it is compared.
	resource, _, _ := strings.Cut(p.value[strings.LastIndex(p.value, ":")+1:], "*")
	return slices.Contains(asList(statement["Action"]), any(check.Action)) && strings.Contains(check.Resource, resource)
}

func without(policies lab.Policies, p part) lab.Policies {
	d := parse(policies[p.policy])
	i := slices.IndexFunc(d.Statement, func(statement map[string]any) bool { return statement["Sid"] == p.sid })
	rest := slices.DeleteFunc(asList(d.Statement[i][p.field]), func(value any) bool { return value == p.value })
	if d.Statement[i][p.field] = rest; len(rest) == 0 {
		d.Statement = slices.Delete(d.Statement, i, i+1)
	}
	reduced := maps.Clone(policies)
	if reduced[p.policy] = cloudtest.Must(json.Marshal(d)); len(d.Statement) == 0 {
		delete(reduced, p.policy)
	}
	return reduced
}
