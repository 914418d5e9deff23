package lab

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Process is a command that runs in the background.
type Process struct {
	lab     *Lab
	name    string
	logPath string
	cancel  context.CancelFunc
	exited  chan struct{}
	cmd     *exec.Cmd
}

// Start runs the command, with no time-out, until Stop or clean-up. A failed test shows the end of its log.
func (c *Command) Start() *Process {
	l := c.lab
	l.t.Helper()
	log, err := os.CreateTemp(l.Dir, c.name+"-*.log")
	l.check(err)
	defer log.Close()

	ctx, cancel := context.WithCancel(context.Background())
	cmd := c.prepare(ctx)
	p := &Process{lab: l, name: c.name, logPath: log.Name(), cancel: cancel, exited: make(chan struct{}), cmd: cmd}
	cmd.Stdout, cmd.Stderr = log, log
	l.check(cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // A server ends by our signal; waitFor notices one that ends early.
	}()
	l.t.Cleanup(func() {
		last := tail(p.Log()) // Taken first, or it would show only the shutdown.
		p.Stop()
		if l.t.Failed() && last != "" {
			l.t.Logf("end of %s:\n%s", p.logPath, last)
		}
	})
	return p
}

// Stop ends the process and waits for it. It may be called again.
func (p *Process) Stop() {
	p.cancel()
	<-p.exited
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.lab.t.Helper()
	p.lab.check(p.cmd.Process.Signal(signal))
}

// Kill ends the process and its children at once, as the loss of a machine would. It finds the children on Linux only.
func (p *Process) Kill() {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.cmd.Process.Pid)) // the pattern is valid
	var children []string
	for _, list := range lists {
		data, _ := os.ReadFile(list) // a thread may have ended
		children = append(children, strings.Fields(string(data))...)
	}
	p.Signal(os.Kill)
	for _, child := range children {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended too
		}
	}
	<-p.exited
}

// Wait reports whether the process has exited by the timeout, and with which status. That is -1 after a fatal signal.
func (p *Process) Wait(timeout time.Duration) (exitCode int, exited bool) {
	select {
	case <-p.exited:
	case <-time.After(timeout):
	}
	if p.Running() {
		return 0, false
	}
	return p.cmd.ProcessState.ExitCode(), true
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// waitFor waits until the process is ready, and fails at once if it exits.
func (p *Process) waitFor(ready func() error) {
	t := p.lab.t
	t.Helper()
	Eventually(t, p.name+" to be ready", func() error {
		if !p.Running() {
			t.Fatalf("lab: %s exited before it was ready", p.name)
		}
		return ready()
	})
}

// direct is an HTTP client that ignores the proxy of whoever runs the tests.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

// answers returns a check that the URL gives status 200.
func answers(url string) func() error {
	return func() error {
		response, err := direct.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", url, response.Status)
		}
		return nil
	}
}
