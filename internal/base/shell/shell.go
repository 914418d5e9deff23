// Package shell writes the commands that our messages suggest, ready to paste into a shell.
package shell

import (
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Words joins words, and quotes those that a shell would not take as they are.
func Words(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Commands writes commands about one cluster. They reach it the way the running command did,
// so that a suggestion never acts on whichever cluster the user's kubeconfig happens to point at.
type Commands struct {
	Cluster, StateStore, Region string
	// Kubeconfig is the file that the user named, if any. Context is the one that was read, or else asked for.
	Kubeconfig, Context string
	// ContextIsCurrent is set if Context is the kubeconfig's current one.
	ContextIsCurrent bool
	// UsesTerraform is set if Terraform manages our AWS resources, and KopsUsesTerraform if it manages the cluster's.
	UsesTerraform, KopsUsesTerraform bool
	// ApplyKnowsTerraform is set once `apply` has been told where the Terraform output goes.
	ApplyKnowsTerraform bool
}

// Ours writes a command of kops-karpenter, such as "apply" or "doctor node".
func (c Commands) Ours(command string, args ...string) string {
	if command == "apply" && (c.UsesTerraform || c.KopsUsesTerraform) && !c.ApplyKnowsTerraform {
		command = "update" // `apply` changes AWS itself. This one follows the recorded target, and says how to run kops.
	}
	flags := c.storeFlags()
	// Commands that only report take the current context by default, and the others the one that has the cluster's name.
	switch name, _, _ := strings.Cut(command, " "); {
	case name == "render", command == "rollout history":
	case name == "doctor", name == "status":
		flags = append(flags, c.kubeFlags(c.ContextIsCurrent)...)
	default:
		flags = append(flags, c.kubeFlags(c.Context == c.Cluster)...)
	}
	return "kops-karpenter " + command + " " + Words(append(flags, args...)...)
}

// Restore writes the command that makes the live objects match again. `update` does that only when it waits.
func (c Commands) Restore(args ...string) string {
	if command := c.Ours("apply", args...); strings.HasPrefix(command, "kops-karpenter apply") {
		return command
	}
	return c.Ours("update --wait", args...)
}

// Kops writes a command of kops, such as "update cluster". kops has no flag for a kubeconfig, and reads the variable.
func (c Commands) Kops(command string, args ...string) string {
	if command == "update cluster" && c.KopsUsesTerraform {
		// --yes would make the changes outside the Terraform state.
		args = append(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--yes" }), "--target", "terraform")
	}
	line := "kops " + command + " " + Words(append(c.storeFlags(), args...)...)
	if c.Kubeconfig != "" {
		return "KUBECONFIG=" + Words(c.Kubeconfig) + " " + line
	}
	return line
}

// Kubectl writes a command of kubectl.
func (c Commands) Kubectl(args ...string) string {
	return "kubectl " + Words(append(c.kubeFlags(false), args...)...)
}

// Helm writes a command of helm.
func (c Commands) Helm(args ...string) string {
	return "helm " + Words(slices.Concat(args, flag("--kubeconfig", c.Kubeconfig), flag("--kube-context", c.Context))...)
}

// AWS writes a command of the AWS CLI.
func (c Commands) AWS(args ...string) string {
	return "aws " + Words(append(flag("--region", c.Region), args...)...)
}

func (c Commands) storeFlags() []string {
	return slices.Concat(flag("--name", c.Cluster), flag("--state", c.StateStore))
}

func (c Commands) kubeFlags(contextIsDefault bool) []string {
	if contextIsDefault {
		return flag("--kubeconfig", c.Kubeconfig)
	}
	return slices.Concat(flag("--kubeconfig", c.Kubeconfig), flag("--context", c.Context))
}

// flag returns a flag with its value, or nothing if the value is empty.
func flag(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name, value}
}
