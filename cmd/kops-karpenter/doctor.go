package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func newDoctorCommand() *cobra.Command {
	var flags doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find the broken link, and say why a node does not come or will not go",
		Long: `Check the interruption chain, the delivery of the addon, NodeClaims against their
instances, the pods that wait for a node, and the nodes that should be gone. It reads
the state store, AWS and the cluster, and changes nothing. Each finding has its
evidence and its fix.

Exit status: 0 if all was checked and is well, 2 if there are problems, and 1 if
there are none but something could not be checked.`,
		Example: `  kops-karpenter doctor --name prod.example.com --state s3://state

  # For a monitor, on a cluster whose budgets close during office hours.
  kops-karpenter doctor -o json --ignore budget-scheduled`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.register(cmd)
	cmd.Flags().DurationVar(&flags.options.IdleAge, "idle-age", doctor.DefaultIdleAge, "the same as --min-age, for a node that may be running a job or waiting for its turn")
	cmd.AddCommand(newDoctorNodeCommand(), newDoctorPodCommand())
	return cmd
}

func newDoctorNodeCommand() *cobra.Command {
	var flags doctorFlags
	cmd := &cobra.Command{
		Use:   "node NAME",
		Short: "Explain what keeps one node",
		Long: `Explain what keeps one node, whether or not it is due to go. NAME is that of a Node
or a NodeClaim, or the ID of an instance. The exit status is 2 if something holds it.`,
		Example: `  kops-karpenter doctor node i-0123456789abcdef0 --name prod.example.com`,
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.sources.Node = args[0]; args[0] == "" {
				return errors.New("the node's name is empty")
			}
			return flags.run(cmd)
		},
	}
	flags.register(cmd)
	return cmd
}

func newDoctorPodCommand() *cobra.Command {
	var flags doctorFlags
	var namespace string
	cmd := &cobra.Command{
		Use:   "pod NAME",
		Short: "Explain why one pod has no node",
		Long: `Explain why one pod has no node, pool by pool. NAME may be NAMESPACE/NAME. Without a
namespace, the pod is looked for in all. The exit status is 2 if no node is coming.`,
		Example: `  kops-karpenter doctor pod shop/web-5d8f7c9b6-x7k2p --name prod.example.com`,
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			// kubectl prints a pod as pod/NAME.
			parts := strings.Split(strings.TrimPrefix(args[0], "pod/"), "/")
			if namespace != "" {
				parts = slices.Insert(parts, 0, namespace)
			}
			if len(parts) > 2 || slices.Contains(parts, "") {
				return fmt.Errorf("%q does not name a pod; give NAME, with or without --namespace, or NAMESPACE/NAME", args[0])
			}
			flags.sources.Pod = strings.Join(parts, "/")
			return flags.run(cmd)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the pod's namespace (default: any)")
	return cmd
}

type doctorFlags struct {
	reportFlags
	options doctor.Options
	ignore  []string
}

func (f *doctorFlags) register(cmd *cobra.Command) {
	f.reportFlags.register(cmd)
	cmd.Flags().StringSliceVar(&f.ignore, "ignore", nil, "the `codes` of findings to leave out")
	cmd.Flags().DurationVar(&f.options.MinAge, "min-age", doctor.DefaultMinAge, "how long a state that may pass by itself must have lasted")
}

func (f *doctorFlags) complete() error {
	errs := []error{f.reportFlags.complete()}
	if f.options.MinAge < 0 || f.options.IdleAge < 0 {
		errs = append(errs, errors.New("--min-age and --idle-age cannot be negative"))
	}
	var err error
	if f.options.Ignore, err = doctor.ParseCodes(f.ignore); err != nil {
		errs = append(errs, fmt.Errorf("--ignore: %w", err))
	}
	return errors.Join(errs...)
}

func (f *doctorFlags) run(cmd *cobra.Command) error {
	if err := f.complete(); err != nil {
		return err
	}
	report, err := f.examine(cmd.Context())
	if err != nil {
		return err
	}
	switch err := f.write(cmd, report); {
	case err != nil:
		return err
	case len(report.Findings) > 0:
		return errFound
	case len(report.NotChecked) > 0:
		return errors.New("some checks could not be made; the report says why")
	}
	return nil
}

// examine reads the cluster and examines it, or just the node or pod that was asked about.
func (f *doctorFlags) examine(ctx context.Context) (*doctor.Report, error) {
	s, _, err := state.Read(ctx, f.sources, state.ForDoctor(f.sources))
	switch f.options.Now = time.Now(); {
	case err != nil:
		return nil, err
	case f.sources.Node != "":
		return doctor.ExamineNode(s, f.sources.Node, f.options)
	case f.sources.Pod != "":
		return doctor.ExaminePod(s, f.sources.Pod, f.options)
	}
	return doctor.Examine(s, f.options), nil
}
