package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A Command is a program that is about to run in the lab. Its fields may be changed until then.
type Command struct {
	Path    string
	Args    []string
	Dir     string
	Env     map[string]string
	Stdin   string
	Timeout time.Duration

	lab  *Lab
	name string // for logs, since a sandbox changes Path
}

// A Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\nstdout:\n%s\nstderr:\n%s", r.ExitCode, tail(r.Stdout), tail(r.Stderr))
}

// Command prepares any program to run in the lab's folder and environment.
func (l *Lab) Command(path string, args ...string) *Command {
	return &Command{Path: path, Args: args, Dir: l.Dir, Env: maps.Clone(l.Env), Timeout: Patience, lab: l, name: filepath.Base(path)}
}

func (c *Command) String() string {
	return strings.Join(append([]string{filepath.Base(c.Path)}, c.Args...), " ")
}

// Run waits for the command to exit. A time-out or a signal ends the test, so it cannot pass for an expected error.
func (c *Command) Run() Result {
	t := c.lab.t
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout)
	defer cancel()

	var stdout, stderr strings.Builder
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	result := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}

	if ctx.Err() != nil {
		t.Fatalf("%s: not done after %s: %s", c, c.Timeout, result)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited()) {
		t.Fatalf("%s: %v: %s", c, err, result)
	}
	return result
}

// MustRun is Run for a command that has to succeed.
func (c *Command) MustRun() Result {
	c.lab.t.Helper()
	result := c.Run()
	if result.ExitCode != 0 {
		c.lab.t.Fatalf("%s: %s", c, result)
	}
	return result
}

// prepare makes a process that ends with ctx. It is asked first, so that it can stop its own children.
func (c *Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir, cmd.Env, cmd.Stdin = c.Dir, environ(c.Env), strings.NewReader(c.Stdin)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	dieWithParent(cmd)
	return cmd
}

// tail keeps the end of a log short enough to read.
func tail(log string) string {
	const keep, width = 40, 600
	lines := strings.Split(strings.TrimRight(log, "\n"), "\n")
	if cut := len(lines) - keep; cut > 0 {
		lines = append([]string{fmt.Sprintf("(%d earlier lines)", cut)}, lines[cut:]...)
	}
	for i, line := range lines {
		if len(line) > width {
			lines[i] = line[:width] + "..."
		}
	}
	return strings.Join(lines, "\n")
}
