package change_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
)

// linesAfter returns the spec in the indented lines that follow a heading of a refusal.
func linesAfter(t *testing.T, refusal, heading string) string {
	t.Helper()
	_, rest, _ := strings.Cut(refusal, heading+", add:\n")
	var block string
	for line := range strings.Lines(rest) {
		if !strings.HasPrefix(line, "  ") {
			break
		}
		block += line
	}
	var config struct{ Spec json.RawMessage }
	if err := yaml.Unmarshal([]byte(block), &config); err != nil || config.Spec == nil {
		t.Fatalf("no lines follow %q (%v):\n%s", heading, err, refusal)
	}
	return string(config.Spec)
}

func TestWhatIsLeftOutIsRefusedAndBothSetsOfLinesWork(t *testing.T) {
	const key = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555"
	for name, test := range map[string]struct {
		spec   string
		extend bool
	}{
		"the queue":     {withDeadLetter, true},
		"a key":         {"{interruption: {enabled: true, queue: {kmsKeyARN: '" + key + "'}}}", true},
		"a queue":       {"{interruption: {enabled: true, queue: {existing: mine}}}", true},
		"statements":    {"{iam: {statements: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}}", true},
		"the policies":  {"{interruption: {enabled: true}, iam: {policyType: managed, path: /team/}}", true},
		"the deliverer": {"{delivery: external}", false},
		"the version":   {"{controller: {version: 1.15.1}}", false},
		"the role":      {"{iam: {role: 'arn:aws:iam::123456789012:role/karpenter.kube-system.sa." + statetest.Name + "'}}", false},
		"a boundary":    {"{iam: {permissionsBoundary: 'arn:aws:iam::123456789012:policy/limit'}}", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSerialWorld(t, "1.36.2", true, test.extend)
			cloudtest.Must(w.AWS.SQS.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("mine")}))
			w.update(test.spec)
			w.connect()
			refusal := w.refusesUpdate("left-out", "{}")
			w.update(linesAfter(t, refusal, "To keep things as they are"), "Nothing to publish")

			w.update(linesAfter(t, refusal, "To really make that change"), "Published", "!leaves out")
			w.update("{}", "!leaves out")
		})
	}
}

func TestApplyRefusesWhatIsLeftOutBeforeKopsRuns(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, true)
	w.update(on)
	if refusal := w.refusesApply("left-out", withPool); !strings.HasPrefix(refusal, "addon.yaml:3: ") {
		t.Errorf("it does not name the place: %s", refusal)
	}
}

func TestTheFlagCountsAsMentioningInterruption(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	w.update(withDeadLetter)
	turnOff := func(in *generator.Input) { in.Interruption = new(false) }
	if err := w.runWith(w.Renderer(statetest.Files(withPool), turnOff)); err != nil {
		t.Fatal(err)
	}
	w.expect("!leaves out")
}

func TestARollbackIsNotTakenForAnOmission(t *testing.T) {
	w := newWorld(t, "1.36.2", true)
	earlier := w.Render(withPool)
	w.update(on)
	if err := w.run(earlier); err != nil {
		t.Fatal(err)
	}
	w.expect("leaves out spec.interruption.enabled")
}
