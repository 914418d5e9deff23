// Package release holds what each release of kops and Karpenter has: CRDs, settings, events, and what they need in AWS.
package release

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/blang/semver/v4"
)

// A Version is a release of kops, Karpenter or Kubernetes. Pre-releases count as the release.
type Version struct{ Major, Minor, Patch uint64 }

// V returns version 1.minor.patch.
func V(minor, patch uint64) Version { return Version{1, minor, patch} }

var versionInURL = regexp.MustCompile(`://.*/v(\d+\.\d+\.\d+)`)

// Parse reads a version such as 1.36.2, v1.36 or 1.37.0-beta.1, or the URL of a release, which kops takes for that of Kubernetes.
func Parse(text string) (Version, error) {
	if match := versionInURL.FindStringSubmatch(text); match != nil {
		text = match[1]
	}
	v, err := semver.ParseTolerant(text)
	if err != nil {
		return Version{}, fmt.Errorf("%q is not a version", text)
	}
	return Version{v.Major, v.Minor, v.Patch}, nil
}

// AtLeast reports whether v is other or later.
func (v Version) AtLeast(other Version) bool {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch)) >= 0
}

// Line is the first release of v's minor version.
func (v Version) Line() Version { return Version{v.Major, v.Minor, 0} }

// String returns major.minor.patch.
func (v Version) String() string { return fmt.Sprintf("%s.%d", v.Short(), v.Patch) }

// Short returns major.minor.
func (v Version) Short() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// IsNewerMinor reports whether a is of a later minor version than b.
func IsNewerMinor(a, b string) bool {
	versionA, errA := Parse(a)
	versionB, errB := Parse(b)
	return errA == nil && errB == nil && !versionB.AtLeast(versionA.Line())
}

// IsNewer reports whether one version is later than another. It is false if either cannot be read.
func IsNewer(version, than string) bool {
	a, errA := Parse(version)
	b, errB := Parse(than)
	return errA == nil && errB == nil && !b.AtLeast(a)
}
