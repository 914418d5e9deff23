// Package kopscli runs the kops program.
package kopscli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A Program is the kops that `apply` runs.
type Program struct {
	Path string
	// Flags are added to each `kops update cluster`.
	Flags []string
	// Kubeconfig is the one that our command was given, if any. kops has no flag for it.
	Kubeconfig string
}

const (
	partialUpdate = "a partial update leaves some user data old, and with kops 1.36 deletes the pools of the groups that it skips"
	setByApply    = "apply sets it; give it before the --"
	notDirect     = "apply has kops change AWS directly; with Terraform, run kops and `kops-karpenter update --target terraform` yourself"
)

// refusedKopsFlags has the flags of `kops update cluster` that `apply` does not pass on, with the reason.
var refusedKopsFlags = map[string]string{
	"--instance-group": partialUpdate, "--instance-group-roles": partialUpdate, "--phase": partialUpdate,
	"--name": setByApply, "--state": setByApply, "--yes": setByApply, "-y": setByApply,
	"--target": notDirect, "--out": notDirect,
}

// Version checks the flags, and asks the program which release it is.
func (k Program) Version(ctx context.Context) (release.Kops, error) {
	var errs []error
	for _, flag := range k.Flags {
		name, _, _ := strings.Cut(strings.ReplaceAll(flag, "_", "-"), "=")
		if !strings.HasPrefix(name, "--") && strings.HasPrefix(name, "-y") {
			name = "-y" // short flags can be run together
		}
		if reason := refusedKopsFlags[name]; reason != "" {
			errs = append(errs, fmt.Errorf("%s is not passed to kops: %s", name, reason))
		}
	}
	if len(errs) > 0 {
		return release.Kops{}, errors.Join(errs...)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	out, err := k.command(ctx, "version", "--short").Output()
	if err != nil {
		return release.Kops{}, fmt.Errorf("cannot run `%s version`: %w; put kops on the PATH, or name it with --kops", shell.Words(k.Path), err)
	}
	version, err := release.KopsFor(strings.TrimSpace(string(out)))
	if err != nil {
		return version, fmt.Errorf("%s: %w", k.Path, err)
	}
	return version, nil
}

// UpdateCluster runs `kops update cluster`, with --yes or as a dry run.
func (k Program) UpdateCluster(ctx context.Context, c *store.Cluster, yes bool, stdout, stderr io.Writer) error {
	// By default kops writes its own address of the API into the kubeconfig, which would cut off whoever comes through a tunnel.
	// The user's flags come later, and so win.
	args := append([]string{"update", "cluster", "--name", c.Name, "--state", c.State, "--create-kube-config=false"}, k.Flags...)
	if yes {
		args = append(args, "--yes")
		if err := store.CheckLock(ctx); err != nil {
			return err
		}
	}
	cmd := k.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("`kops update cluster` did not finish: %w\nIt is safe to run the command again: it goes on from here", cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// command passes on a request to stop, and gives kops a moment to act on it.
func (k Program) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, k.Path, args...)
	if k.Kubeconfig != "" {
		cmd.Env = append(cmd.Environ(), "KUBECONFIG="+k.Kubeconfig)
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}
