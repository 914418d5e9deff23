package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/doctor"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func newDoctorCommand() *cobra.Command {
	var flags doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find the broken link, and say why a node will not go away",
		Long: `Check the interruption chain, the delivery of the addon, NodeClaims against their
instances, and the nodes that should be gone. It reads the state store, AWS and the
cluster, and changes nothing. Each finding has its evidence and its fix.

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
	cmd.AddCommand(newDoctorNodeCommand())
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

type doctorFlags struct {
	cluster clusterFlags
	sources state.Sources
	options doctor.Options
	ignore  []string
	output  string
}

func (f *doctorFlags) register(cmd *cobra.Command) {
	f.cluster.register(cmd)
	registerKubeFlags(cmd, &f.sources.Kube)
	f.sources.Kube.UseCurrentContext = true
	cmd.Flags().Lookup("context").Usage = "the kubeconfig's context (default: the current one)"
	cmd.Flags().StringVarP(&f.output, "output", "o", "text", "text or json")
	cmd.Flags().StringSliceVar(&f.ignore, "ignore", nil, "the `codes` of findings to leave out")
	cmd.Flags().DurationVar(&f.options.MinAge, "min-age", doctor.DefaultMinAge, "how long a state that may pass by itself must have lasted")
	cmd.Flags().DurationVar(&f.sources.Timeout, "timeout", state.DefaultTimeout, "how long to wait for each answer")
}

func (f *doctorFlags) complete() error {
	var errs []error
	f.sources.Cluster, f.sources.StateStore = f.cluster.clusterName(), f.cluster.stateStore()
	if f.sources.Cluster == "" {
		errs = append(errs, errors.New("no cluster is named; pass --name, or set KOPS_CLUSTER_NAME"))
	}
	if f.output != "text" && f.output != "json" {
		errs = append(errs, fmt.Errorf("--output: %q is neither text nor json", f.output))
	}
	if f.sources.Timeout <= 0 {
		errs = append(errs, errors.New("--timeout must be more than 0"))
	}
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
	report, err := doctor.Run(cmd.Context(), f.sources, f.options)
	if err != nil {
		return err
	}
	write := report.WriteText
	if f.output == "json" {
		write = report.WriteJSON
	}
	switch err := write(cmd.OutOrStdout()); {
	case err != nil:
		return err
	case len(report.Findings) > 0:
		return errFound
	case len(report.NotChecked) > 0:
		return errors.New("some checks could not be made; the report says why")
	}
	return nil
}
