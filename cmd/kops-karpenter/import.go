package main

import (
	"cmp"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/run/fleet"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/run/importer"
)

type importFlags struct {
	input   inputFlags
	request importer.Request
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Print a config that takes over your pools, or a Helm installation",
		Long: `Print a config that takes over your NodePools, EC2NodeClasses and NodeOverlays, under the same
names and with no node replaced. It changes nothing: pass the config to apply.

It reads them from the files, or from the cluster if the files hold none. The values of Karpenter's Helm
chart become the controller's settings, wherever they are kept: in a values file, a Flux HelmRelease, an
Argo CD Application or the live release. The config includes the one that is in force, which is the one in
the files or else the stored one. Standard error says what was read, what was skipped and what was not kept.

Exit status: 0 if applying the config replaces no node, 2 if it does or may, and 1 if there is no config.`,
		Example: `  # From the cluster
  kops-karpenter import --name prod.example.com --state s3://state > addon.yaml

  # From files, added to the config that you keep in git
  kops-karpenter import --name prod.example.com --state s3://state -f pools/ -f addon.yaml > addon.new.yaml

  # From a GitOps folder, with its HelmRelease or Application
  kops-karpenter import --name prod.example.com --state s3://state -f clusters/prod/ > addon.yaml

  # Offline, for pools that were written for another cluster
  kops-karpenter import -f cluster.yaml -f eks-pools.yaml --instance-group workers`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.input.cluster.register(cmd)
	f.input.registerFacts(cmd)
	registerKubeFlags(cmd, &f.request.Access)
	cmd.Flags().StringArrayVarP(&f.input.files, "filename", "f", nil, "a file or folder with what to import, or with kops specs, configs and facts, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&f.request.InstanceGroup, "instance-group", "", "the InstanceGroup of each class that names none")
	return cmd
}

func (f *importFlags) run(cmd *cobra.Command) (err error) {
	debug.SetGCPercent(300) // an import renders several times, and keeps little of each
	request, cluster := f.request, f.input.cluster
	if request.Files, err = fleet.ReadSources(cmd.Context(), f.input.files, cmd.InOrStdin()); err != nil {
		return err
	}
	// As for render, the environment names a cluster only for files that have none.
	inFiles := gather.Scan(request.Files).ClusterNames()
	if len(inFiles) == 1 {
		cluster.name = cmp.Or(cluster.name, inFiles[0])
	}
	if cluster.state != "" || len(inFiles) == 0 && (cluster.clusterName() != "" || len(request.Files) == 0) {
		if request.Stored, err = cluster.open(cmd.Context()); err != nil {
			return err
		}
		cluster.name = request.Stored.Name
	}
	request.Name, request.Options = cluster.name, f.input.options(cmd)

	result, err := importer.Run(cmd.Context(), request)
	if err != nil {
		return err
	}
	if _, err := cmd.OutOrStdout().Write(result.Config); err != nil {
		return err
	}
	cmd.PrintErr(result.Describe())
	if len(result.Costs) > 0 {
		return errFound
	}
	return nil
}
