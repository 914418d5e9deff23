package resolve

import (
	"regexp"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

func (r *resolver) resolveVersions() {
	kubernetesKnown := r.resolveKubernetes()
	r.resolveKops()
	r.resolveKarpenter()

	switch {
	case r.Cluster.Spec.KubernetesVersion == "":
		r.Kubernetes = r.Kops.Version.Line()
		r.Facts.assume("kubernetesVersion", r.Kubernetes.String(), "set spec.kubernetesVersion")
	case kubernetesKnown && !r.Karpenter.Supports(r.Kubernetes):
		r.reportUnsupportedKubernetes()
	}
}

// kops also takes the URL of a release.
var versionInURL = regexp.MustCompile(`://.*/v(\d+\.\d+\.\d+)`)

func (r *resolver) resolveKubernetes() bool {
	text := r.Cluster.Spec.KubernetesVersion
	if text == "" {
		return false
	}
	if match := versionInURL.FindStringSubmatch(text); match != nil {
		text = match[1]
	}
	var err error
	if r.Kubernetes, err = release.Parse(text); err != nil {
		r.Errorf(r.Cluster.At.Spec("kubernetesVersion"), "%q is not a version; give one such as 1.34.3", text)
	}
	return err == nil
}

func (r *resolver) resolveKops() {
	text, at := r.Facts.given.KopsVersion, input.Locator(r.Cluster.FactsAt.Key("kopsVersion"))
	if r.flags.KopsVersion != "" {
		text, at = r.flags.KopsVersion, flag("--kops-version")
	}
	r.Kops = release.OldestKopsFor(r.Kubernetes)
	if text == "" {
		r.Facts.assume("kopsVersion", r.Kops.Version.String(), "pass --kops-version")
		return
	}
	kops, err := release.KopsFor(text)
	if err != nil {
		r.Errorf(at, "%v", err)
		return
	}
	r.Kops, r.Facts.Known.KopsVersion = kops, kops.Version.String()
}

// reportUnsupportedKubernetes refuses only a release that we would choose. kops runs its own whatever we say
// (kops 1.35 pairs Karpenter 1.8 with a Kubernetes that is too new for it), and an image's tag is only a sign.
func (r *resolver) reportUnsupportedKubernetes() {
	fix := "set " + versionField + " to a newer Karpenter, and pass its CRDs with -f"
	switch fitting := slices.IndexFunc(release.Karpenters, func(k release.Karpenter) bool { return k.Supports(r.Kubernetes) }); {
	case !r.Kubernetes.AtLeast(release.MinKubernetes):
		fix = "upgrade Kubernetes"
	case fitting >= 0 && r.versionFrom != "":
		fix = "raise " + r.versionFrom + " to " + release.Karpenters[fitting].Version.Short() + " or later"
	case fitting >= 0:
		fix = "upgrade kops to " + release.OldestKopsWithKarpenterFor(r.Kubernetes).Version.Short() + ", or use standalone mode (spec.karpenter.enabled: false)"
	case !r.Controller.Ours:
		fix = "use standalone mode (spec.karpenter.enabled: false), " + fix
	}
	report := r.Warnf
	if r.Controller.Ours && (r.versionFrom != imageField || !r.Kubernetes.AtLeast(release.MinKubernetes)) {
		report = r.Errorf
	}
	report(r.Cluster.At.Spec("kubernetesVersion"), "Karpenter %s supports Kubernetes %s to %s, not %s; %s",
		r.Karpenter.Version, release.MinKubernetes.Short(), r.Karpenter.MaxKubernetes.Short(), r.Kubernetes.Short(), fix)
}
