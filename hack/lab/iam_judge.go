package lab

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Judge reports, for each check, whether IAM would allow it. The verdicts are those of iam-simulate,
// which shares no code with ours. A check that it cannot judge ends the test.
func (l *Lab) Judge(checks []Check) (allowed []bool) {
	l.t.Helper()
	// Most checks come again and again, and each verdict takes milliseconds.
	var distinct []string
	var examples []Check
	position, positions := map[string]int{}, make([]int, len(checks))
	for i, check := range checks {
		data, err := json.Marshal(check.simulation())
		l.check(err)
		text := string(data)
		if _, seen := position[text]; !seen {
			position[text] = len(distinct)
			distinct, examples = append(distinct, text), append(examples, check)
		}
		positions[i] = position[text]
	}

	cmd := l.Tool("iam-simulate")
	cmd.Stdin = "[" + strings.Join(distinct, ",") + "]"
	var verdicts []string
	l.check(json.Unmarshal([]byte(cmd.MustRun().Stdout), &verdicts))
	for i, verdict := range verdicts {
		if !slices.Contains([]string{"Allowed", "ExplicitlyDenied", "ImplicitlyDenied"}, verdict) {
			l.t.Fatalf("lab: cannot judge %s: %s", examples[i], verdict)
		}
	}
	for _, at := range positions {
		allowed = append(allowed, verdicts[at] == "Allowed")
	}
	return allowed
}

// Denied returns the checks that IAM would not allow, in words, sorted and each once.
func (l *Lab) Denied(checks []Check) []string {
	l.t.Helper()
	var denied []string
	for i, allowed := range l.Judge(checks) {
		if !allowed {
			denied = append(denied, checks[i].String())
		}
	}
	slices.Sort(denied)
	return slices.Compact(denied)
}

func (c Check) simulation() map[string]any {
	policies := []any{}
	for _, name := range slices.Sorted(maps.Keys(c.Policies)) {
		policies = append(policies, map[string]any{"name": name, "policy": c.Policies[name]})
	}
	simulation := map[string]any{
		"identityPolicies": policies,
		"request": map[string]any{
			// No policy in the lab names its caller.
			"principal": iamARN("role/caller"), "action": c.Action, "contextVariables": c.Context,
			"resource": map[string]string{"resource": c.Resource, "accountId": Account},
		},
	}
	if c.ResourcePolicy != nil {
		simulation["resourcePolicy"] = c.ResourcePolicy
	}
	return simulation
}
