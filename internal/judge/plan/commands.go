package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// PackageDir is where the Terraform target writes the package.
func (s *Situation) PackageDir() string { return filepath.Join(s.Out, s.Next.Cluster) }

func (s *Situation) kubectl(args ...string) string {
	commands := s.Commands
	commands.Context = cmp.Or(commands.Context, commands.Cluster) // never whichever context is current
	return commands.Kubectl(append([]string{"--namespace", names.Namespace}, args...)...)
}

func (s *Situation) rollControlPlane() string {
	return s.Commands.Kops("rolling-update cluster", "--instance-group-roles", "control-plane", "--force", "--yes")
}

// kopsUpdate returns the commands that have kops update the cluster.
func (s *Situation) kopsUpdate() commands {
	update := commands{s.Commands.Kops("update cluster", "--yes")}
	if s.Commands.KopsUsesTerraform {
		return append(update, "terraform apply")
	}
	return update
}

// commands are to be run in order.
type commands []string

// String quotes them for use in a sentence.
func (c commands) String() string { return "`" + strings.Join(c, "` and then `") + "`" }

// list shows the first few of any number of names, sorted and each once.
func list(all []string) string {
	const most = 8
	return display.List(slices.Compact(slices.Sorted(slices.Values(all))), most)
}

// RenderCommand writes the published package to a folder. It needs no input, since the config is stored.
func (s *Situation) RenderCommand() string {
	if release.IsNewerMinor(s.Next.KopsVersion, s.Spec.Value.KopsVersion) {
		return s.Commands.Ours("render", "--kops-version", s.Next.KopsVersion, "--out", "packages")
	}
	return s.Commands.Ours("render", "--out", "packages")
}
