package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/plan"
	"github.com/kops-karpenter/kops-karpenter/internal/run/change"
	"github.com/kops-karpenter/kops-karpenter/internal/run/gather"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func newHistoryCommand() *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "List the last changes, with who made them and what they did",
		Example: "  kops-karpenter rollout history",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := flags.open(cmd.Context())
			if err != nil {
				return err
			}
			folder, err := cluster.Folder(cmd.Context())
			if err != nil {
				return err
			}
			changes, err := folder.Changes(cmd.Context())
			if err != nil {
				return err
			}
			return writeHistory(cmd.OutOrStdout(), changes)
		},
	}
	flags.register(cmd)
	return cmd
}

func writeHistory(w io.Writer, changes []store.Change) error {
	if len(changes) == 0 {
		_, err := fmt.Fprintln(w, "No change is recorded yet. Each `apply --yes` records one.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHANGE\tTIME\tUSER\tCOMMIT\tREVISION\tCONSEQUENCES\tCOMMAND")
	for _, c := range changes {
		cells := []string{strconv.Itoa(c.Number), display.Time(c.Time), c.User, c.Commit, c.Revision, strings.Join(c.Consequences, ", "), c.Command}
		fmt.Fprintln(table, strings.Join(lists.Map(cells, func(cell string) string { return cmp.Or(display.OneLine(cell), "-") }), "\t"))
	}
	return table.Flush()
}

func newUndoCommand() *cobra.Command {
	f := applyFlags{input: inputFlags{runsKops: true}}
	var to int
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Go back to an earlier config and kops's spec of that time",
		Long: `Go back to an earlier config and kops's spec of that time, with the preview and the refusals of apply.
Nodes from that time match again, and stay. A pause stays too. It deletes no group that was added since.
It refuses to lower the version of Kubernetes or kops, and to overwrite edits that were never applied.`,
		Example: `  kops-karpenter rollout undo
  kops-karpenter rollout undo --to 7 --yes`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd, func(run change.Run, cluster *state.Cluster, render change.Renderer, _ gather.Files) (*plan.Plan, error) {
				return run.Undo(cmd.Context(), cluster, render, f.kops, to)
			})
		},
	}
	f.input.cluster.register(cmd)
	f.register(cmd)
	cmd.Flags().IntVar(&to, "to", 0, "the number of the change to go back to (default: the last one with another config or spec)")
	return cmd
}
