package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// reportFlags are those of the commands that only read a cluster, and print a report.
type reportFlags struct {
	cluster clusterFlags
	sources state.Sources
	output  outputFlag
}

func (f *reportFlags) register(cmd *cobra.Command) {
	f.cluster.register(cmd)
	registerKubeFlags(cmd, &f.sources.Kube)
	f.sources.Kube.UseCurrentContext = true
	cmd.Flags().Lookup("context").Usage = "the kubeconfig's context (default: the current one)"
	f.output.register(cmd, "text or json", "text", "json")
	cmd.Flags().DurationVar(&f.sources.Timeout, "timeout", state.DefaultTimeout, "how long to wait for each answer")
}

func (f *reportFlags) complete() error {
	errs := []error{f.output.check()}
	f.sources.Cluster, f.sources.StateStore = f.cluster.clusterName(), f.cluster.stateStore()
	if f.sources.Cluster == "" {
		errs = append(errs, errors.New("no cluster is named; pass --name, or set KOPS_CLUSTER_NAME"))
	}
	if f.sources.Timeout <= 0 {
		errs = append(errs, errors.New("--timeout must be more than 0"))
	}
	return errors.Join(errs...)
}

// outputFlag is --output.
type outputFlag struct {
	format  string
	formats []string
}

// register makes the first of the formats the default.
func (f *outputFlag) register(cmd *cobra.Command, usage string, formats ...string) {
	f.formats = formats
	cmd.Flags().StringVarP(&f.format, "output", "o", formats[0], usage)
	completeWith(cmd, "output", formats...)
}

func (f *outputFlag) check() error {
	if slices.Contains(f.formats, f.format) {
		return nil
	}
	return fmt.Errorf("--output: %q is not a format; give %s", f.format, strings.Join(f.formats, " or "))
}

// completeWith has the shell offer some words for a flag.
func completeWith(cmd *cobra.Command, flag string, words ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

type writableReport interface {
	WriteText(io.Writer) error
	WriteJSON(io.Writer) error
}

func (f *reportFlags) write(cmd *cobra.Command, report writableReport) error {
	if f.output.format == "json" {
		return report.WriteJSON(cmd.OutOrStdout())
	}
	return report.WriteText(cmd.OutOrStdout())
}
