package change_test

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

const (
	off        = "{interruption: {enabled: false}}"
	on         = "{interruption: {enabled: true}}"
	stored     = ""
	withPool   = "{nodePools: {workers: {nodePool: {disruption: {consolidateAfter: 7m}}}}}"
	channel    = "addons/kops-karpenter/channel.yaml"
	additional = "clusteraddons/default"
)

const cluster = names.Cluster(statetest.Name)

var (
	noKubeconfig = kubeapi.Access{Kubeconfig: os.DevNull}
	ourQueue     = release.Need{Kind: release.NeedQueue, Name: cluster.Queue()}
)

// A world is a cluster that no kubeconfig leads to until connect is called, and a clock that only tests move.
type world struct {
	*statetest.Store
	t       *testing.T
	api     *statetest.API
	options change.Run
	output  transcript
	// unrehearsed has the rehearsal of kops fail, and shown is the plan that the last apply has shown.
	unrehearsed bool
	shown       *plan.Plan
}

// A transcript may be written by several goroutines.
type transcript struct {
	sync.Mutex
	strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.Builder.Write(data)
}

func newWorld(t *testing.T, kopsVersion string, byChannel bool) *world {
	t.Parallel()
	return newSerialWorld(t, kopsVersion, byChannel, true)
}

func newSerialWorld(t *testing.T, kopsVersion string, byChannel, extend bool) *world {
	w := &world{Store: statetest.New(t), t: t}
	w.api = w.NewAPI()
	w.options = change.Run{Yes: true, Kube: noKubeconfig, Results: &w.output, Progress: &w.output}
	w.options.Target, w.options.Now = plan.Direct, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	w.Extend, w.Channel = extend, byChannel
	w.UpdateCluster(kopsVersion)
	return w
}

func newStandaloneWorld(t *testing.T, byChannel bool) *world {
	t.Parallel()
	return newSerialWorld(t, "1.36.2", byChannel, false)
}

func (w *world) connect() { w.options.Kube = w.api.Access() }

// runs has the control plane apply what is delivered, and gives the commands a way to the cluster.
func (w *world) runs() {
	w.t.Helper()
	w.api.Deliver()
	w.connect()
}

func (w *world) wait(d time.Duration) { w.options.Now = w.options.Now.Add(d) }

func (w *world) run(p *addons.Package) error { return w.runWith(change.Rendered(p)) }

func (w *world) runWith(render change.Renderer) error {
	w.output.Reset()
	_, err := w.options.Update(w.t.Context(), w.Open(), render)
	return err
}

func (w *world) tryUpdate(spec string) error { return w.runWith(w.Renderer(statetest.Files(spec))) }

// update renders with a config's spec, and expects success and each of the texts.
func (w *world) update(spec string, texts ...string) {
	w.t.Helper()
	if err := w.tryUpdate(spec); err != nil {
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

// refuses expects an update to a package to fail with a text, and without a write.
func (w *world) refuses(p *addons.Package, text string) {
	w.t.Helper()
	w.expectRefusal(func() error { return w.run(p) }, text)
}

// expectRefusal expects an error with a text, and no write to the state store, AWS or the cluster.
func (w *world) expectRefusal(command func() error, text string) {
	w.t.Helper()
	writes := w.countWrites(func() {
		if err := command(); err == nil || !strings.Contains(err.Error(), text) {
			w.t.Fatalf("got %v, want %q\n%s", err, text, &w.output)
		}
	})
	if writes > 0 {
		w.t.Fatalf("it made %d writes before it refused", writes)
	}
}

func (w *world) countWrites(do func()) int {
	aws := w.AWS
	defer func() { w.AWS = aws }()
	writes := -w.Faults.Writes - len(w.api.Writes)
	w.AWS = cloudtest.Intercept(aws, func(operation string, send func() (any, error)) (any, error) {
		if cloudtest.IsWrite(operation) {
			writes++
		}
		return send()
	})
	do()
	return writes + w.Faults.Writes + len(w.api.Writes)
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
