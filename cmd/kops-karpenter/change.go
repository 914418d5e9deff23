package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

// changeFlags are those of the commands that change a cluster.
type changeFlags struct {
	change.Run
	failOn   []string
	exitCode bool
	output   outputFlag
}

func (f *changeFlags) register(cmd *cobra.Command) {
	registerKubeFlags(cmd, &f.Kube)
	f.registerYes(cmd)
	cmd.Flags().BoolVar(&f.AllowPoolDeletion, "allow-pool-deletion", false, "let a NodePool go, and all its nodes with it")
}

func (f *changeFlags) registerYes(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.Yes, "yes", "y", false, "make the changes; without it, only show them")
}

// registerPublishing adds the flags of a command that publishes.
func (f *changeFlags) registerPublishing(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Adopt, "adopt", false, "take over a pool, class or controller that someone else has made, although that replaces nodes")
	f.registerStranding(cmd)
	cmd.Flags().BoolVar(&f.Details, "details", false, "show each object and field that changes, however many there are")
	cmd.Flags().BoolVar(&f.Repair, "repair", false, "publish although what is published is damaged")
	cmd.Flags().BoolVar(&f.Kube.CloudOnly, "cloudonly", false, "do without the cluster's API, and trust that it takes a delivered change within ten minutes")
}

// registerReview adds the flags with which CI judges a preview.
func (f *changeFlags) registerReview(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.failOn, "fail-on", nil, "change nothing, and exit with status 2, if any of these applies, or may: "+diff.ConsequenceFlags(diff.Consequences))
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit with status 2 if there is anything to change, or the cluster differs")
	f.output.register(cmd, "the format of the preview: text, json or markdown", "text", "json", "markdown")
}

// checkReview reads those flags into the run.
func (f *changeFlags) checkReview() (err error) {
	f.FailOn, err = diff.ParseConsequences(f.failOn, diff.Consequences)
	f.Format = map[string]change.Format{"text": change.Text, "json": change.JSON, "markdown": change.Markdown}[f.output.format]
	if f.exitCode && f.Yes {
		err = errors.Join(err, errors.New("--exit-code is for a preview; pass it or --yes"))
	}
	return errors.Join(err, f.output.check())
}

// result ends a command that has shown a plan.
func (f *changeFlags) result(shown *plan.Plan, err error) error {
	if f.exitCode && (err == nil && !shown.Settled() || problem.Has(err, plan.Differs)) {
		return errFound
	}
	if f.exitCode && err == nil && shown.Unanswered() != nil {
		return fmt.Errorf("it is not known whether the cluster has the package: %w", shown.Unanswered())
	}
	return err
}

func (f *changeFlags) registerTimeout(cmd *cobra.Command, usage string) {
	cmd.Flags().DurationVar(&f.Timeout, "timeout", 15*time.Minute, usage)
}

func (f *changeFlags) registerTarget(cmd *cobra.Command, usage string) {
	cmd.Flags().Var((*targetFlag)(&f.Target), "target", usage)
	f.Target = plan.Recorded
	cmd.Flags().BoolVar(&f.SwitchTarget, "switch-target", false, "take our AWS resources from Terraform, or hand them to it")
	completeWith(cmd, "target", string(plan.Direct), string(plan.Terraform))
}

// runFor returns the run that the flags describe.
func (f *changeFlags) runFor(cmd *cobra.Command) change.Run {
	run := f.Run
	run.Results, run.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if run.Yes {
		run.Change = &store.Change{Author: store.Author{User: store.User(), Command: shell.Words(os.Args[1:]...), Commit: commitOf(cmd)}}
	}
	return run
}

// commitOf returns the git commit that the command's first file is checked out at, or "".
func commitOf(cmd *cobra.Command) string {
	files, _ := cmd.Flags().GetStringArray("filename") // not every command takes files
	if len(files) == 0 || files[0] == "-" {
		return ""
	}
	dir := files[0]
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	// Without git, or outside a repository, there is none.
	commit, _ := exec.CommandContext(cmd.Context(), "git", "-C", dir, "describe", "--always", "--dirty", "--exclude=*").Output()
	return strings.TrimSpace(string(commit))
}

// targetFlag is --target.
type targetFlag plan.Target

func (t *targetFlag) String() string { return string(*t) }

func (*targetFlag) Type() string { return "string" }

func (t *targetFlag) Set(value string) error {
	if target := plan.Target(value); target != plan.Direct && target != plan.Terraform {
		return fmt.Errorf("give %s or %s", plan.Direct, plan.Terraform)
	}
	*t = targetFlag(value)
	return nil
}

func (f *changeFlags) registerStranding(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.AllowStrandedPods, "allow-stranded-pods", false, "go ahead although no pool could take some running pods afterwards")
}
