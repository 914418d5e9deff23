package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/fleet"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/update"
)

type updateFlags struct {
	input    inputFlags
	access   state.Access
	options  update.Options
	target   targetFlag
	exitCode bool
}

func newUpdateCommand() *cobra.Command {
	var f updateFlags
	cmd := &cobra.Command{
		Use:   "update",
		Short: "Bring a cluster's AWS resources and published package up to date",
		Long: `Bring a cluster's AWS resources and published package up to date. Without --yes it shows what would change.

It reads the cluster from kops's state store, renders its package, grants in AWS, publishes, and only
then revokes. It stores the config, so later runs need no flag or file but to change it, and it ends by
saying what to run next. If it is stopped, run it again. Run it after every kops update cluster.`,
		Example: `  # Turn on interruption handling: preview, then apply
  kops-karpenter update --name prod.example.com --state s3://state --interruption
  kops-karpenter update --name prod.example.com --state s3://state --interruption --yes

  # Replace the stored config
  kops-karpenter update --name prod.example.com --state s3://state -f addon.yaml --yes

  # In CI: exit with status 2 if anything has drifted
  kops-karpenter update --name prod.example.com --state s3://state --exit-code

  # Leave the AWS resources to Terraform, with the module in out/prod.example.com/terraform
  kops-karpenter update --name prod.example.com --state s3://state --target terraform --yes`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.input.register(cmd)
	registerKubeFlags(cmd, &f.access)
	registerChangeFlags(cmd, &f.options.Yes, &f.options.AllowPoolDeletion)
	f.target.register(cmd, "who changes the AWS resources")
	cmd.Flags().StringVar(&f.options.Out, "out", "out", "with --target terraform, write the package to this folder, under its cluster's name")
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit with status 2 if there is anything to change")
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
	return cmd
}

func (f *updateFlags) run(cmd *cobra.Command) error {
	switch {
	case f.exitCode && f.options.Yes:
		return errors.New("--exit-code is for a preview; pass it or --yes")
	case cmd.Flags().Changed("out") && f.target.Target != update.Terraform:
		return errors.New("--out is for --target terraform; to write the package, use render")
	}
	cluster, inputs, err := f.input.readLive(cmd)
	if err != nil {
		return err
	}
	packages, err := fleet.Report(cmd.ErrOrStderr(), fleet.Render(cmd.Context(), inputs, cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	o := f.options
	o.Target, o.Connect, o.Now = f.target.Target, f.access.Connect, time.Now
	o.Results, o.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
	changed, err := update.Run(cmd.Context(), cluster, packages[0], o)
	if err == nil && changed && f.exitCode {
		return errFound
	}
	return err
}

func registerChangeFlags(cmd *cobra.Command, yes, allowPoolDeletion *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "make the changes; without it, only show them")
	cmd.Flags().BoolVar(allowPoolDeletion, "allow-pool-deletion", false, "let a NodePool go, and all its nodes with it")
}

// targetFlag is --target.
type targetFlag struct{ update.Target }

func (t *targetFlag) register(cmd *cobra.Command, usage string) {
	t.Target = update.Direct
	cmd.Flags().Var(t, "target", usage+": direct or terraform")
	targets := []string{string(update.Direct), string(update.Terraform)}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("target", cobra.FixedCompletions(targets, cobra.ShellCompDirectiveNoFileComp)))
}

func (t *targetFlag) String() string { return string(t.Target) }

func (*targetFlag) Type() string { return "string" }

func (t *targetFlag) Set(value string) error {
	if t.Target = update.Target(value); t.Target != update.Direct && t.Target != update.Terraform {
		return fmt.Errorf("give %s or %s", update.Direct, update.Terraform)
	}
	return nil
}
