package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor"
	"github.com/kops-karpenter/kops-karpenter/internal/run/follow"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func newRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Pause, step through, follow and undo the replacement of nodes",
		Long: `Pause, step through, follow and undo the replacement of drifted nodes, as kubectl rollout does for pods.
Karpenter does the replacing, within the pools' budgets and the PodDisruptionBudgets.
Without the names of pools, a command is about all of them.`,
		Example: `  # Roll out a new image, with one node first
  kops-karpenter apply --pause --yes
  kops-karpenter rollout resume --nodes 1 --yes
  kops-karpenter rollout resume --yes
  kops-karpenter rollout status`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRolloutStatusCommand(), newPauseCommand(), newResumeCommand(), newRestartCommand(), newHistoryCommand(), newUndoCommand())
	return cmd
}

// rolloutFlags are those of the commands that take the names of pools.
type rolloutFlags struct {
	input  inputFlags
	change changeFlags
	minAge time.Duration
}

func (f *rolloutFlags) register(cmd *cobra.Command) {
	f.input.cluster.register(cmd)
	registerKubeFlags(cmd, &f.change.Kube)
}

func (f *rolloutFlags) registerWaiting(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.minAge, "min-age", doctor.DefaultMinAge, "how long a new node may take to join")
	cmd.Flags().DurationVar(&f.change.Timeout, "timeout", 0, "give up after this long, with exit status 2; 0 means never")
}

// follow hands do the run that the flags describe.
func (f *rolloutFlags) follow(cmd *cobra.Command, pools []string, do func(*follow.Run) error) error {
	cluster, err := f.input.cluster.open(cmd.Context())
	if err != nil {
		return err
	}
	return do(&follow.Run{
		// The state store is read again with each look, since someone may pause the rollout meanwhile.
		Sources: state.Sources{Cluster: cluster.Name, StateStore: cluster.State, Kube: f.change.Kube, Timeout: 2 * state.DefaultTimeout},
		Pools:   pools, Yes: f.change.Yes, AllowStrandedPods: f.change.AllowStrandedPods, MinAge: f.minAge, Timeout: f.change.Timeout,
		Out: cmd.OutOrStdout(), Terminal: term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb",
	})
}

func (f *rolloutFlags) setPaused(cmd *cobra.Command, pools []string, paused bool) error {
	f.input.quiet = true
	cluster, files, err := f.input.open(cmd)
	if err != nil {
		return err
	}
	return f.change.runFor(cmd).SetPaused(cmd.Context(), cluster, f.input.renderer(cmd, files), pools, paused)
}

func newRolloutStatusCommand() *cobra.Command {
	var f rolloutFlags
	var watch bool
	cmd := &cobra.Command{
		Use:   "status [POOL...]",
		Short: "Follow the replacement until no node is drifted",
		Long: `Follow the replacement until no node is drifted. It names what holds a node, and when a pod will be killed.

Exit status: 0 once no node is drifted, 2 if some are left, as in a paused pool, and 1 if new nodes
do not join, or a drifted node stays because its pods fit no pool.`,
		Example: "  kops-karpenter rollout status workers --timeout 1h",
		RunE: func(cmd *cobra.Command, pools []string) error {
			return f.follow(cmd, pools, func(run *follow.Run) error { return run.Status(cmd.Context(), watch) })
		},
	}
	f.register(cmd)
	f.registerWaiting(cmd)
	cmd.Flags().BoolVar(&watch, "watch", true, "wait for the rollout to finish; =false shows it once")
	return cmd
}

func newPauseCommand() *cobra.Command {
	var f rolloutFlags
	cmd := &cobra.Command{
		Use:   "pause [POOL...]",
		Short: "Stop replacing drifted nodes",
		Long: `Stop replacing drifted nodes, within seconds. Scaling, consolidation and interruptions go on.
The pause is stored, and lasts until rollout resume.`,
		Example: "  kops-karpenter rollout pause --yes",
		RunE:    func(cmd *cobra.Command, pools []string) error { return f.setPaused(cmd, pools, true) },
	}
	f.register(cmd)
	f.change.registerYes(cmd)
	return cmd
}

func newResumeCommand() *cobra.Command {
	var f rolloutFlags
	var nodes int
	cmd := &cobra.Command{
		Use:   "resume [POOL...]",
		Short: "Go on replacing drifted nodes, or replace only a few",
		Long: `Go on replacing drifted nodes. With --nodes it replaces that many, one after the other and the new node first,
waits until their pods run again, and stays paused.`,
		Example: "  kops-karpenter rollout resume workers --nodes 1 --yes",
		RunE: func(cmd *cobra.Command, pools []string) error {
			if !cmd.Flags().Changed("nodes") {
				return f.setPaused(cmd, pools, false)
			}
			if nodes < 1 {
				return errors.New("--nodes must be 1 or more")
			}
			return f.follow(cmd, pools, func(run *follow.Run) error { return run.Step(cmd.Context(), nodes) })
		},
	}
	f.register(cmd)
	f.registerWaiting(cmd)
	f.change.registerYes(cmd)
	cmd.Flags().IntVar(&nodes, "nodes", 0, "replace only this many nodes, and stay paused")
	return cmd
}

func newRestartCommand() *cobra.Command {
	var f rolloutFlags
	cmd := &cobra.Command{
		Use:   "restart [POOL...]",
		Short: "Replace a pool's nodes, with nothing else changed",
		Long: `Replace a pool's nodes, with nothing else changed. It marks each as drifted, so the budgets and a pause apply.
Use it for nodes that kops has marked with kops.k8s.io/needs-update.`,
		Example: "  kops-karpenter rollout restart workers --yes",
		RunE: func(cmd *cobra.Command, pools []string) error {
			return f.follow(cmd, pools, func(run *follow.Run) error { return run.Restart(cmd.Context()) })
		},
	}
	f.change.registerStranding(cmd)
	f.register(cmd)
	f.change.registerYes(cmd)
	return cmd
}
