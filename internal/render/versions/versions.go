// Package versions decides which releases of kops, Kubernetes and Karpenter a cluster runs, and which CRDs it has.
package versions

import (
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

// Decide returns the versions, and notes for the user. A Cluster that names no Kubernetes gets that of its kops.
func Decide(in Given, report *problem.Report) (v Versions, notes []string) {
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
		v.CRDs, notes = findCRDs(in, v, report)
	} else {
		v.PoolAPI = poolAPIOfKops(v, v.chosenAt(in.Cluster), report)
	}
	if known && !v.Karpenter.Supports(v.Kubernetes) {
		reportUnsupportedKubernetes(in, v, report)
	}
	return v, notes
}

// kops also takes the URL of a release.
var versionInURL = regexp.MustCompile(`://.*/v(\d+\.\d+\.\d+)`)

func readKubernetes(c *input.Cluster, report *problem.Report) (version release.Version, known bool) {
	text := c.Spec.KubernetesVersion
	if match := versionInURL.FindStringSubmatch(text); match != nil {
		text = match[1]
	}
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
