package generator_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages/capacityreservationinterruption"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages/rebalancerecommendation"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages/scheduledchange"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages/spotinterruption"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages/statechange"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
)

func (r rendered) queueSetting() string {
	return envOf(r.t, append(r.objects(), r.patches()...))["INTERRUPTION_QUEUE"]
}

func TestTheFlagAddsAllOrNothing(t *testing.T) {
	for _, s := range []setup{{edits: donor}, {extend: true, kops: "1.34"}, {extend: true, kops: "1.35"}, {extend: true}} {
		off := s.render(t)
		s.flags = withInterruption
		on := s.render(t)

		equal(t, []int{len(on.cloud().Queues), len(on.cloud().Rules), len(on.cloud().Targets)}, []int{1, 5, 5})
		equal(t, on.queueSetting(), on.cloud().Queues[0].Name)
		contains(t, fmt.Sprint(actions(t, on)), "sqs:DeleteMessage sqs:GetQueueUrl sqs:ReceiveMessage")
		equal(t, strings.Contains(on.warnings(), "interruption"), false)

		equal(t, []int{len(off.cloud().Queues), len(off.cloud().Rules), len(off.cloud().Targets)}, []int{0, 0, 0})
		equal(t, off.queueSetting(), "")
		equal(t, strings.Contains(fmt.Sprint(actions(t, off)), "sqs"), false)
		contains(t, off.warnings(), "nothing handles interruptions")

		// The flag replaces no node.
		equal(t, string(on.Package.Files["manifests/pools.yaml"]), string(off.Package.Files["manifests/pools.yaml"]))
		equal(t, len(on.patches()), len(off.patches()))
	}
}

func TestKops137GetsOnlyTheRuleThatItLacks(t *testing.T) {
	r := setup{extend: true, kops: "1.37", flags: withInterruption}.render(t)
	cloud := r.cloud()
	equal(t, []int{len(cloud.Queues), len(cloud.Rules), len(cloud.Policies)}, []int{0, 1, 0})
	contains(t, string(cloud.Rules[0].Pattern), "Capacity Reservation")
	equal(t, cloud.Targets[0].QueueARN, "arn:aws:sqs:us-east-1:123456789012:test-example-com-nth")
	equal(t, r.queueSetting(), "")
	equal(t, setup{extend: true, kops: "1.37"}.render(t).warnings(), "")
}

func TestTheStrongestSpellingWins(t *testing.T) {
	values := []*bool{nil, new(false), new(true)}
	for i := range 27 {
		inCluster, inConfig, inFlag := values[i%3], values[i/3%3], values[i/9]
		s, want := setup{flags: func(in *generator.Input) { in.Interruption = inFlag }}, true
		if inCluster != nil {
			s.cluster, want = fmt.Sprintf("karpenter: {interruption: %t}", *inCluster), *inCluster
		}
		if inConfig != nil {
			s.config, want = fmt.Sprintf("interruption: {enabled: %t}", *inConfig), *inConfig
		}
		if inFlag != nil {
			want = *inFlag
		}
		r := s.render(t)
		equal(t, r.queueSetting() != "", want)
		equal(t, strings.Contains(r.warnings(), "is stronger"), inFlag == nil && inCluster != nil && *inCluster != want)
	}
}

func TestRulesCoverTheEventsThatKarpenterParses(t *testing.T) {
	// Karpenter's own list of these is in a package that would bring the whole controller with it.
	parsers := map[string]messages.Parser{}
	for _, parser := range []messages.Parser{
		capacityreservationinterruption.Parser{}, rebalancerecommendation.Parser{}, scheduledchange.Parser{}, spotinterruption.Parser{}, statechange.Parser{},
	} {
		parsers[parser.Source()+": "+parser.DetailType()] = parser
	}
	files, err := filepath.Glob(filepath.Join(moduleDir(t, modcache.Provider), "pkg/controllers/interruption/messages/*/parser.go"))
	check(t, err)
	equal(t, len(parsers), len(files))

	cloud := setup{flags: withInterruption}.render(t).cloud()
	for _, rule := range cloud.Rules {
		var pattern struct {
			Source     []string
			DetailType []string `json:"detail-type"`
			Detail     map[string][]string
		}
		check(t, json.Unmarshal(rule.Pattern, &pattern))
		event := strings.Join(pattern.Source, ", ") + ": " + strings.Join(pattern.DetailType, ", ")
		parser := parsers[event]
		if parser == nil {
			t.Fatalf("Karpenter does not parse %s, or two rules match it", event)
		}
		delete(parsers, event)

		// Karpenter must act on each value that the rule lets through.
		detail := map[string]string{}
		for key, values := range pattern.Detail {
			detail[key] = values[0]
		}
		for key, values := range pattern.Detail {
			for _, detail[key] = range values {
				data, err := json.Marshal(map[string]any{"detail": detail})
				check(t, err)
				if message, err := parser.Parse(string(data)); message == nil || err != nil {
					t.Errorf("Karpenter ignores %s with %s: %v", event, data, err)
				}
			}
		}
		equal(t, strings.Count(string(cloud.Queues[0].Policy), ":rule/"+rule.Name+`"`), 2)
	}
	equal(t, len(parsers), 0)
}

func TestAnExistingQueueInEachSpelling(t *testing.T) {
	for _, spelling := range []string{
		"mine", "arn:aws:sqs:us-east-1:123456789012:mine",
		"https://sqs.us-east-1.amazonaws.com/123456789012/mine", "https://queue.amazonaws.com/123456789012/mine/",
	} {
		r := setup{config: "interruption: {enabled: true, queue: {existing: '" + spelling + "'}}"}.render(t)
		equal(t, r.queueSetting(), "mine")
		equal(t, len(r.cloud().Queues), 0)
		for _, text := range []string{r.cloud().Targets[0].QueueARN, string(r.Package.Files["iam/inline-interruption.json"]), string(r.Package.Files["iam/queue-statement.json"])} {
			contains(t, text, "arn:aws:sqs:us-east-1:123456789012:mine")
		}
	}
}

func TestAHandlerOnEachNodeHearsInterruptions(t *testing.T) {
	r := setup{cluster: "nodeTerminationHandler: {enableSQSTerminationDraining: false}"}.render(t)
	equal(t, strings.Contains(r.warnings(), "interruptions"), false)
}
