package change_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/smithy-go/middleware"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A gate stops a run just before one of its writes, to the state store, AWS or the cluster.
type gate struct {
	at int
	// frozen stops the run whole, as a suspended laptop does. Otherwise that write is only slow, and the lock is renewed.
	frozen bool

	mutex           sync.Mutex
	writes          int
	reached, opened chan struct{}
}

func (g *gate) before(ctx context.Context, isLock bool) error {
	g.mutex.Lock()
	wait := g.frozen && g.writes >= g.at
	if !isLock {
		if g.writes++; g.writes == g.at {
			close(g.reached)
			wait = true
		}
	}
	g.mutex.Unlock()
	if wait {
		<-g.opened
	}
	return ctx.Err() // no client sends a request whose context has ended
}

// A command is one of those that write.
type command struct {
	name string
	run  func(context.Context, change.Run, *state.Cluster) error
}

// through runs a command whose writes all pass a gate.
func (w *world) through(g *gate, c command) error {
	ctx := w.t.Context()
	faults := &statetest.Faults{Before: func(ctx context.Context, file string) error { return g.before(ctx, file == "lock.yaml") }}
	cluster := &state.Cluster{Cluster: cloudtest.Must(store.OpenAt(ctx, faults.Under(vfs.NewFSPath(w.Dir)), statetest.Name))}
	config := w.Account.Config()
	config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Gate",
			func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
				if cloudtest.IsWrite(middleware.GetOperationName(ctx)) {
					if err := g.before(ctx, false); err != nil {
						return middleware.InitializeOutput{}, middleware.Metadata{}, err
					}
				}
				return next.HandleInitialize(ctx, in)
			}), middleware.Before)
	})
	cluster.AWS = cloud.FromConfig(config)
	cluster.AWS.Sleep = w.AWS.Sleep

	run := change.Run{Options: plan.Options{Target: plan.Direct, AllowPoolDeletion: true}, Yes: true, Kube: w.api.Access(), Results: io.Discard, Progress: io.Discard}
	run.Kube.Config.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet {
			if err := g.before(r.Context(), false); err != nil {
				return nil, err
			}
		}
		return w.api.RoundTrip(r)
	})
	return c.run(ctx, run, cluster)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// expectSound expects a whole channel, and the queue and role of both the published controller and the running one.
func (w *world) expectSound(when string) {
	w.t.Helper()
	folder := cloudtest.Must(w.Open().Folder(w.t.Context()))
	public, err := folder.Package()
	if err != nil {
		w.t.Fatalf("%s: %v", when, err)
	}
	var needs []release.Need
	if folder.Serving() {
		needs = release.NeedsOf(cloudtest.Must(contents.Parse(public)).Objects)
	}
	if live := w.api.Get(kube.Deployment, "karpenter"); live != nil {
		needs = append(needs, release.NeedsOf([]*kube.Object{live})...)
	}
	if slices.Contains(needs, ourQueue) {
		_, err := w.AWS.IAM.GetRolePolicy(w.t.Context(), &iam.GetRolePolicyInput{RoleName: aws.String(cluster.Role()), PolicyName: aws.String("kops-karpenter-interruption")})
		if !w.hasQueue() || err != nil {
			w.t.Fatalf("%s: the controller lacks its queue, or the right to read it (%v)", when, err)
		}
	}
	if _, err := w.AWS.IAM.GetRole(w.t.Context(), &iam.GetRoleInput{RoleName: aws.String(cluster.Role())}); err != nil && len(needs) > 0 {
		w.t.Fatalf("%s: the controller lacks its role: %v", when, err)
	}
}

func TestTwoRunsInterleavedAtEachWrite(t *testing.T) {
	t.Parallel()
	// The packages are rendered once. The configBase in them is not used.
	template := newSerialWorld(t, "1.36.2", true, false)
	template.Groups = nil
	template.UpdateCluster("1.36.2")
	without, with := template.Render(off), template.Render(on)
	update := func(p *addons.Package, target plan.Target) func(context.Context, change.Run, *state.Cluster) error {
		return func(ctx context.Context, run change.Run, c *state.Cluster) error {
			run.Target = target
			_, err := run.Update(ctx, c, change.Rendered(p))
			return err
		}
	}
	turnOn, turnOff := command{"update --interruption", update(with, plan.Direct)}, command{"update --interruption=false", update(without, plan.Direct)}
	publish := command{"publish", update(with, plan.Existing)}
	remove := command{"delete", func(ctx context.Context, run change.Run, c *state.Cluster) error { return run.Delete(ctx, c) }}

	// Each first command starts where it has the most to write. With the queue still in AWS, publish is let through.
	starts := map[string][]*addons.Package{turnOn.name: {without}, turnOff.name: {with, without}, publish.name: {with, without}, remove.name: {with}}
	commands := []command{turnOn, turnOff, publish, remove}
	for _, first := range commands {
		for _, second := range commands {
			t.Run(first.name+" and "+second.name, func(t *testing.T) {
				t.Parallel()
				writes := 0
				for more := true; more; writes++ {
					synctest.Test(t, func(t *testing.T) {
						w := newSerialWorld(t, "1.36.2", true, false)
						for _, p := range starts[first.name] {
							cloudtest.Must(0, w.run(p))
						}
						w.api.Deliver()
						more = w.interleave(first, second, writes+1)
					})
				}
				if writes < 4 {
					t.Errorf("%s made only %d writes", first.name, writes-1)
				}
			})
		}
	}
}

// interleave stops first before one of its writes. It runs second while first is only slow, and again once first
// has frozen and its lock has expired. It reports whether first had that many writes.
func (w *world) interleave(first, second command, at int) bool {
	g := &gate{at: at, reached: make(chan struct{}), opened: make(chan struct{})}
	done := make(chan error)
	go func() { done <- w.through(g, first) }()
	select {
	case err := <-done:
		if err != nil {
			w.t.Fatalf("%s alone: %v", first.name, err)
		}
		return false
	case <-g.reached:
	}
	when := fmt.Sprintf("with %s stopped at write %d", first.name, at)
	open := &gate{at: -1}
	if err := w.through(open, second); !errors.Is(err, store.ErrLocked) || open.writes > 0 {
		w.t.Fatalf("%s, %s made %d writes and ended with: %v", when, second.name, open.writes, err)
	}
	w.expectSound(when)

	g.mutex.Lock()
	g.frozen = true
	g.mutex.Unlock()
	// publish is refused if first has not granted all that it needs, or has revoked some of it.
	if err := w.through(open, second); err != nil && second.name != "publish" {
		w.t.Fatalf("%s and frozen, %s: %v", when, second.name, err)
	}
	w.expectSound(when + " and frozen")
	w.api.Deliver()

	close(g.opened)
	if err := <-done; err == nil {
		w.t.Fatalf("%s, it went on without its lock", when)
	}
	time.Sleep(time.Hour) // for whatever it had abandoned
	w.expectSound(when + ", after it woke")
	return true
}
