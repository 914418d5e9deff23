package store

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command returns a command line of kops or of ours for a cluster, ready to paste into a shell.
func Command(command, cluster, stateStore string, flags ...string) string {
	return command + " " + ShellWords(append([]string{"--name", cluster, "--state", stateStore}, flags...)...)
}

// Command returns a command line for this cluster.
func (c *Cluster) Command(command string, flags ...string) string {
	return Command(command, c.Name, c.State, flags...)
}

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
