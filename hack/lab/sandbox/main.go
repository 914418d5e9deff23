//go:build linux

// Sandbox runs a program as root of throw-away Linux namespaces, with a folder as its whole file system.
// The lab runs nodeup in it, because nodeup reconfigures the machine that it finds itself on.
//
// Usage:
//
//	sandbox -root DIR [-share PATH]... [-forward IP:PORT=LOOPBACK:PORT]... PROGRAM [ARGUMENT]...
//
// The program has no /proc and no /sys. Its network has only the loopback interface, on which it
// reaches the forwarded addresses and nothing else.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

// insideName is the name under which this program runs itself again, in the new namespaces.
const insideName = "sandbox-inside"

type options struct {
	root        string
	shared      []string
	forwards    []forward
	hostNetwork bool
	command     []string
}

// The signal that ends a child with its parent belongs to one thread, so that thread must do the work.
func init() { runtime.LockOSThread() }

func main() {
	log.SetFlags(0)
	log.SetPrefix("sandbox: ")
	run := runOutside
	if os.Args[0] == insideName && os.Getpid() == 1 {
		run = runInside
	}
	err := run(parseFlags())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	} else if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() options {
	var o options
	flag.StringVar(&o.root, "root", "", "the `folder` that the program sees as /")
	flag.BoolVar(&o.hostNetwork, "host-network", false, "keep the host's network, for a server that others must reach")
	flag.Func("share", "a `file` of the host that the program may read, at the same path", func(path string) error {
		o.shared = append(o.shared, path)
		return nil
	})
	flag.Func("forward", "an address inside, and the host's loopback address that it leads to, as `IP:PORT=IP:PORT`", func(value string) error {
		inside, outside, _ := strings.Cut(value, "=")
		from, errFrom := netip.ParseAddrPort(inside)
		to, errTo := netip.ParseAddrPort(outside)
		if errFrom != nil || errTo != nil || !from.Addr().Is4() || !to.Addr().IsLoopback() {
			return errors.New("give an IPv4 address and a loopback address, each with a port")
		}
		o.forwards = append(o.forwards, forward{from, to})
		return nil
	})
	flag.Parse()
	if o.command = flag.Args(); o.root == "" || len(o.command) == 0 || (o.hostNetwork && len(o.forwards) > 0) {
		log.Fatal("give -root and a program, and -forward only without -host-network")
	}
	return o
}

// runOutside makes the namespaces, and serves the forwarded addresses until the program exits.
func runOutside(o options) error {
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	namespaces := syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC
	if !o.hostNetwork {
		namespaces |= syscall.CLONE_NEWNET
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = insideName
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  uintptr(namespaces),
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot make namespaces: %w; this machine must allow user namespaces (see docs/lab.md)", err)
	}
	if err := theirs.Close(); err != nil {
		return err
	}
	return errors.Join(serveForwards(ours, o.forwards), cmd.Wait())
}

// runInside furnishes the namespaces, and then becomes the program.
func runInside(o options) error {
	const firstExtraFile = 3
	outside := os.NewFile(firstExtraFile, "socket")
	if !o.hostNetwork {
		if err := openForwards(outside, o.forwards); err != nil {
			return err
		}
	}
	if err := errors.Join(outside.Close(), enterRoot(o.root, o.shared)); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", o.command[0], syscall.Exec(o.command[0], o.command, os.Environ()))
}
