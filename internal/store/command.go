package store

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command returns a command line of kops or of ours for this cluster, ready to paste into a shell.
func (c *Cluster) Command(command string, flags ...string) string {
	return command + " " + ShellWords(append([]string{"--name", c.Name, "--state", c.State}, flags...)...)
}

// KopsUpdate returns the commands that have kops update the cluster.
// Where Terraform manages it, --yes would make changes outside the Terraform state.
func (c *Cluster) KopsUpdate(terraform bool) Commands {
	if terraform {
		return Commands{c.Command("kops update cluster", "--target", "terraform"), "terraform apply"}
	}
	return Commands{c.Command("kops update cluster", "--yes")}
}

// Commands are to be run in order.
type Commands []string

// String quotes them for use in a sentence.
func (c Commands) String() string { return "`" + strings.Join(c, "` and then `") + "`" }

// ShellWords joins words, and quotes those that a shell would not take as they are.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
