package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/update"
)

func newPublishCommand() *cobra.Command {
	var (
		cluster clusterFlags
		access  state.Access
		to      string
		options = update.Options{Now: time.Now}
	)
	cmd := &cobra.Command{
		Use:   "publish DIR",
		Short: "Publish a rendered package",
		Long: `Publish a rendered package. Without --yes it shows what would change.

By default the package goes to its cluster, with the checks that update makes. AWS is not changed,
and must already have what the package needs. With --to it goes to any path that kops can write.
A package that assumes a fact, or whose manifests have been edited, is refused.`,
		Example: `  # Render, apply the Terraform module, publish.
  kops-karpenter render --name prod.example.com --state s3://state --out out
  terraform apply
  kops-karpenter publish out/prod.example.com --yes

  # Keep the channel in another bucket.
  kops-karpenter publish out/prod.example.com --to s3://addons/prod/kops-karpenter --yes`,
		Args: oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Results, options.Progress, options.Connect = cmd.OutOrStdout(), cmd.ErrOrStderr(), access.Connect
			return update.Publish(cmd.Context(), args[0], update.Destination{To: to, Name: cluster.name, State: cluster.state, DefaultState: cluster.stateStore()}, options)
		},
	}
	cluster.register(cmd)
	cmd.Flag("name").Usage = "refuse a package that is not for this cluster"
	cmd.Flag("state").Usage = "kops's state store (default: the one that holds the package's configBase, or else $KOPS_STATE_STORE)"
	registerKubeFlags(cmd, &access)
	registerChangeFlags(cmd, &options.Yes, &options.AllowPoolDeletion)
	cmd.Flags().StringVar(&to, "to", "", "the folder to publish in, such as s3://bucket/path (default: the cluster's)")
	return cmd
}
