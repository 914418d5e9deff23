package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/store"
	"github.com/kops-karpenter/kops-karpenter/internal/teardown"
	"github.com/kops-karpenter/kops-karpenter/internal/update"
)

type deleteFlags struct {
	cluster   clusterFlags
	access    state.Access
	options   teardown.Options
	target    targetFlag
	cloudOnly bool
	region    string
}

func newDeleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Remove all that kops-karpenter has made for a cluster",
		Long: `Remove all that kops-karpenter has made for a cluster. Without --yes it shows the steps.

It stops delivery, has Karpenter drain the nodes of our pools, gives the patches back or removes the
controller, and then deletes the AWS resources and the published package. The CRDs stay.
It needs the cluster's API. If it is stopped, run it again.`,
		Example: `  # See the steps, then take them.
  kops-karpenter delete --name prod.example.com --state s3://state
  kops-karpenter delete --name prod.example.com --state s3://state --yes

  # After kops delete cluster, which leaves managed policies behind.
  kops-karpenter delete --name prod.example.com --state s3://state --region eu-west-1 --yes`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.options.Results, f.options.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			f.options.KeepAWS = f.target.Target == update.Terraform
			return f.run(cmd.Context())
		},
	}
	f.cluster.register(cmd)
	registerKubeFlags(cmd, &f.access)
	registerChangeFlags(cmd, &f.options.Yes, &f.options.AllowPoolDeletion)
	f.target.register(cmd, "who deletes the AWS resources")
	cmd.Flags().DurationVar(&f.options.Timeout, "timeout", 15*time.Minute, "how long to wait for nodes to go, and for the controller to roll")
	cmd.Flags().BoolVar(&f.cloudOnly, "cloudonly", false, "do without the cluster's API, and leave our objects and patches in the cluster")
	cmd.Flags().StringVar(&f.region, "region", "", "the region of a cluster that is no longer in the state store")
	return cmd
}

func (f *deleteFlags) run(ctx context.Context) error {
	c, err := f.cluster.open(ctx)
	if errors.Is(err, store.ErrNoCluster) {
		if f.region == "" {
			return fmt.Errorf("%w\nIf kops has deleted it, pass --region to remove what is left in AWS", err)
		}
		aws, err := cloud.New(ctx, f.region)
		if err != nil {
			return err
		}
		return teardown.Leftovers(ctx, f.cluster.clusterName(), aws, f.options)
	}
	if err != nil {
		return err
	}
	if f.region != "" {
		return fmt.Errorf("--region is for a cluster that kops has deleted, and %s is still in %s", c.Name, c.State)
	}
	var client *state.Client
	if !f.cloudOnly {
		if client, err = f.access.Connect(c.Name); err != nil {
			return fmt.Errorf("%w\nIf the cluster is down for good, pass --cloudonly", err)
		}
	}
	return teardown.Run(ctx, c, client, f.options)
}
