package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// version is set by `make dist`.
var version string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the releases of kops and Karpenter that it knows",
		Example: "  kops-karpenter version",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			oldest, newest := release.SupportedKops[0], release.SupportedKops[len(release.SupportedKops)-1]
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "kops-karpenter %s\nworks with kops %s to %s\nships Karpenter %s in standalone mode\n",
				ownVersion(), oldest.Version.Short(), newest.Version.Short(), release.Standalone.Version)
			return err
		},
	}
}

func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
