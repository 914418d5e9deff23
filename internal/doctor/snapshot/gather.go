package snapshot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/names"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// DefaultTimeout is long enough for a page of pods on a slow link.
const DefaultTimeout = 10 * time.Second

// Sources say where to read.
type Sources struct {
	Cluster, State string
	// Kube is taken as kubectl takes it: without a context, the current one is used.
	Kube state.Access
	// Timeout bounds each request, its retries included.
	Timeout time.Duration
	// Node, if set, limits the snapshot to what is needed to explain that node.
	Node string
	// AWS returns the clients for a region. The default is cloud.New.
	AWS func(ctx context.Context, region string) (*cloud.Clients, error)
}

type gatherer struct {
	Sources
	*Snapshot
	store *state.Cluster
	kube  *kubeReader
	aws   *cloud.Clients
}

// Gather reads the three sources side by side. What it cannot read is marked so in the snapshot.
// It fails only if it is stopped, or if the kubeconfig leads to another cluster.
func Gather(ctx context.Context, sources Sources) (*Snapshot, error) {
	g := &gatherer{Sources: sources, Snapshot: &Snapshot{Cluster: names.Cluster(sources.Cluster)}}

	// Either the state store or the controller gives the region. If one hangs, AWS need not wait for it.
	regions := make(chan string, 2)
	var signs identity
	var kubeErr error
	parallel(
		func() {
			g.openStore(ctx)
			regions <- g.Spec.Value.Region
			g.readStore(ctx)
		},
		func() {
			signs, kubeErr = g.openKubernetes(ctx)
			regions <- signs.region
		},
		func() { g.Account = g.openAWS(ctx, regions) },
	)
	if kubeErr == nil {
		if kubeErr = g.verify(signs); errors.Is(kubeErr, errOtherCluster) {
			return nil, kubeErr
		}
	}
	if kubeErr != nil {
		g.Controller = Part[*Controller]{Err: kubeErr}
	}
	g.Account = after(g.Account.Err, awsSource, func() (names.Account, error) { return g.Account.Value, g.verifyAccount(ctx) })

	parallel(
		func() { g.readKubernetes(ctx, kubeErr) },
		func() {
			if g.Node == "" {
				g.readChain(ctx)
			}
		},
	)
	// Instances come after claims, so that each claim's instance had its chance to be seen.
	parallel(func() { g.Instances = fromAWS(ctx, g, g.instances) }, func() { g.readUserData(ctx) })
	return g.Snapshot, ctx.Err()
}

func parallel(jobs ...func()) {
	var group sync.WaitGroup
	for _, job := range jobs {
		group.Go(job)
	}
	group.Wait()
}

// within gives up on a call that ignores its context, as credential plugins and some of kops's storage code do.
func within[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done := make(chan Part[T], 1)
	go func() {
		value, err := call(ctx)
		done <- Part[T]{value, err}
	}()
	select {
	case result := <-done:
		if result.Err == nil || ctx.Err() == nil {
			return result.Value, result.Err
		}
	case <-ctx.Done():
	}
	var none T
	return none, noAnswer(timeout)
}

func noAnswer(timeout time.Duration) error {
	return fmt.Errorf("no answer within %s (see --timeout)", timeout)
}

// part wraps the outcome of a read. It drops half a value, which could pass for the whole.
func part[T any](source string, value T, err error) Part[T] {
	if err != nil {
		return Part[T]{Err: fmt.Errorf("%s: %w", source, err)}
	}
	return Part[T]{Value: value}
}

// after makes a read only if the one that it builds on went well.
func after[T any](earlier error, source string, read func() (T, error)) Part[T] {
	if earlier != nil {
		return Part[T]{Err: earlier}
	}
	value, err := read()
	return part(source, value, err)
}
