package update_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/cloud/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/state/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/update"
)

const (
	off        = "{interruption: {enabled: false}}"
	on         = "{interruption: {enabled: true}}"
	stored     = ""
	withPool   = "{nodePools: {workers: {nodePool: {disruption: {consolidateAfter: 7m}}}}}"
	channel    = "addons/kops-karpenter/channel.yaml"
	additional = "clusteraddons/default"
)

// A world is a cluster that no kubeconfig leads to, and a clock that only tests move.
type world struct {
	*statetest.Store
	t       *testing.T
	now     time.Time
	options update.Options
	output  strings.Builder
}

func newWorld(t *testing.T, kopsVersion string, byChannel bool) *world {
	t.Parallel()
	w := &world{Store: statetest.New(t), t: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.options = update.Options{
		Yes: true, Target: update.Direct, Results: &w.output, Progress: &w.output,
		Now:     func() time.Time { return w.now },
		Connect: func(string) (*state.Client, error) { return nil, state.ErrNoContext },
	}
	w.Extend, w.Channel = true, byChannel
	w.UpdateCluster(kopsVersion)
	return w
}

func (w *world) run(p *addons.Package) error {
	w.output.Reset()
	_, err := update.Run(w.t.Context(), w.Open(), p, w.options)
	return err
}

// update renders with a config's spec, and expects success and each of the texts.
func (w *world) update(spec string, texts ...string) {
	w.t.Helper()
	if err := w.run(w.Render(spec)); err != nil {
		w.t.Fatalf("%v\n%s", err, &w.output)
	}
	w.expect(texts...)
}

func (w *world) expect(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		unwanted, negated := strings.CutPrefix(text, "!")
		if strings.Contains(w.output.String(), unwanted) == negated {
			w.t.Fatalf("want %q in:\n%s", text, &w.output)
		}
	}
}

// refuses expects an error with a text, and no write to the state store or AWS.
func (w *world) refuses(p *addons.Package, text string) {
	w.t.Helper()
	writes := w.countWrites(func() {
		if err := w.run(p); err == nil || !strings.Contains(err.Error(), text) {
			w.t.Fatalf("got %v, want %q", err, text)
		}
	})
	if writes > 0 {
		w.t.Fatalf("it made %d writes before it refused", writes)
	}
}

func (w *world) countWrites(do func()) int {
	aws := w.AWS
	defer func() { w.AWS = aws }()
	writes := -w.Faults.Writes
	w.AWS = cloudtest.Intercept(aws, func(operation string, send func() (any, error)) (any, error) {
		if cloudtest.IsWrite(operation) {
			writes++
		}
		return send()
	})
	do()
	return writes + w.Faults.Writes
}

func (w *world) hasQueue() bool {
	_, err := w.AWS.SQS.GetQueueUrl(w.t.Context(), &sqs.GetQueueUrlInput{QueueName: new(names.Cluster(statetest.Name).Queue())})
	return err == nil
}

func (w *world) expectQueue(want bool) {
	w.t.Helper()
	if w.hasQueue() != want {
		w.t.Fatalf("our queue exists: %t, want %t\n%s", !want, want, &w.output)
	}
}

func forKops(version string) func(*generator.Input) {
	return func(in *generator.Input) { in.KopsVersion = version }
}
