package lab

import (
	"log"
	"os"
	"runtime"
	"slices"
	"time"
)

// T is the part of testing.TB that a lab needs. Main provides one outside tests.
type T interface {
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
}

const pollInterval = 250 * time.Millisecond

// Eventually waits until check returns nil. After Patience it fails with the last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Within is Eventually with a limit of the caller's.
func Within(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", limit, what, err)
		}
		time.Sleep(pollInterval)
	}
}

// Consistently fails as soon as check returns an error within the period.
func Consistently(t T, period time.Duration, what string, check func() error) {
	t.Helper()
	for end := time.Now().Add(period); ; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("%s did not hold for %s: %v", what, period, err)
		}
		if time.Now().After(end) {
			return
		}
	}
}

// Main runs the body of a program as if it were a test, cleans up, and exits with status 1 if it failed.
func Main(body func(T)) {
	p := &program{}
	runToEnd(func() { body(p) })
	for _, cleanup := range slices.Backward(p.cleanups) {
		runToEnd(cleanup)
	}
	if p.failed {
		os.Exit(1)
	}
}

// runToEnd gives f a goroutine of its own, for Fatalf to end.
func runToEnd(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

type program struct {
	cleanups []func()
	failed   bool
}

func (p *program) Cleanup(f func())                { p.cleanups = append(p.cleanups, f) }
func (p *program) Failed() bool                    { return p.failed }
func (p *program) Helper()                         {}
func (p *program) Logf(format string, args ...any) { log.Printf(format, args...) }

func (p *program) Fatalf(format string, args ...any) {
	p.Logf(format, args...)
	p.failed = true
	runtime.Goexit()
}
