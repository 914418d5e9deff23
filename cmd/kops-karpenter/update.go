package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
)

type updateFlags struct {
	input  inputFlags
	change changeFlags
	wait   bool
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
	f.change.register(cmd)
	f.change.registerPublishing(cmd)
	f.change.registerTarget(cmd, "who changes the AWS resources: direct or terraform (default: as before, or else as for kops's own resources)")
	cmd.Flags().StringVar(&f.change.Out, "out", "", "with --target terraform, write the package to this folder, under its cluster's name (default: as before, or else out)")
	f.change.registerReview(cmd)
	cmd.Flags().BoolVar(&f.wait, "wait", false, "wait until the cluster has what is published and, with --yes, undo hand edits and revoke, as apply does")
	f.change.registerTimeout(cmd, "with --wait, how long to wait for the control plane, and for the controller to roll")
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
	return cmd
}

func (f *updateFlags) run(cmd *cobra.Command) error {
	err := f.change.checkReview()
	run := f.change.runFor(cmd)
	switch {
	case err != nil:
		return err
	case f.wait && run.Kube.CloudOnly:
		return errors.New("--wait needs the cluster's API, and --cloudonly does without it; pass one of them")
	case cmd.Flags().Changed("out") && run.Target != plan.Terraform:
		return errors.New("--out is for --target terraform; to write the package, use render")
	}
	cluster, files, err := f.input.open(cmd)
	if err != nil {
		return err
	}
	update := run.Update
	if f.wait {
		update = run.UpdateAndWait
	}
	return f.change.result(update(cmd.Context(), cluster, f.input.renderer(cmd, files)))
}
