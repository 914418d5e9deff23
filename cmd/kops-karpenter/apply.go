package main

import (
	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/sys/kopscli"
)

type applyFlags struct {
	input  inputFlags
	change changeFlags
	kops   kopscli.Program
}

func newApplyCommand() *cobra.Command {
	f := applyFlags{input: inputFlags{runsKops: true}}
	cmd := &cobra.Command{
		Use:   "apply [flags] [-- KOPS FLAGS]",
		Short: "Run kops and update in the right order, until the cluster has the change",
		Long: `Run kops and update in the right order, until the cluster has the change. Use it in place of
kops update cluster. Without --yes it shows both previews.

It runs each as often as the change needs, waits for the control plane, applies our patches, and then
revokes in AWS what is no longer used. It rolls nothing. If it is stopped, run it again.
Flags after -- go to kops update cluster, but for those that would make it a partial update.
kops leaves your kubeconfig as it is, unless one of them asks otherwise.
It refuses a cluster that Terraform manages: use update there.`,
		Example: `  # Turn on interruption handling: preview, then apply
  kops-karpenter apply --name prod.example.com --state s3://state --interruption
  kops-karpenter apply --name prod.example.com --state s3://state --interruption --yes

  # After kops edit cluster, or with a newer kops
  kops-karpenter apply --name prod.example.com --state s3://state --kops ./kops-1.37.0 --yes

  # Pass flags to kops
  kops-karpenter apply --name prod.example.com --state s3://state --yes -- --admin`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return noArguments(cmd, args)
		},
		RunE: f.run,
	}
	f.input.registerLive(cmd)
	f.change.register(cmd)
	f.change.registerPublishing(cmd)
	f.change.registerSwitchTarget(cmd)
	f.change.registerTimeout(cmd, "how long to wait for the control plane, and for the controller to roll")
	cmd.Flags().StringVar(&f.kops.Path, "kops", "kops", "the kops program to run")
	return cmd
}

func (f *applyFlags) run(cmd *cobra.Command, kopsFlags []string) error {
	render, err := f.input.renderer(cmd)
	if err != nil {
		return err
	}
	cluster, err := f.input.cluster.open(cmd.Context())
	if err != nil {
		return err
	}
	f.kops.Flags = kopsFlags
	return f.change.runFor(cmd).Apply(cmd.Context(), cluster, render, f.kops)
}
