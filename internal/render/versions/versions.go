// Package versions decides which releases of kops, Kubernetes and Karpenter a cluster runs, and which CRDs it has.
package versions

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// Versions are the releases of one cluster.
type Versions struct {
	Kops       release.Kops
	Karpenter  release.Karpenter
	Kubernetes release.Version
	// PoolAPI is the release whose fields a pool may use. It is older than Karpenter where kops ships the CRDs of an older one.
	PoolAPI release.Karpenter
	// CRDs are those to ship with a controller of ours.
	CRDs release.CRDs
	// chosenBy is the field that chose the release of Karpenter, if any did.
	chosenBy string
}

// Given is what the versions follow from.
type Given struct {
	Cluster *input.Cluster
	// Standalone is set if the package ships the controller.
	Standalone bool
	// Kops is the version that a flag or the facts name at KopsAt. If it is empty, the oldest kops for the cluster's Kubernetes is taken.
	Kops   string
	KopsAt problem.Locator
	// Published is the package in force, or nil. Its CRDs serve if the files bring none.
	Published *addons.Package
}

// Decide returns the versions. A Cluster that names no Kubernetes gets that of its kops.
func Decide(in Given, report *problem.Report) (v Versions) {
	kubernetes, known := readKubernetes(in.Cluster, report)
	v.Kubernetes, v.Kops = kubernetes, release.OldestKopsFor(kubernetes)
	if kops, err := release.KopsFor(in.Kops); err == nil {
		v.Kops = kops
	} else if in.Kops != "" {
		report.Error("kops-version", in.KopsAt, "%v", err)
	}
	if in.Cluster.Spec.KubernetesVersion == "" {
		v.Kubernetes = v.Kops.Version.Line()
	}

	v.Karpenter, v.chosenBy = chooseKarpenter(in, v.Kops, report)
	warnOfUnknownRelease(v.Karpenter, v.chosenAt(in.Cluster), report)
	if in.Standalone {
		v.PoolAPI = v.Karpenter
		v.CRDs = findCRDs(in, v, report)
	} else {
		v.PoolAPI = poolAPIOfKops(v, v.chosenAt(in.Cluster), report)
	}
	if known && !v.Karpenter.Supports(v.Kubernetes) {
		reportUnsupportedKubernetes(in, v, report)
	}
	return v
}

func readKubernetes(c *input.Cluster, report *problem.Report) (version release.Version, known bool) {
	text := c.Spec.KubernetesVersion
	version, err := release.Parse(text)
	if err != nil && text != "" {
		report.Error("bad-version", c.At.Spec("kubernetesVersion"), "%q is not a version; give one such as 1.34.3", text)
	}
	return version, err == nil
}

// reportUnsupportedKubernetes refuses only a release that we would choose. kops runs its own whatever we say
// (kops 1.35 pairs Karpenter 1.8 with a Kubernetes that is too new for it), and an image's tag is only a sign.
func reportUnsupportedKubernetes(in Given, v Versions, report *problem.Report) {
	fix := "set " + versionField + " to a newer Karpenter, and pass its CRDs with -f"
	switch fitting := slices.IndexFunc(release.Karpenters, func(k release.Karpenter) bool { return k.Supports(v.Kubernetes) }); {
	case !v.Kubernetes.AtLeast(release.MinKubernetes):
		fix = "upgrade Kubernetes"
	case fitting >= 0 && v.chosenBy != "":
		fix = "raise " + v.chosenBy + " to " + release.Karpenters[fitting].Version.Short() + " or later"
	case fitting >= 0:
		fix = "upgrade kops to " + release.OldestKopsWithKarpenterFor(v.Kubernetes).Version.Short() + ", or use standalone mode (spec.karpenter.enabled: false)"
	case !in.Standalone:
		fix = "use standalone mode (spec.karpenter.enabled: false), " + fix
	}
	tell := report.Warn
	if in.Standalone && (v.chosenBy != imageField || !v.Kubernetes.AtLeast(release.MinKubernetes)) {
		tell = report.Error
	}
	tell("kubernetes-unsupported", in.Cluster.At.Spec("kubernetesVersion"), "Karpenter %s supports Kubernetes %s to %s, not %s; %s",
		v.Karpenter.Version, release.MinKubernetes.Short(), v.Karpenter.MaxKubernetes.Short(), v.Kubernetes.Short(), fix)
}

// The fields that choose a release of Karpenter.
const (
	versionField = "spec.controller.version"
	imageField   = "spec.karpenter.image"
)

// chooseKarpenter returns the release that runs, and the field that chose it, if any did.
func chooseKarpenter(in Given, kops release.Kops, report *problem.Report) (karpenter release.Karpenter, chosenBy string) {
	karpenter = release.Standalone
	if !in.Standalone {
		karpenter = kops.Karpenter
	}
	if version, given := readVersionField(in, kops, report); given {
		karpenter, chosenBy = release.KarpenterFor(version), versionField
	}
	// The image has the last word, since it is what runs.
	version, tagged := release.VersionOfImage(in.Cluster.KopsKarpenter().Image)
	switch at := in.Cluster.At.Spec("karpenter.image"); {
	case !tagged:
	case version.Major == 0:
		report.Error("karpenter-v0", at, "this is Karpenter %s, and the CRDs, settings and pools that kops %s and kops-karpenter make are those of v1; "+
			"remove this, or use an image of %s", version, kops.Version.Short(), karpenter.Version.Short())
	case version.Major > 1:
		report.Warn("image-tag", at, "%s is no release of Karpenter v1, so the checks take this image for %s; tag it with the release that it is built from",
			version, karpenter.Version)
	case chosenBy == "":
		return release.KarpenterFor(version), imageField
	case version.Line() != karpenter.Version.Line():
		report.Error("image-tag", at, "this is Karpenter %s, and %s is %s; make them the same", version, versionField, karpenter.Version)
	case version != karpenter.Version:
		report.Warn("image-tag", at, "this is Karpenter %s, which runs in place of the %s in %s; make them the same", version, karpenter.Version, versionField)
		return release.KarpenterFor(version), chosenBy
	}
	return karpenter, chosenBy
}

// poolAPIOfKops returns the older of the Karpenter that runs and the one whose CRDs kops ships.
func poolAPIOfKops(v Versions, at problem.Locator, report *problem.Report) release.Karpenter {
	ofKops := v.Kops.Karpenter
	if v.Karpenter.Version.Line() != ofKops.Version.Line() {
		report.Warn("crds-of-other-release", at, "this is Karpenter %s, and kops %s ships the CRDs and RBAC of %s; use a %[3]s image, "+
			"or standalone mode (spec.karpenter.enabled: false) with %s", v.Karpenter.Version.Short(), v.Kops.Version.Short(), ofKops.Version.Short(), versionField)
	}
	if v.Karpenter.Version.AtLeast(ofKops.Version) {
		return ofKops
	}
	return v.Karpenter
}

// chosenAt is the place of the field that chose the release.
func (v Versions) chosenAt(c *input.Cluster) problem.Locator {
	if v.chosenBy == imageField {
		return c.At.Spec("karpenter.image")
	}
	return c.ConfigAt.Path("controller.version")
}

// The version is the image's tag too, so it must be whole.
var wholeVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)

func readVersionField(in Given, kops release.Kops, report *problem.Report) (version release.Version, given bool) {
	text, at := in.Cluster.Config.Controller.Version, in.Cluster.ConfigAt.Path("controller.version")
	switch version, err := release.Parse(text); {
	case text == "":
	case !in.Standalone:
		report.Error("set-by-kops", at, "kops %s ships Karpenter %s; remove this, or use standalone mode (spec.karpenter.enabled: false)", kops.Version.Short(), kops.Karpenter.Version)
	case err != nil || !wholeVersion.MatchString(text):
		report.Error("bad-version", at, "%q is not a release of Karpenter; give all three numbers, as in %s", text, release.Standalone.Version)
	case version.Major != 1 || !version.AtLeast(release.OldestStandalone):
		report.Error("bad-version", at, "kops-karpenter cannot ship Karpenter %s; give a release of v1, from %s on", version, release.OldestStandalone)
	default:
		return version, true
	}
	return release.Version{}, false
}

func warnOfUnknownRelease(karpenter release.Karpenter, at problem.Locator, report *problem.Report) {
	switch {
	case karpenter.NewerThanKnown():
		report.Warn("unknown-release", at, "Karpenter %s is newer than this release of kops-karpenter knows, so its RBAC, IAM, settings and checks are those of %s; "+
			"read its upgrade guide, and add what it needs with spec.patches, spec.iam.statements and spec.controller.env",
			karpenter.Version.Short(), release.Standalone.Version.Short())
	case !karpenter.Known():
		report.Warn("unknown-release", at, "Karpenter %s is older than kops-karpenter knows, so the checks are those of %s; use a newer image",
			karpenter.Version.Short(), release.Karpenters[0].Version.Short())
	}
}

// TooNew returns the message that refuses something that the cluster's Karpenter, or its CRDs, lack.
func (v Versions) TooNew(what string, since release.Version) string {
	came := fmt.Sprintf("%s came with Karpenter %s", what, since.Short())
	switch {
	case v.chosenBy == "":
		return fmt.Sprintf("%s, and kops %s has %s; remove it, upgrade kops, or use standalone mode", came, v.Kops.Version.Short(), v.Karpenter.Version)
	case v.Karpenter.Version.AtLeast(since):
		return fmt.Sprintf("%s, and kops %s ships the CRDs of %s; remove it, upgrade kops, or use standalone mode", came, v.Kops.Version.Short(), v.PoolAPI.Version.Short())
	default:
		return fmt.Sprintf("%s, and %s is %s; remove it, or raise that version", came, v.chosenBy, v.Karpenter.Version)
	}
}
