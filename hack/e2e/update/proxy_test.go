//go:build e2e

package update_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud/cloudtest"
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
	p.url = s.intercept(func(w http.ResponseWriter, _ *http.Request, call string) bool {
		if isRead.MatchString(call) || strings.HasSuffix(call, "/lock.yaml") || p.admit(call) {
			return true
		}
		http.Error(w, "injected fault", http.StatusBadRequest)
		return false
	})
	return p
}

// intercept returns the URL of a server that passes on to moto each request that pass agrees to.
func (s *scene) intercept(pass func(w http.ResponseWriter, r *http.Request, call string) bool) string {
	forward := httputil.NewSingleHostReverseProxy(cloudtest.Must(url.Parse(s.AWSEndpoint)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if pass(w, r, callOf(r, body)) {
			forward.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(server.Close)
	return server.URL
}

var isRead = regexp.MustCompile(`^(GET |HEAD |POST (Get|List|Describe))`)

// callOf names a request, such as "PUT /state/file" for S3, or "POST CreateQueue" for another service.
func callOf(r *http.Request, body []byte) string {
	if r.Method != http.MethodPost {
		return r.Method + " " + r.URL.Path
	}
	_, operation, found := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if !found {
		form, _ := url.ParseQuery(string(body))
		operation = form.Get("Action")
	}
	return "POST " + operation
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

func (p *proxy) serve(cmd *lab.Command) *lab.Command { return withEndpoint(cmd, p.url) }

func withEndpoint(cmd *lab.Command, endpoint string) *lab.Command {
	cmd.Env["AWS_ENDPOINT_URL"], cmd.Env["S3_ENDPOINT"] = endpoint, endpoint
	return cmd
}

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
	process := withEndpoint(cmd, s.intercept(func(_ http.ResponseWriter, r *http.Request, call string) bool {
		if !stalls.MatchString(call) {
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
