package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/generator"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/run/fleet"
)

type diffOptions struct {
	input    inputFlags
	base     string
	output   outputFlag
	exitCode bool
	failOn   []string
}

func newDiffCommand() *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff (OLD NEW | --base REF -f PATH... | --base REF DIR)",
		Short: "Say what a change does to each cluster",
		Long: `Say what a change does to each cluster, such as that it replaces nodes, and then which fields change.

OLD and NEW are each a package, a folder of packages, or the path where a package is published.
With --base, the old side is read from git, and the checkout is left as it is: the inputs
of -f are rendered on both sides, or the packages committed in DIR are compared.

The exit status is 1 if some cluster could not be compared, and else 2 if --exit-code or --fail-on applies.`,
		Example: `  # What does this branch do to the clusters?
  kops-karpenter diff --base main -f clusters/

  # In CI: a report for the pull request, and a failure if nodes would go
  kops-karpenter diff --base origin/main -f clusters/ -o markdown --fail-on deletes-nodes,replaces-nodes

  # What is published, beside what was rendered
  kops-karpenter diff s3://state/prod.example.com/addons/kops-karpenter packages/prod.example.com`,
		RunE: o.run,
	}
	o.input.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.base, "base", "", "the git ref to take the old side from")
	o.output.register(cmd, "the format: text, markdown or json", "text", "markdown", "json")
	flags.BoolVar(&o.exitCode, "exit-code", false, "exit with status 2 if anything changes")
	flags.StringSliceVar(&o.failOn, "fail-on", nil, "exit with status 2 if any of these applies, or may: "+diff.ConsequenceFlags(diff.OfPackages))
	completeWith(cmd, "fail-on", strings.Split(diff.ConsequenceFlags(diff.OfPackages), ", ")...)
	return cmd
}

func (o *diffOptions) run(cmd *cobra.Command, args []string) error {
	failOn, failOnErr := diff.ParseConsequences(o.failOn, diff.OfPackages)
	if err := errors.Join(o.output.check(), failOnErr); err != nil {
		return err
	}
	report, err := o.compare(cmd, args)
	if err != nil {
		return err
	}
	write := map[string]func(io.Writer) error{"text": report.WriteText, "markdown": report.WriteMarkdown, "json": report.WriteJSON}[o.output.format]
	switch err := write(cmd.OutOrStdout()); {
	case err != nil:
		return err
	case len(report.Failures) > 0 && o.output.format == "text":
		return fmt.Errorf("%d of %d clusters could not be compared", len(report.Failures), len(report.Compared))
	case len(report.Failures) > 0:
		return report.Err() // the report has likely gone to a file
	case report.Has(failOn...) || (o.exitCode && !report.Empty()):
		return errFound
	}
	return nil
}

func (o *diffOptions) compare(cmd *cobra.Command, args []string) (*diff.Report, error) {
	renders := slices.ContainsFunc([]string{"filename", "name", "state", "interruption", "account-id", "kops-version", "strict"}, cmd.Flags().Changed)
	switch {
	case len(args) > 0 && renders:
		return nil, errors.New("packages are compared as they are, so -f and the flags for rendering go with --base and no arguments")
	case o.base == "" && len(args) == 2:
		return fleet.DiffPackages(cmd.Context(), args[0], args[1])
	case o.base != "" && len(args) == 1:
		return fleet.DiffPackagesSince(cmd.Context(), o.base, args[0])
	case o.base != "" && len(o.input.files) > 0:
		load := func(sources []generator.Source) ([]*generator.Input, error) { return o.input.load(cmd, sources) }
		return fleet.DiffInputsSince(cmd.Context(), o.base, fleet.Inputs{Paths: o.input.files, Load: load, Stdin: cmd.InOrStdin(), Log: cmd.ErrOrStderr()})
	default:
		return nil, errors.New("say what to compare: OLD NEW, or --base REF with -f PATH or a folder of packages")
	}
}
