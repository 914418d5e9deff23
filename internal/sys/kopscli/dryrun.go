package kopscli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// A DryRun is what `kops update cluster` says that it would do.
type DryRun struct {
	// Text is all that kops printed, with the content of each file that changes.
	Text string
	// NothingToDo is set if kops says so. An empty list of changes alone could come from output that we cannot read.
	NothingToDo bool
	// Changes has a line for each resource, such as "~ LaunchTemplate/workers.example.com". The signs are +, ~ and -.
	Changes []string
}

// DryRun asks kops what it would change.
func (k Program) DryRun(ctx context.Context, c *store.Cluster) (*DryRun, error) {
	text, err := k.preview(ctx, c, nil, k.Flags...)
	if err != nil {
		return nil, err
	}
	return parseDryRun(text), nil
}

// signs has the sign of the resources under each of kops's headings.
var signs = map[string]string{"Will create resources:": "+", "Will modify resources:": "~", "Items will be deleted during update:": "-"}

// resourceLine is indented by two spaces. The fields of a resource follow a tab.
var resourceLine = regexp.MustCompile(`^  (\w+)(?:/| +)(\S.*)$`)

func parseDryRun(text string) *DryRun {
	run, sign := &DryRun{Text: text}, ""
	for line := range strings.SplitSeq(text, "\n") {
		if match := resourceLine.FindStringSubmatch(line); match != nil && sign != "" {
			run.Changes = append(run.Changes, sign+" "+match[1]+"/"+match[2])
		} else if line != "" && line[0] != ' ' {
			sign, run.NothingToDo = signs[line], run.NothingToDo || line == "No changes need to be applied"
		}
	}
	slices.Sort(run.Changes)
	return run
}

// preview runs `kops update cluster` without --yes, and returns its output. Specs that are not stored reach kops through a state store of their own.
func (k Program) preview(ctx context.Context, c *store.Cluster, env []string, flags ...string) (string, error) {
	state := c.State
	if len(c.Unstored) > 0 {
		dir, err := os.MkdirTemp("", "kops-karpenter-state-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(dir)
		if err := c.CopySpecs(ctx, dir); err != nil {
			return "", err
		}
		state = "file://" + dir
	}
	cmd := k.command(ctx, append(updateCluster(c.Name, state), flags...)...)
	cmd.Env = append(cmd.Environ(), env...)
	return output(ctx, cmd, "update cluster")
}

// output runs a command whose log matters only if it fails.
func output(ctx context.Context, cmd *exec.Cmd, name string) (string, error) {
	var log strings.Builder
	cmd.Stderr = &log
	text, err := cmd.Output()
	if err != nil {
		const lastLines = 12
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		return "", fmt.Errorf("`kops %s` failed: %w\n%s", name, cmp.Or(context.Cause(ctx), err), strings.Join(lines[max(0, len(lines)-lastLines):], "\n"))
	}
	return string(text), nil
}

// NeedsRollingUpdate asks kops whether any autoscaling group has nodes to replace. With cloudOnly, kops does not ask the cluster.
// Without --use-kubeconfig, kops would give itself an admin's certificate, and ignore the user's way to the API.
func (k Program) NeedsRollingUpdate(ctx context.Context, c *store.Cluster, cloudOnly bool) (bool, error) {
	cmd := k.command(ctx, "rolling-update", "cluster", "--name", c.Name, "--state", c.State, "--use-kubeconfig", "--cloudonly="+strconv.FormatBool(cloudOnly))
	text, err := output(ctx, cmd, "rolling-update cluster")
	return !strings.Contains(text, "No rolling-update required"), err
}

// MakesKeypair reports whether kops would make or renew a keypair. What it writes for the nodes depends on that, and cannot be rehearsed.
func (d *DryRun) MakesKeypair() bool {
	return slices.ContainsFunc(d.Changes, func(change string) bool { return strings.Contains(change, " Keypair/") })
}
