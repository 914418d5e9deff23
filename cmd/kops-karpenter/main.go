// Command kops-karpenter renders, reviews, applies and checks Karpenter for kops clusters on AWS.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/follow"
)

// errFound ends a command that did its work and has reported differences or problems.
var errFound = errors.New("differences or problems found")

func main() {
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := newRootCommand().ExecuteContext(parallel.WithProgress(ctx, os.Stderr))
	if signaled := context.Cause(ctx); signaled != nil && errors.Is(err, context.Canceled) && !errors.Is(err, signaled) {
		err = signaled // a library's words for a cancelled call read like a failure of the server
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
		return 2
	case problem.Has(err, follow.Unfinished):
		fmt.Fprintln(os.Stderr, "Not done: "+err.Error()+".")
		return 2
	case problem.Has(err, plan.FailedOn):
		fmt.Fprint(os.Stderr, describe(err))
		return 2
	default:
		fmt.Fprint(os.Stderr, describe(err))
		return 1
	}
}

// describe gives each problem of the input a line of its own.
func describe(err error) string {
	text := err.Error()
	if _, ok := errors.AsType[generator.Problems](err); ok {
		text = strings.ReplaceAll(text, "\n", "\nerror: ")
	}
	return "error: " + text + "\n"
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kops-karpenter",
		Short:         "Karpenter for kops clusters on AWS: the addon, its IAM and its interruption queue",
		Version:       ownVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newRenderCommand(),
		newDiffCommand(),
		newApplyCommand(),
		newUpdateCommand(),
		newRolloutCommand(),
		newPublishCommand(),
		newImportCommand(),
		newStatusCommand(),
		newDoctorCommand(),
		newDeleteCommand(),
		newVersionCommand(),
	)
	return root
}

// noArguments explains the two usual reasons for a stray argument.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case args[0] == "true" || args[0] == "false":
		return fmt.Errorf("%q stands alone; a flag takes it after an equals sign, as in --interruption=%[1]s", args[0])
	case cmd.Flags().Lookup("filename") != nil:
		return fmt.Errorf("%s takes no argument, and got %q; name files with -f, and a cluster with --name", cmd.Name(), args[0])
	default:
		return fmt.Errorf("%s takes no argument, and got %q", cmd.Name(), args[0])
	}
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one argument, and got %d: %s", cmd.Name(), len(args), cmd.UseLine())
	}
	return nil
}
