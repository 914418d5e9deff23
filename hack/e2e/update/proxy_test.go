//go:build e2e

package update_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A proxy stands before moto. It notes the writes of a command, and can refuse all but one.
// The lock is written a varying number of times, so those writes always pass, and are not noted.
type proxy struct {
	url string

	mu     sync.Mutex
	seen   []string
	admits func(earlier int, write string) bool
}

func (s *scene) startProxy() *proxy {
	p := &proxy{admits: func(int, string) bool { return true }}
	p.url = s.Intercept(func(w http.ResponseWriter, _ *http.Request, call lab.Call) bool {
		if call.Reads() || strings.HasSuffix(string(call), "/lock.yaml") || p.admit(string(call)) {
			return true
		}
		http.Error(w, "injected fault", http.StatusBadRequest)
		return false
	})
	return p
}

func (p *proxy) admit(write string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen = append(p.seen, write)
	return p.admits(len(p.seen)-1, write)
}

// allowOnly lets the next command make one write, if that is its first.
func (p *proxy) allowOnly(allowed string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen, p.admits = nil, func(earlier int, write string) bool { return earlier == 0 && write == allowed }
}

func (p *proxy) writes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func (p *proxy) serve(cmd *lab.Command) *lab.Command { return cmd.Through(p.url) }

// A stalledRun is a command that has made a call, and has had no answer.
type stalledRun struct {
	*lab.Process
	since time.Time
	// resume lets the call through.
	resume func()
}

// stall starts a command, and returns when it makes a call that matches a pattern. No such call is answered until resume.
func (s *scene) stall(cmd *lab.Command, pattern string) *stalledRun {
	s.t.Helper()
	stalls := regexp.MustCompile(pattern)
	reached, resumed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	process := cmd.Through(s.Intercept(func(_ http.ResponseWriter, r *http.Request, call lab.Call) bool {
		if !stalls.MatchString(string(call)) {
			return true
		}
		reach()
		select {
		case <-resumed:
			return true
		case <-r.Context().Done():
			return false
		}
	})).Start()
	select {
	case <-reached:
	case <-time.After(lab.Patience):
		s.t.Fatalf("%s made no call like %s", cmd, pattern)
	}
	return &stalledRun{process, time.Now(), func() { close(resumed) }}
}

// end waits for a run to exit.
func (s *scene) end(run *stalledRun, timeout time.Duration) lab.Result {
	s.t.Helper()
	exitCode, exited := run.Wait(timeout)
	s.t.Logf("the stalled run has printed:\n%s", run.Log())
	if !exited {
		s.t.Fatalf("it is still running, %s after its call", time.Since(run.since).Round(time.Second))
	}
	return lab.Result{ExitCode: exitCode, Stdout: run.Log()}
}
