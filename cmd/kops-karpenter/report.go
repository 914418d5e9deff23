package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// reportFlags are those of the commands that only read a cluster, and print a report.
type reportFlags struct {
	cluster clusterFlags
	sources state.Sources
	output  string
}

func (f *reportFlags) register(cmd *cobra.Command) {
	f.cluster.register(cmd)
	registerKubeFlags(cmd, &f.sources.Kube)
	f.sources.Kube.UseCurrentContext = true
	cmd.Flags().Lookup("context").Usage = "the kubeconfig's context (default: the current one)"
	cmd.Flags().StringVarP(&f.output, "output", "o", "text", "text or json")
	cmd.Flags().DurationVar(&f.sources.Timeout, "timeout", state.DefaultTimeout, "how long to wait for each answer")
}

func (f *reportFlags) complete() error {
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
	return errors.Join(errs...)
}

type writableReport interface {
	WriteText(io.Writer) error
	WriteJSON(io.Writer) error
}

func (f *reportFlags) write(cmd *cobra.Command, report writableReport) error {
	if f.output == "json" {
		return report.WriteJSON(cmd.OutOrStdout())
	}
	return report.WriteText(cmd.OutOrStdout())
}
