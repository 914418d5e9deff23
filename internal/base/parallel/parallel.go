// Package parallel spreads work over the processors.
package parallel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// Map calls f for each item, several at once, and returns the results in the items' order.
func Map[In, Out any](items []In, f func(In) Out) []Out {
	results := make([]Out, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) { results[i] = f(items[i]) })
	return results
}

// Do runs jobs side by side, and waits for them all.
func Do(jobs ...func()) {
	var group sync.WaitGroup
	for _, job := range jobs {
		group.Go(job)
	}
	group.Wait()
}

// longWait is how long a call may take before the user is told what is being waited for.
const longWait = 10 * time.Second

type progressKey struct{}

// WithProgress returns a context under which long waits are reported to w.
func WithProgress(ctx context.Context, w io.Writer) context.Context {
	return context.WithValue(ctx, progressKey{}, w)
}

// telling keeps calls that run side by side from writing at once.
var telling sync.Mutex

// Tell writes a line to the writer of WithProgress, if the context has one.
func Tell(ctx context.Context, line string) {
	if w, ok := ctx.Value(progressKey{}).(io.Writer); ok {
		telling.Lock()
		defer telling.Unlock()
		fmt.Fprintln(w, line)
	}
}

// TellIfSlow tells a line if a call takes long and its timeout is not yet near. It returns the function to call when the answer is there.
// Nothing is written once that has returned, so the caller can use the writer again.
func TellIfSlow(ctx context.Context, timeout time.Duration, line string) (answered func()) {
	told := make(chan struct{})
	timer := time.AfterFunc(longWait, func() {
		defer close(told)
		if timeout > longWait {
			Tell(ctx, line)
		}
	})
	return func() {
		if !timer.Stop() {
			<-told
		}
	}
}

// Within makes a call to a server, and gives up at the timeout or when ctx ends. It does so even if the
// call ignores its context, as credential plugins and some of kops's storage code do.
func Within[T any](ctx context.Context, timeout time.Duration, server string, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	defer TellIfSlow(ctx, timeout, "Waiting for "+server+" to answer")()
	return Until(ctx, call)
}

// Until makes a call, and gives up when ctx ends, whether or not the call does.
func Until[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	var none T
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		if r.err == nil || ctx.Err() == nil {
			return r.value, r.err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// Sleep waits for a while. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}

// Calls makes a call for each item, and returns the results in the items' order, with the first error.
// Such calls mostly wait for a server, so more of them run at once than there are processors.
func Calls[In, Out any](items []In, call func(In) (Out, error)) ([]Out, error) {
	const most = 16
	results, errs := make([]Out, len(items)), make([]error, len(items))
	workqueue.ParallelizeUntil(context.Background(), most, len(items), func(i int) { results[i], errs[i] = call(items[i]) })
	return results, cmp.Or(errs...)
}
