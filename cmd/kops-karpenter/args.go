package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// noArguments explains the two usual reasons for a stray argument.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case args[0] == "true" || args[0] == "false":
		return fmt.Errorf("%q stands alone; a flag takes it after an equals sign, as in --interruption=%[1]s", args[0])
	case cmd.Flags().Lookup("filename") != nil:
		return fmt.Errorf("%s takes no argument, and got %q; name files with -f, and a cluster with --name", cmd.Name(), args[0])
	default:
		return fmt.Errorf("%s takes no argument, and got %q", cmd.Name(), args[0])
	}
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one argument, and got %d: %s", cmd.Name(), len(args), cmd.UseLine())
	}
	return nil
}
