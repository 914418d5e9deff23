package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

type publishFlags struct {
	cluster clusterFlags
	change  changeFlags
	to      string
}

func newPublishCommand() *cobra.Command {
	var f publishFlags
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
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.cluster.register(cmd)
	cmd.Flag("name").Usage = "refuse a package that is not for this cluster"
	cmd.Flag("state").Usage = "kops's state store (default: the one that holds the package's configBase, or else $KOPS_STATE_STORE)"
	f.change.register(cmd)
	f.change.registerPublishing(cmd)
	cmd.Flags().StringVar(&f.to, "to", "", "the folder to publish in, such as s3://bucket/path (default: the cluster's)")
	return cmd
}

func (f *publishFlags) run(cmd *cobra.Command, from string) error {
	p, err := store.ReadPackage(cmd.Context(), from)
	if err != nil {
		return suggestPackage(err, from)
	}
	if name := f.cluster.name; name != "" && name != p.Cluster {
		return fmt.Errorf("--name: %s holds the package of %s, not of %s", from, p.Cluster, name)
	}
	_, err = f.change.runFor(cmd).Publish(cmd.Context(), p, change.Destination{Source: from, Folder: f.to, StateStore: f.cluster.state, DefaultStateStore: f.cluster.stateStore()})
	return err
}

// suggestPackage adds to the error for a folder that holds packages, as `render --out` writes one.
func suggestPackage(err error, dir string) error {
	inside, _ := fs.Glob(os.DirFS(dir), "*/"+addons.IndexFile) // the pattern is valid
	if !errors.Is(err, fs.ErrNotExist) || len(inside) == 0 {
		return err
	}
	return fmt.Errorf("%w itself; name one of those in it, such as %s", err, filepath.Join(dir, filepath.Dir(inside[0])))
}
