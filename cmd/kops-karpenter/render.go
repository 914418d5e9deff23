package main

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/run/fleet"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

type renderOptions struct {
	input  inputFlags
	out    string
	output outputFlag
	check  bool
}

func newRenderCommand() *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Render the Karpenter package of each cluster",
		Long: `Render the Karpenter package of each cluster: the addon as a kops channel, its IAM policies,
and its cloud tasks. It changes nothing in AWS or in the cluster.

From files it needs no credentials. A fact that only the live cluster knows is then assumed,
with a warning, and the package is for review only. If any cluster is refused, nothing is written.`,
		Example: `  # Print the manifests
  kops-karpenter render -f cluster.yaml --interruption

  # Write each cluster's package to packages/<cluster>/
  kops-karpenter render -f clusters/ --out packages

  # In CI: exit with status 2, and say why, if a committed package is stale
  kops-karpenter render -f clusters/ --out packages --check

  # Take the spec and the facts from the state store and AWS
  kops-karpenter render --name prod.example.com --state s3://state --out packages`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.input.register(cmd)
	cmd.Flags().StringVar(&o.out, "out", "", "write each package to this folder, under its cluster's name")
	o.output.register(cmd, "what to print without --out: yaml for the manifests, json for all of the package", "yaml", "json")
	cmd.Flags().BoolVar(&o.check, "check", false, "write nothing, and exit with status 2 if a package under --out is stale")
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
	return cmd
}

func (o *renderOptions) run(cmd *cobra.Command) error {
	switch err := o.output.check(); {
	case err != nil:
		return err
	case o.out != "" && cmd.Flags().Changed("output"):
		return errors.New("--output says what to print, and with --out nothing is printed; pass one of them")
	case o.check && o.out == "":
		return errors.New("--check needs --out, the folder that holds the packages")
	}
	inputs, err := o.input.read(cmd)
	if err != nil {
		return err
	}
	packages, err := fleet.Report(cmd.ErrOrStderr(), fleet.Render(cmd.Context(), inputs, cmd.ErrOrStderr()))
	switch {
	case o.check:
		return o.checkPackages(cmd, packages, fleet.Orphans(o.out, inputs), err)
	case err != nil:
		return err
	case o.out != "":
		return o.write(cmd, inputs, packages)
	case o.output.format == "json":
		return fleet.PrintJSON(cmd.OutOrStdout(), packages)
	default:
		return fleet.PrintManifests(cmd.OutOrStdout(), packages)
	}
}

// checkPackages checks the clusters that rendered even if others did not.
func (o *renderOptions) checkPackages(cmd *cobra.Command, packages []*addons.Package, orphans []string, renderErr error) error {
	// Only a warning, since the input may be one part of the fleet.
	for _, orphan := range orphans {
		cmd.PrintErrf("warning: %s is the package of no cluster in the input; remove it, if its cluster is gone\n", orphan)
	}
	if len(orphans) > 0 && o.input.strict {
		renderErr = errors.Join(renderErr, errors.New("with --strict, each package under --out needs its cluster in the input"))
	}
	stale, err := fleet.Check(cmd.OutOrStdout(), o.out, packages)
	if err := errors.Join(renderErr, err); err != nil || !stale {
		return err
	}
	cmd.PrintErrln("To bring the packages up to date, run the same command without --check.")
	return errFound
}

func (o *renderOptions) write(cmd *cobra.Command, inputs []*generator.Input, packages []*addons.Package) error {
	if err := fleet.Write(o.out, packages); err != nil {
		return err
	}
	for _, p := range packages {
		// A package that others deliver is kept in git, and is never published from there.
		if in := lists.First(inputs, func(in *generator.Input) bool { return in.ClusterName() == p.Cluster }); in.FactsLookedUp && p.Delivery == "" {
			if err := store.WriteOrigin(filepath.Join(o.out, p.Cluster), p, in.Published); err != nil {
				return err
			}
		}
		cmd.PrintErrf("wrote %s (%s mode, kops %s, Karpenter %s)\n", filepath.Join(o.out, p.Cluster), p.Mode, p.KopsVersion, p.KarpenterVersion)
	}
	return nil
}
