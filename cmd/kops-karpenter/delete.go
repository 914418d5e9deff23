package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

type deleteFlags struct {
	cluster clusterFlags
	change  changeFlags
	region  string
}

func newDeleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Remove all that kops-karpenter has made for a cluster",
		Long: `Remove all that kops-karpenter has made for a cluster. Without --yes it shows the steps.

It stops delivery, has Karpenter drain the nodes of our pools, removes our patches or the
controller, and then deletes the AWS resources and the published package. The CRDs stay.
It needs the cluster's API. If it is stopped, run it again.`,
		Example: `  # See the steps, then take them.
  kops-karpenter delete --name prod.example.com --state s3://state
  kops-karpenter delete --name prod.example.com --state s3://state --yes

  # After kops delete cluster, which leaves managed policies behind.
  kops-karpenter delete --name prod.example.com --state s3://state --region eu-west-1 --yes`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.cluster.register(cmd)
	f.change.register(cmd)
	f.change.registerTarget(cmd, "who deletes the AWS resources: direct or terraform (default: as before, or else as for kops's own resources)")
	f.change.registerTimeout(cmd, "how long to wait for nodes to go, and for the controller to roll")
	cmd.Flags().BoolVar(&f.change.Kube.CloudOnly, "cloudonly", false, "do without the cluster's API, and leave our objects and patches in the cluster")
	cmd.Flags().StringVar(&f.region, "region", "", "the region of a cluster that is no longer in the state store")
	return cmd
}

func (f *deleteFlags) run(cmd *cobra.Command) error {
	ctx, run := cmd.Context(), f.change.runFor(cmd)
	c, err := f.cluster.open(ctx)
	if errors.Is(err, store.ErrNoCluster) {
		if f.region == "" {
			return fmt.Errorf("%w\nIf kops has deleted it, pass --region to remove what is left in AWS", err)
		}
		aws, err := cloud.New(ctx, f.region)
		if err != nil {
			return err
		}
		return run.CleanUp(ctx, f.cluster.clusterName(), aws)
	}
	if err != nil {
		return err
	}
	if f.region != "" {
		return fmt.Errorf("--region is for a cluster that kops has deleted, and %s is still in %s", c.Name, c.State)
	}
	return run.Delete(ctx, c)
}
