package nodepool

import (
	"regexp"
	"sync"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// A distro is an operating system, as told by the names and SSM parameters under which its makers publish it.
// The patterns are strict, since an image of the user's own can have any name.
type distro struct {
	name    string
	pattern *regexp.Regexp
	// droppedIn is the release of kops from which nodeup refuses it, if there is one.
	droppedIn release.Version

	rootDevice string
	// rootGiB is the size of the image's snapshot, which a root volume must at least have.
	rootGiB int64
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
var distros = sync.OnceValue(func() []distro {
	return []distro{
		{name: "Bottlerocket", pattern: imageNames(`bottlerocket(?:-aws-|@)|/aws/service/bottlerocket/`), droppedIn: everyKops},
		{name: "Windows", pattern: imageNames(`Windows_Server-|windows\d+@|/aws/service/ami-windows-`), droppedIn: everyKops},
		{name: "Talos", pattern: imageNames(`talos-v\d`), droppedIn: everyKops},
		{name: "SUSE", pattern: imageNames(`suse-sles-\d|/aws/service/suse/`), droppedIn: everyKops},
		{name: "AlmaLinux", pattern: imageNames(`AlmaLinux OS \d`), droppedIn: everyKops},
		{name: "RHEL or CentOS 7", pattern: imageNames(`RHEL-7\.|CentOS Linux 7|CentOS-7-`), droppedIn: everyKops},
		{name: "an Ubuntu before 20.04", pattern: ubuntu(`1[468]\.04|xenial|bionic`), droppedIn: everyKops},
		{name: "Ubuntu 20.04", pattern: ubuntu(`20\.04|focal`), droppedIn: release.V(36, 0), rootDevice: "/dev/sda1", rootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{name: "Debian 10", pattern: debian(`10|buster`), droppedIn: release.V(36, 0), rootDevice: "/dev/xvda", rootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{
			name: "Amazon Linux 2", droppedIn: release.V(36, 0), rootDevice: "/dev/xvda",
			pattern: imageNames(`(?:/aws/service/ami-amazon-linux-latest/)?amzn2-ami-|al2@|amazon-eks-(?:arm64-|gpu-)?node-1\.|/aws/service/eks/optimized-ami/[\d.]+/amazon-linux-2[/-]`),
		},
		{name: "Ubuntu", pattern: ubuntu(`\d\d\.\d\d|[a-z]+`), rootDevice: "/dev/sda1", rootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{name: "Debian", pattern: debian(`\d+|[a-z]+`), rootDevice: "/dev/xvda", rootGiB: 8, amd64: "amd64", arm64: "arm64"},
		{
			name: "Amazon Linux 2023", rootDevice: "/dev/xvda", rootGiB: 8, amd64: "x86_64", arm64: "arm64",
			pattern: imageNames(`(?:/aws/service/ami-amazon-linux-latest/)?al2023-ami-(?:2023|kernel)`),
		},
		{name: "Amazon Linux 2023 for EKS", pattern: imageNames(`al2023@|amazon-eks-node-al2023-|/aws/service/eks/optimized-ami/[\d.]+/amazon-linux-2023/`), rootDevice: "/dev/xvda", rootGiB: 20},
		{name: "Flatcar", pattern: imageNames(`Flatcar-(?:stable|lts|beta|alpha)-`), rootDevice: "/dev/xvda", rootGiB: 8},
		{name: "RHEL", pattern: imageNames(`RHEL-\d+\.`), rootDevice: "/dev/sda1", rootGiB: 10},
		{name: "Rocky Linux", pattern: imageNames(`Rocky-\d+-EC2-`), rootDevice: "/dev/sda1", rootGiB: 8, amd64: "x86_64", arm64: "aarch64"},
	}
})

// distroOf returns the zero value for an image that it does not know.
func distroOf(image string) distro {
	if image == "" {
		return distro{}
	}
	for _, d := range distros() {
		if d.pattern.MatchString(image) {
			return d
		}
	}
	return distro{}
}

// refusedBy reports whether the nodeup of a release of kops stops on this distro.
func (d distro) refusedBy(kops release.Version) bool {
	return d.droppedIn != release.Version{} && kops.AtLeast(d.droppedIn)
}
