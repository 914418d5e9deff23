// Package distro knows what the name of a machine image tells: its operating system, architecture and root device.
package distro

import (
	"regexp"
	"strings"
	"sync"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// A Distro is an operating system, as told by the names and SSM parameters under which its makers publish it.
// The patterns are strict, since an image of the user's own can have any name.
type Distro struct {
	Name    string
	pattern *regexp.Regexp
	// droppedIn is the release of kops from which nodeup refuses it, if there is one.
	droppedIn release.Version

	RootDevice string
	// RootGiB is the size of the image's snapshot, which a root volume must at least have.
	RootGiB int64
	// amd64 and arm64 are the words by which alone the names of its two images differ.
	amd64, arm64 string
}

// everyKops is older than any supported release.
var everyKops = release.V(1, 0)

func imageNames(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

func ubuntu(versions string) *regexp.Regexp {
	return imageNames(`ubuntu/images/[\w-]+/ubuntu-[a-z]+-(?:` + versions + `)-|/aws/service/canonical/ubuntu/server/(?:` + versions + `)/`)
}

func debian(versions string) *regexp.Regexp {
	return imageNames(`debian-(?:` + versions + `)-(?:amd64|arm64)-|/aws/service/debian/release/(?:` + versions + `)/`)
}

// distros is read from the top, so a release of a distro comes before the distro as a whole.
var distros = sync.OnceValue(func() []Distro {
	return []Distro{
		{Name: "Bottlerocket", pattern: imageNames(`bottlerocket(?:-aws-|@)|/aws/service/bottlerocket/`), droppedIn: everyKops},
		{Name: "Windows", pattern: imageNames(`Windows_Server-|windows\d+@|/aws/service/ami-windows-`), droppedIn: everyKops},
		{Name: "Talos", pattern: imageNames(`talos-v\d`), droppedIn: everyKops},
		{Name: "SUSE", pattern: imageNames(`suse-sles-\d|/aws/service/suse/`), droppedIn: everyKops},
		{Name: "AlmaLinux", pattern: imageNames(`AlmaLinux OS \d`), droppedIn: everyKops},
		{Name: "RHEL or CentOS 7", pattern: imageNames(`RHEL-7\.|CentOS Linux 7|CentOS-7-`), droppedIn: everyKops},
		{Name: "an Ubuntu before 20.04", pattern: ubuntu(`1[468]\.04|xenial|bionic`), droppedIn: everyKops},
		{Name: "Ubuntu 20.04", pattern: ubuntu(`20\.04|focal`), droppedIn: release.V(36, 0), RootDevice: "/dev/sda1", RootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{Name: "Debian 10", pattern: debian(`10|buster`), droppedIn: release.V(36, 0), RootDevice: "/dev/xvda", RootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{
			Name: "Amazon Linux 2", droppedIn: release.V(36, 0), RootDevice: "/dev/xvda",
			pattern: imageNames(`(?:/aws/service/ami-amazon-linux-latest/)?amzn2-ami-|al2@|amazon-eks-(?:arm64-|gpu-)?node-1\.|/aws/service/eks/optimized-ami/[\d.]+/amazon-linux-2[/-]`),
		},
		{Name: "Ubuntu", pattern: ubuntu(`\d\d\.\d\d|[a-z]+`), RootDevice: "/dev/sda1", RootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{Name: "Debian", pattern: debian(`\d+|[a-z]+`), RootDevice: "/dev/xvda", RootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{
			Name: "Amazon Linux 2023", RootDevice: "/dev/xvda", RootGiB: 8, amd64: "x86_64", arm64: "arm64",
			pattern: imageNames(`(?:/aws/service/ami-amazon-linux-latest/)?al2023-ami-(?:2023|kernel)`),
		},
		{Name: "Amazon Linux 2023 for EKS", pattern: imageNames(`al2023@|amazon-eks-node-al2023-|/aws/service/eks/optimized-ami/[\d.]+/amazon-linux-2023/`), RootDevice: "/dev/xvda", RootGiB: 20},
		{Name: "Flatcar", pattern: imageNames(`Flatcar-(?:stable|lts|beta|alpha)-`), RootDevice: "/dev/xvda", RootGiB: 8},
		{Name: "RHEL", pattern: imageNames(`RHEL-\d+\.`), RootDevice: "/dev/sda1", RootGiB: 10},
		{Name: "Rocky Linux", pattern: imageNames(`Rocky-\d+-EC2-`), RootDevice: "/dev/sda1", RootGiB: 8, amd64: "x86_64", arm64: "aarch64"},
	}
})

// Of returns the distro of an image, given its name, SSM parameter or alias. It is zero for an image that is not known.
func Of(image string) Distro {
	if image == "" {
		return Distro{}
	}
	return lists.First(distros(), func(d Distro) bool { return d.pattern.MatchString(image) })
}

// RefusedBy reports whether the nodeup of a release of kops stops on this distro.
func (d Distro) RefusedBy(kops release.Version) bool {
	return d.droppedIn != release.Version{} && kops.AtLeast(d.droppedIn)
}

// UsualRootDevices are the names that images give their root device, the most common one first.
var UsualRootDevices = []string{"/dev/sda1", "/dev/xvda"}

var (
	armImage = regexp.MustCompile(`arm64|aarch64`)
	x86Image = regexp.MustCompile(`amd64|x86[_-]64`)
)

// ArchitectureOf returns the architecture that the name of an image tells, or "".
func ArchitectureOf(image string) string {
	switch {
	case armImage.MatchString(image):
		return karpv1.ArchitectureArm64
	case x86Image.MatchString(image):
		return karpv1.ArchitectureAmd64
	}
	return ""
}

// Sibling returns the name of the same image for the other architecture, or "" if that cannot be told.
func Sibling(image string) string {
	d := Of(image)
	from, to := d.amd64, d.arm64
	if ArchitectureOf(image) == karpv1.ArchitectureArm64 {
		from, to = to, from
	}
	if from == "" || !strings.Contains(image, from) {
		return ""
	}
	return strings.ReplaceAll(image, from, to)
}

// A parameter is pinned by a date in its name, or by :version.
var pinnedParameter = regexp.MustCompile(`20\d{6}|:\d+$`)

// Moves reports whether one of a class's amiSelectorTerms can come to select another image.
func Moves(term any) bool {
	parameter := kube.Text(term, "ssmParameter")
	return strings.HasSuffix(kube.Text(term, "alias"), "@latest") || strings.ContainsAny(kube.Text(term, "name"), "*?") ||
		kube.Lookup(term, "tags") != nil || (parameter != "" && !pinnedParameter.MatchString(parameter))
}
