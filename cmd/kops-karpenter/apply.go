package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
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
		Short: "Preview what kops and this tool would change, and make the cluster match",
		Long: `Preview what kops and this tool would change, and make the cluster match. Use it in place of
kops update cluster. Without --yes it only shows which nodes are replaced, and which pods are hit.

It runs kops, waits for the control plane, restores what was edited or deleted by hand, and then
revokes in AWS what is no longer used. It rolls nothing. If it is stopped, run it again.
A Cluster or InstanceGroups given with -f are previewed as they are, and with --yes stored first.
Flags after -- go to kops update cluster, but for those that would make it a partial update.
kops leaves your kubeconfig as it is, unless one of them asks otherwise.
With --target terraform it changes nothing in AWS, and writes what one terraform apply then carries.`,
		Example: `  # Turn on interruption handling: preview, then apply
  kops-karpenter apply --name prod.example.com --state s3://state --interruption
  kops-karpenter apply --name prod.example.com --state s3://state --interruption --yes

  # After kops edit cluster, or with a newer kops
  kops-karpenter apply --name prod.example.com --state s3://state --kops ./kops-1.37.0 --yes

  # In CI: review a change from git, and later apply just that one
  kops-karpenter apply --name prod.example.com --state s3://state -f prod -o markdown
  kops-karpenter apply --name prod.example.com --state s3://state -f prod --plan 1f0c3a9d2b7e4c65 --yes

  # Pass flags to kops
  kops-karpenter apply --name prod.example.com --state s3://state --yes -- --admin`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return noArguments(cmd, args)
		},
		RunE: func(cmd *cobra.Command, kopsFlags []string) error {
			f.kops.Flags = kopsFlags
			return f.run(cmd, func(run change.Run, cluster *state.Cluster, render change.Renderer, files gather.Files) (*plan.Plan, error) {
				return run.Apply(cmd.Context(), cluster, render, f.kops, files.Specs(cluster.Name))
			})
		},
	}
	f.input.registerLive(cmd)
	f.register(cmd)
	cmd.Flags().BoolVar(&f.change.Pause, "pause", false, "pause the replacement of drifted nodes first, until rollout resume")
	return cmd
}

// register adds the flags that apply shares with rollout undo.
func (f *applyFlags) register(cmd *cobra.Command) {
	f.change.register(cmd)
	f.change.registerPublishing(cmd)
	f.change.registerReview(cmd)
	f.change.registerTarget(cmd, "who changes AWS: direct or terraform (default: as apply last did, or else direct)")
	cmd.Flags().StringVar(&f.change.KopsOut, "out", "", "with --target terraform, the folder for kops's output and our module (default: as before, or else out/terraform)")
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
	cmd.Flags().StringVar(&f.change.ID, "plan", "", "go on only if the plan still has this id, which a preview has shown")
	f.change.registerTimeout(cmd, "how long to wait for the control plane, and for the controller to roll")
	cmd.Flags().StringVar(&f.kops.Path, "kops", "kops", "the kops program to run")
}

func (f *applyFlags) run(cmd *cobra.Command, apply func(change.Run, *state.Cluster, change.Renderer, gather.Files) (*plan.Plan, error)) error {
	if err := f.change.checkReview(); err != nil {
		return err
	}
	if cmd.Flags().Changed("plan") && f.change.ID == "" {
		return errors.New("--plan is empty; give the id that the preview has shown")
	}
	if f.change.KopsOut != "" && f.change.Target != plan.Terraform {
		return errors.New("--out is for --target terraform")
	}
	cluster, files, err := f.input.open(cmd)
	if err != nil {
		return err
	}
	return f.change.result(apply(f.change.runFor(cmd), cluster, f.input.renderer(cmd, files), files))
}
