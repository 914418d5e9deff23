package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/run/fleet"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// inputFlags say what to render.
type inputFlags struct {
	cluster      clusterFlags
	files        []string
	interruption bool
	accountID    string
	kopsVersion  string
	strict       bool
	// runsKops is set by a command that has kops make what is missing, so that a fact which is assumed until then needs no warning.
	runsKops bool
	// quiet is set by a command that renders only to add a pause, and so has no use for the warnings.
	quiet bool
}

func (f *inputFlags) register(cmd *cobra.Command) {
	f.registerLive(cmd)
	f.registerFacts(cmd)
}

func (f *inputFlags) registerFacts(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.accountID, "account-id", "", "the cluster's AWS account")
	cmd.Flags().StringVar(&f.kopsVersion, "kops-version", "", "the version of kops that updates the cluster, such as 1.36.2")
}

// registerLive leaves out the flags that stand in for facts.
func (f *inputFlags) registerLive(cmd *cobra.Command) {
	f.cluster.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a file or folder of kops specs, configs and facts, or - for standard input; may be repeated")
	flags.BoolVar(&f.interruption, "interruption", false, "add the interruption queue, its rules, the permissions and the setting; =false turns them off")
	flags.BoolVar(&f.strict, "strict", false, "make warnings errors")
}

// read returns an input for each cluster that the flags name.
func (f *inputFlags) read(cmd *cobra.Command) ([]*generator.Input, error) {
	if len(f.files) == 0 && f.cluster.clusterName() == "" {
		return nil, errors.New("there is no input; pass -f with a cluster spec, or --name and --state")
	}
	sources, err := fleet.ReadSources(cmd.Context(), f.files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	// The environment names a cluster only for files that have none, so that a render from files stays offline.
	if f.cluster.name == "" && f.cluster.clusterName() != "" {
		if files := gather.Scan(sources); len(files.ClusterNames()) == 0 && !files.Broken() {
			f.cluster.name = f.cluster.clusterName()
		}
	}
	return f.load(cmd, sources)
}

// load returns the inputs in sources, with the flags applied. If a flag asks for it, the state store adds what they lack.
func (f *inputFlags) load(cmd *cobra.Command, sources []generator.Source) ([]*generator.Input, error) {
	if f.cluster == (clusterFlags{}) {
		return f.loadFiles(cmd, sources)
	}
	files := gather.Scan(sources)
	names := files.ClusterNames()
	if files.Broken() || f.cluster.state == "" && len(names) > 0 {
		inputs, err := f.loadFiles(cmd, sources)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(inputs, func(in *generator.Input) bool { return in.ClusterName() != f.cluster.name }), files.Check(f.cluster.name)
	}
	if f.cluster.name != "" || len(names) == 0 {
		names = []string{f.cluster.name}
	}
	clusters := make([]*state.Cluster, len(names))
	for i, name := range names {
		var err error
		if clusters[i], err = (&clusterFlags{name, f.cluster.state}).open(cmd.Context()); err != nil {
			return nil, err
		}
	}
	return gather.Query{Files: files, Options: f.options(cmd)}.Inputs(cmd.Context(), clusters...)
}

func (f *inputFlags) loadFiles(cmd *cobra.Command, sources []generator.Source) ([]*generator.Input, error) {
	inputs, err := generator.Load(sources...)
	for _, in := range inputs {
		f.options(cmd)(in)
	}
	return inputs, err
}

// open reads the files, and the cluster of the state store that they are for.
func (f *inputFlags) open(cmd *cobra.Command) (*state.Cluster, gather.Files, error) {
	sources, err := fleet.ReadSources(cmd.Context(), f.files, cmd.InOrStdin())
	if err != nil {
		return nil, gather.Files{}, err
	}
	cluster, err := f.cluster.open(cmd.Context())
	return cluster, gather.Scan(sources), err
}

// renderer returns what renders a cluster of the state store, with the files and with the facts of the moment.
// However often it renders, it prints each warning once.
func (f *inputFlags) renderer(cmd *cobra.Command, files gather.Files) change.Renderer {
	printed := map[string]bool{}
	return func(ctx context.Context, cluster *state.Cluster) (*addons.Package, error) {
		if files.HaveFacts(cluster.Name) {
			return nil, fmt.Errorf("the files hold Facts, which may be stale; leave them out, since %s gathers its own", cmd.Name())
		}
		cluster.ReadNodes(ctx)
		inputs, err := gather.Query{Files: files, Options: f.options(cmd)}.Inputs(ctx, cluster)
		if err != nil {
			return nil, err
		}
		var warnings strings.Builder
		outcomes := fleet.Render(ctx, inputs, io.Discard)
		if result := outcomes[0].Result; f.runsKops && result != nil {
			result.Warnings = slices.DeleteFunc(result.Warnings, func(w generator.Problem) bool { return w.Code == resolve.AssumedFact })
		}
		packages, err := fleet.Report(&warnings, outcomes)
		for line := range strings.Lines(warnings.String()) {
			if !printed[line] && !f.quiet {
				cmd.PrintErr(line)
			}
			printed[line] = true
		}
		if err != nil {
			return nil, err
		}
		return packages[0], nil
	}
}

func (f *inputFlags) options(cmd *cobra.Command) func(*generator.Input) {
	return func(in *generator.Input) {
		in.AccountID, in.KopsVersion, in.Strict = f.accountID, f.kopsVersion, f.strict
		if cmd.Flags().Changed("interruption") {
			in.Interruption = &f.interruption
		}
	}
}
