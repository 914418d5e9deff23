package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/status"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func newStatusCommand() *cobra.Command {
	var flags statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the pools, the queue, and what is published, shipped and live",
		Long: `Show the mode and versions, the controller, the queue, the revisions that are
published, shipped and live, and each pool's nodes and limits. It changes nothing,
and shows what it can when the state store, AWS or the cluster is out of reach.

Exit status: 0 if all was read, and 1 if something was not. With --exit-code it is
2 while something that is published has yet to be shipped, or to reach the cluster.`,
		Example: `  kops-karpenter status --name prod.example.com --state s3://state

  # Change the config that is in force.
  kops-karpenter status --config > addon.yaml
  kops-karpenter apply -f addon.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.complete(); err != nil {
				return err
			}
			if flags.config {
				return flags.printConfig(cmd)
			}
			return flags.printStatus(cmd)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.exitCode, "exit-code", false, "exit with 2 while anything is pending")
	cmd.Flags().BoolVar(&flags.config, "config", false, "print the stored config instead, which needs only the state store")
	cmd.MarkFlagsMutuallyExclusive("exit-code", "config")
	return cmd
}

type statusFlags struct {
	reportFlags
	exitCode, config bool
}

func (f *statusFlags) printStatus(cmd *cobra.Command) error {
	s, _, err := state.Read(cmd.Context(), f.sources, state.ForStatus())
	if err != nil {
		return err
	}
	report := status.Of(s, time.Now())
	switch err := f.write(cmd, report); {
	case err != nil:
		return err
	case f.exitCode && len(report.Pending) > 0:
		return errFound
	case len(report.NotSeen) > 0:
		return errors.New("not everything could be read; the report says why")
	}
	return nil
}

func (f *statusFlags) printConfig(cmd *cobra.Command) error {
	ctx := store.WithTimeout(cmd.Context(), f.sources.Timeout)
	cluster, err := f.cluster.open(ctx)
	if err != nil {
		return err
	}
	folder, err := cluster.Folder(ctx)
	if err != nil {
		return err
	}
	published, err := folder.Package()
	if err != nil {
		return err
	}
	if published == nil {
		return fmt.Errorf("%s has no stored config, since nothing is published; `%s` stores the first", cluster.Name, cluster.Commands.Ours("apply", "--yes"))
	}
	config := published.Files[addons.ConfigFile]
	if f.output.format == "json" {
		if config, err = yaml.YAMLToJSON(config); err != nil {
			return err
		}
		config = append(config, '\n')
	}
	_, err = cmd.OutOrStdout().Write(config)
	return err
}
