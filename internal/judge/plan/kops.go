package plan

import (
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

	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// Kops is the kops program that Apply runs.
type Kops struct {
	Path string
	// Flags are added to each `kops update cluster`.
	Flags []string

	// kubeconfig is the one that our command was given, if any. kops has no flag for it.
	kubeconfig string
}

const (
	partialUpdate = "a partial update leaves some user data old, and with kops 1.36 deletes the pools of the groups that it skips"
	setByApply    = "apply sets it; give it before the --"
	notDirect     = "apply has kops change AWS directly; with Terraform, run kops and `kops-karpenter update --target terraform` yourself"
)

// refusedKopsFlags has the flags of `kops update cluster` that Apply does not pass on, with the reason.
var refusedKopsFlags = map[string]string{
	"--instance-group": partialUpdate, "--instance-group-roles": partialUpdate, "--phase": partialUpdate,
	"--name": setByApply, "--state": setByApply, "--yes": setByApply, "-y": setByApply,
	"--target": notDirect, "--out": notDirect,
}

// version checks the flags, and asks the program which release it is.
func (k Kops) version(ctx context.Context) (release.Kops, error) {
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
		return release.Kops{}, fmt.Errorf("cannot run `%s version`: %w; put kops on the PATH, or name it with --kops", store.ShellWords(k.Path), err)
	}
	version, err := release.KopsFor(strings.TrimSpace(string(out)))
	if err != nil {
		return version, fmt.Errorf("%s: %w", k.Path, err)
	}
	return version, nil
}

func (k Kops) updateCluster(ctx context.Context, c *state.Cluster, yes bool, stdout, stderr io.Writer) error {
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

const ignoreSkew = "--ignore-kubelet-version-skew"

// checkSkew keeps nodes from getting a newer Kubernetes than the control plane runs. kops sees to that itself, but only
// through the context that has the cluster's name. Without it kops says nothing, and Karpenter would replace every node.
func (k Kops) checkSkew(ctx context.Context, c *state.Cluster, s *state.State) error {
	_, unseen := s.LiveObjects()
	if unseen == nil && s.Context != c.Name {
		unseen = fmt.Errorf("kops does not use the context %q", s.Context)
	}
	if unseen == nil || slices.Contains(k.Flags, ignoreSkew) || slices.Contains(k.Flags, ignoreSkew+"=true") {
		return nil
	}
	for _, group := range c.Groups {
		data, err := c.NodeConfig(ctx, group.Name)
		var config struct{ KubernetesVersion string }
		if err := cmp.Or(err, yaml.Unmarshal(data, &config)); err != nil {
			return fmt.Errorf("the node config of %s: %w", group.Name, err)
		}
		if next := c.Spec.Spec.KubernetesVersion; isNewerMinor(next, config.KubernetesVersion) {
			return fmt.Errorf("the nodes of %s could get Kubernetes %s before the control plane has it, since kops may not see the cluster: %w\n"+
				"Run this with a working context named %s. If the control plane has rolled, you can end the command with `-- %s` instead",
				group.Name, next, unseen, c.Name, ignoreSkew)
		}
	}
	return nil
}

// command passes on a request to stop, and gives kops a moment to act on it.
func (k Kops) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, k.Path, args...)
	if k.kubeconfig != "" {
		cmd.Env = append(cmd.Environ(), "KUBECONFIG="+k.kubeconfig)
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}
