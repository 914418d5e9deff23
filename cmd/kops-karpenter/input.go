package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/fleet"
)

// inputFlags say what to render.
type inputFlags struct {
	files        []string
	interruption bool
	accountID    string
	kopsVersion  string
	strict       bool
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a file or folder of kops specs, configs and facts, or - for standard input; may be repeated")
	flags.BoolVar(&f.interruption, "interruption", false, "add the interruption queue, its rules, the permissions and the setting; =false turns them off")
	flags.StringVar(&f.accountID, "account-id", "", "the cluster's AWS account")
	flags.StringVar(&f.kopsVersion, "kops-version", "", "the version of kops that updates the cluster, such as 1.36.2")
	flags.BoolVar(&f.strict, "strict", false, "make warnings errors")
}

// read returns an input for each cluster that the flags name.
func (f *inputFlags) read(cmd *cobra.Command) ([]*generator.Input, error) {
	if len(f.files) == 0 {
		return nil, errors.New("there is no input; pass -f with a cluster spec, or --name and --state")
	}
	sources, err := fleet.ReadSources(f.files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	return f.load(cmd, sources)
}

// load returns the inputs in sources, with the flags applied.
func (f *inputFlags) load(cmd *cobra.Command, sources []generator.Source) ([]*generator.Input, error) {
	inputs, err := generator.Load(sources...)
	for _, in := range inputs {
		in.AccountID, in.KopsVersion, in.Strict = f.accountID, f.kopsVersion, f.strict
		if cmd.Flags().Changed("interruption") {
			in.Interruption = &f.interruption
		}
	}
	return inputs, err
}
