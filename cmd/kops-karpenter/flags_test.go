package main

// hack/released/pin.sh copies this file into a released commit, so it uses nothing else of this checkout.

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var pinDir = flag.String("pin", "", "write the commands and flags to this folder of pins")

func TestTheReleasedFlagsStay(t *testing.T) {
	current := commandsAndFlags(newRootCommand())
	if *pinDir != "" {
		if err := os.WriteFile(filepath.Join(*pinDir, "flags.txt"), []byte(strings.Join(current, "")), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	files, err := filepath.Glob("../../hack/released/pins/*/flags.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no release is pinned: %v", err)
	}
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		released, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(released)) {
			if !slices.Contains(current, line) && !announced(string(changelog), line) {
				t.Errorf("%s has this, which has gone or changed, and CHANGELOG.md does not name it: %s", file, line)
			}
		}
	}
}

// announced reports whether the changelog names a line's command and flag, as in `kops-karpenter update --wait`, and with nothing else in the backquotes.
func announced(changelog, line string) bool {
	subject, _, _ := strings.Cut(strings.TrimSpace(line), " is ")
	return strings.Contains(changelog, "`kops-karpenter "+strings.TrimPrefix(subject, "kops-karpenter ")+"`")
}

func TestOnlyABreakThatTheChangelogNamesIsLetThrough(t *testing.T) {
	const changelog = "- `kops-karpenter update --wait` has gone. Run `kops-karpenter apply --yes --details`."
	for line, want := range map[string]bool{
		"kops-karpenter update --wait is a bool with the default \"false\"\n": true,
		"kops-karpenter update\n":                 false,
		"kops-karpenter apply --yes is also -y\n": false,
	} {
		if got := announced(changelog, line); got != want {
			t.Errorf("%q: got %t", line, got)
		}
	}
}

// commandsAndFlags has a line for each thing that a user's script may rely on, so that to add one breaks none.
func commandsAndFlags(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath() + "\n"}
	cmd.InitDefaultVersionFlag()
	cmd.InheritedFlags() // merges them into Flags
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s is a %s with the default %q\n", cmd.CommandPath(), f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s is also -%s\n", cmd.CommandPath(), f.Name, f.Shorthand))
		}
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, commandsAndFlags(child)...)
	}
	return lines
}
