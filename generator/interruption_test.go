package generator_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/modcache"
)

func (r rendered) queueSetting() string {
	return envOf(r.t, append(r.objects(), r.patches()...))["INTERRUPTION_QUEUE"]
}

func TestTheFlagAddsAllOrNothing(t *testing.T) {
	for _, s := range []setup{{}, {extend: true, kops: "1.34"}, {extend: true, kops: "1.35"}, {extend: true}} {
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
		s, want := setup{flags: func(in *generator.Input) { in.Interruption = inFlag }}, false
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
	parsers, err := filepath.Glob(filepath.Join(moduleDir(t, modcache.Provider), "pkg/controllers/interruption/messages/*/parser.go"))
	check(t, err)
	var source strings.Builder
	for _, file := range parsers {
		source.Write(readFile(t, file))
	}
	cloud := setup{flags: withInterruption}.render(t).cloud()
	equal(t, len(cloud.Rules), strings.Count(source.String(), "DetailType() string"))
	for _, rule := range cloud.Rules {
		// Between the quotes of a pattern are its keys and the values that it matches.
		for i, text := range strings.Split(string(rule.Pattern), `"`) {
			if isKey := strings.Contains(string(rule.Pattern), text+`":`); i%2 == 1 && !isKey {
				contains(t, source.String(), `"`+text+`"`)
			}
		}
		equal(t, strings.Count(string(cloud.Queues[0].Policy), ":rule/"+rule.Name+`"`), 2)
	}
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
