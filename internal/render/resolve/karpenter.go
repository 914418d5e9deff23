package resolve

import (
	"fmt"
	"regexp"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// The fields that choose a release of Karpenter.
const (
	versionField = "spec.controller.version"
	imageField   = "spec.karpenter.image"
)

// resolveKarpenter decides which release of Karpenter the cluster runs, and which CRDs it has.
func (r *resolver) resolveKarpenter() {
	r.Karpenter = release.Standalone
	if !r.Controller.Ours {
		r.Karpenter = r.Kops.Karpenter
	}
	r.readVersionField()
	r.readImageTag()
	r.warnOfUnknownRelease()

	r.PoolAPI = r.Karpenter
	if r.Controller.Ours {
		r.Controller.Release = r.Karpenter
		r.resolveCRDs()
		return
	}
	ofKops := r.Kops.Karpenter
	if r.Karpenter.Version.Line() != ofKops.Version.Line() {
		r.Warnf(r.versionAt(), "this is Karpenter %s, and kops %s ships the CRDs and RBAC of %s; use a %[3]s image, or standalone mode (spec.karpenter.enabled: false) with %s",
			r.Karpenter.Version.Short(), r.Kops.Version.Short(), ofKops.Version.Short(), versionField)
	}
	if r.Karpenter.Version.AtLeast(ofKops.Version) {
		r.PoolAPI = ofKops
	}
}

// versionAt is the place of the field that chose the release.
func (r *resolver) versionAt() input.Locator {
	if r.versionFrom == imageField {
		return r.Cluster.At.Spec("karpenter.image")
	}
	return r.Cluster.ConfigAt.Path("controller.version")
}

// The version is the image's tag too, so it must be whole.
var wholeVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)

func (r *resolver) readVersionField() {
	text, at := r.Cluster.Config.Controller.Version, r.Cluster.ConfigAt.Path("controller.version")
	switch version, err := release.Parse(text); {
	case text == "":
	case !r.Controller.Ours:
		r.Errorf(at, "kops %s ships Karpenter %s; remove this, or use standalone mode (spec.karpenter.enabled: false)", r.Kops.Version.Short(), r.Karpenter.Version)
	case err != nil || !wholeVersion.MatchString(text):
		r.Errorf(at, "%q is not a release of Karpenter; give all three numbers, as in %s", text, release.Standalone.Version)
	case version.Major != 1 || !version.AtLeast(release.OldestStandalone):
		r.Errorf(at, "kops-karpenter cannot ship Karpenter %s; give a release of v1, from %s on", version, release.OldestStandalone)
	default:
		r.Karpenter, r.versionFrom = release.KarpenterFor(version), versionField
	}
}

// readImageTag lets the image have the last word, since it is what runs.
func (r *resolver) readImageTag() {
	version, tagged := release.VersionOfImage(r.kopsKarpenter().Image)
	at, asked := r.Cluster.At.Spec("karpenter.image"), r.versionFrom == versionField
	switch {
	case !tagged:
	case version.Major == 0:
		r.Errorf(at, "this is Karpenter %s, and the CRDs, settings and pools that kops %s and kops-karpenter make are those of v1; remove this, or use an image of %s",
			version, r.Kops.Version.Short(), r.Karpenter.Version.Short())
	case version.Major > 1:
		r.Warnf(at, "%s is no release of Karpenter v1, so the checks take this image for %s; tag it with the release that it is built from", version, r.Karpenter.Version)
	case asked && version.Line() != r.Karpenter.Version.Line():
		r.Errorf(at, "this is Karpenter %s, and %s is %s; make them the same", version, versionField, r.Karpenter.Version)
	case asked && version != r.Karpenter.Version:
		r.Warnf(at, "this is Karpenter %s, which runs in place of the %s in %s; make them the same", version, r.Karpenter.Version, versionField)
		r.Karpenter = release.KarpenterFor(version)
	case !asked:
		r.Karpenter, r.versionFrom = release.KarpenterFor(version), imageField
	}
}

func (r *resolver) warnOfUnknownRelease() {
	switch {
	case r.Karpenter.NewerThanKnown():
		r.Warnf(r.versionAt(), "Karpenter %s is newer than this release of kops-karpenter knows, so its RBAC, IAM, settings and checks are those of %s; "+
			"read its upgrade guide, and add what it needs with spec.patches, spec.iam.statements and spec.controller.env",
			r.Karpenter.Version.Short(), release.Standalone.Version.Short())
	case !r.Karpenter.Known():
		r.Warnf(r.versionAt(), "Karpenter %s is older than kops-karpenter knows, so the checks are those of %s; use a newer image",
			r.Karpenter.Version.Short(), release.Karpenters[0].Version.Short())
	}
}

// TooNew returns the message that refuses something that the cluster's Karpenter, or its CRDs, lack.
func (p *Decisions) TooNew(what string, since release.Version) string {
	came := fmt.Sprintf("%s came with Karpenter %s", what, since.Short())
	switch {
	case p.versionFrom == "":
		return fmt.Sprintf("%s, and kops %s has %s; remove it, upgrade kops, or use standalone mode", came, p.Kops.Version.Short(), p.Karpenter.Version)
	case p.Karpenter.Version.AtLeast(since):
		return fmt.Sprintf("%s, and kops %s ships the CRDs of %s; remove it, upgrade kops, or use standalone mode", came, p.Kops.Version.Short(), p.PoolAPI.Version.Short())
	default:
		return fmt.Sprintf("%s, and %s is %s; remove it, or raise that version", came, p.versionFrom, p.Karpenter.Version)
	}
}
