package release

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Karpenter is one release of Karpenter.
type Karpenter struct {
	Version       Version
	MaxKubernetes Version
	// ClassHash is the version of its hash of an EC2NodeClass. A controller that meets another version hashes
	// each class anew, and gives that hash to every node that has not drifted yet.
	ClassHash string
}

// MinKubernetes is the oldest Kubernetes that any supported Karpenter runs on.
var MinKubernetes = V(26, 0)

// Karpenters has a row for each minor version that the tables of this package cover, oldest first.
var Karpenters = []Karpenter{
	{Version: V(8, 0), MaxKubernetes: V(34, 0), ClassHash: "v4"},
	{Version: V(9, 0), MaxKubernetes: V(35, 0), ClassHash: "v4"},
	{Version: V(10, 0), MaxKubernetes: V(35, 0), ClassHash: "v4"},
	{Version: V(11, 0), MaxKubernetes: V(35, 0), ClassHash: "v4"},
	{Version: V(12, 0), MaxKubernetes: V(35, 0), ClassHash: "v5"},
	{Version: V(13, 0), MaxKubernetes: V(36, 0), ClassHash: "v5"},
	{Version: V(14, 0), MaxKubernetes: V(36, 0), ClassHash: "v5"},
	{Version: V(15, 0), MaxKubernetes: V(37, 0), ClassHash: "v6"},
}

var (
	// Standalone is the release that standalone mode ships by default: that of the provider module, whose CRDs we import.
	Standalone = KarpenterFor(V(15, 3))
	// OldestStandalone is the oldest release that standalone mode ships on request.
	OldestStandalone = V(9, 0)
	// HashesCABundleSince is when the CA bundle became part of the hash of each class, so that another bundle drifts every node.
	HashesCABundleSince = V(12, 0)
)

// KarpenterFor returns a release with the row of its minor version, or with the nearest row if it has none.
func KarpenterFor(version Version) Karpenter {
	found := Karpenters[0]
	for _, row := range Karpenters {
		if version.AtLeast(row.Version) {
			found = row
		}
	}
	found.Version = version
	return found
}

// Known reports whether the tables cover this release.
func (k Karpenter) Known() bool {
	return slices.ContainsFunc(Karpenters, func(row Karpenter) bool { return row.Version == k.Version.Line() })
}

// NewerThanKnown reports whether this release came after all that the tables cover.
func (k Karpenter) NewerThanKnown() bool { return !Standalone.Version.AtLeast(k.Version.Line()) }

// Bundled reports whether the CRDs that we import are those of this release.
func (k Karpenter) Bundled() bool { return k.Version.Line() == Standalone.Version.Line() }

// Image is the controller's official image.
func (k Karpenter) Image() string { return "public.ecr.aws/karpenter/controller:" + k.Version.String() }

// Supports reports whether this release runs on a version of Kubernetes. One that is newer than we know has no upper limit.
func (k Karpenter) Supports(kubernetes Version) bool {
	return kubernetes.AtLeast(MinKubernetes) && (k.NewerThanKnown() || k.MaxKubernetes.AtLeast(kubernetes.Line()))
}

// SplitImage returns an image's name and its tag, without any digest.
func SplitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon], image[colon+1:]
	}
	return image, ""
}

// A mirror may add to the tag, as in 1.13.0-fips. A date such as 2026.10.1 is no version.
var versionTag = regexp.MustCompile(`^v?(\d\.\d+(?:\.\d+)?)(?:[-_].*)?$`)

// VersionOfImage returns the version in an image's tag, if there is one.
func VersionOfImage(image string) (Version, bool) {
	_, tag := SplitImage(image)
	match := versionTag.FindStringSubmatch(tag)
	if match == nil {
		return Version{}, false
	}
	version, err := Parse(match[1])
	return version, err == nil
}

// KarpenterOfImage returns the release that an image's tag names, or else that of a version. One that is not known counts as the oldest.
func KarpenterOfImage(image, otherwise string) Karpenter {
	version, tagged := VersionOfImage(image)
	if !tagged || version.Major != 1 {
		version, _ = Parse(otherwise)
	}
	return KarpenterFor(version)
}

// actionsSince lists the calls to AWS that the controller makes whatever its config, and has not always made.
var actionsSince = map[string]Version{
	"ec2:DescribePlacementGroups": V(11, 0),
	"ec2:DescribeInstanceStatus":  V(12, 0),
}

// Calls reports whether this release makes a call to AWS that the newest one makes.
func (k Karpenter) Calls(action string) bool { return k.Version.AtLeast(actionsSince[action]) }

// AddedActions returns the calls that this release makes, and that an older one does not.
func (k Karpenter) AddedActions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(actionsSince)), func(action string) bool { return !k.Calls(action) })
}

// readsSince lists what the controller has not always read from the Kubernetes API.
var readsSince = map[string]Version{
	"capacitybuffers":        V(14, 0), // with the pod templates and the single workloads that a buffer refers to
	"resourceclaims":         V(15, 0), // with the other resources of DRA
	"verticalpodautoscalers": V(15, 0),
}

// Reads reports whether this release reads a resource. It is for the template of the ClusterRole.
func (k Karpenter) Reads(resource string) (bool, error) {
	since, listed := readsSince[resource]
	if !listed {
		return false, fmt.Errorf("the release tables have no resource %q", resource)
	}
	return k.Version.AtLeast(since), nil
}
