// Package kopscli runs the kops program.
package kopscli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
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
)

// refusedKopsFlags has the flags of `kops update cluster` that `apply` does not pass on, with the reason.
var refusedKopsFlags = map[string]string{
	"--instance-group": partialUpdate, "--instance-group-roles": partialUpdate, "--phase": partialUpdate,
	"--name": setByApply, "--state": setByApply, "--yes": setByApply, "-y": setByApply,
	"--target": setByApply, "--out": setByApply,
	"--ssh-public-key": "kops stores that key even in a preview; run `kops create sshpublickey` instead",
}

// flagName returns the name of a flag as kops reads it.
func flagName(flag string) string {
	if strings.HasPrefix(flag, "-y") {
		return "-y" // short flags can be run together
	}
	name, _, _ := strings.Cut(strings.ReplaceAll(flag, "_", "-"), "=")
	return name
}

// CheckFlags refuses the flags that `apply` does not pass on.
func (k Program) CheckFlags() error {
	var errs []error
	for _, flag := range k.Flags {
		if name := flagName(flag); refusedKopsFlags[name] != "" {
			errs = append(errs, fmt.Errorf("%s is not passed to kops: %s", name, refusedKopsFlags[name]))
		}
	}
	return errors.Join(errs...)
}

// Version asks the program which release it is.
func (k Program) Version(ctx context.Context) (release.Kops, error) {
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

// updateCluster starts the command line of `kops update cluster`. By default kops writes its own address of the API into the kubeconfig,
// which would cut off whoever comes through a tunnel. The user's flags come later, and so win.
func updateCluster(name, state string) []string {
	return []string{"update", "cluster", "--name", name, "--state", state, "--create-kube-config=false"}
}

// UpdateCluster runs `kops update cluster --yes` or, given a folder, has kops write its Terraform output there.
func (k Program) UpdateCluster(ctx context.Context, c *store.Cluster, terraformDir string, stdout, stderr io.Writer) error {
	target := []string{"--yes"}
	if terraformDir != "" {
		target = []string{"--target", "terraform", "--out", terraformDir}
	}
	if err := store.CheckLock(ctx); err != nil {
		return err
	}
	cmd := k.command(ctx, slices.Concat(updateCluster(c.Name, c.State), k.Flags, target)...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("`kops update cluster` did not finish: %w\nIt is safe to run the command again: it goes on from here", cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// Replace has kops store the specs that are not stored yet.
func (k Program) Replace(ctx context.Context, c *store.Cluster) error {
	if err := store.CheckLock(ctx); err != nil {
		return err
	}
	documents := lists.Map(c.Unstored, func(file store.File) []byte { return file.Data })
	cmd := k.command(ctx, "replace", "--name", c.Name, "--state", c.State, "--force", "--filename", "-")
	cmd.Stdin = bytes.NewReader(bytes.Join(documents, []byte("\n---\n")))
	_, err := output(ctx, cmd, "replace")
	return err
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
