package versions

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// findCRDs returns the CRDs of a controller of ours: those in the files, or else the published ones. It returns none where the built-in ones serve.
func findCRDs(in Given, v Versions, report *problem.Report) release.CRDs {
	offered, at := in.Cluster.CRDs, v.chosenAt(in.Cluster)
	if v.Karpenter.Bundled() {
		if len(offered) > 0 {
			report.Note("the CRDs in the input are not used, since those of Karpenter %s are built in; %s chooses another release", v.Karpenter.Version.Short(), versionField)
		}
		return nil
	}
	if len(offered) == 0 {
		offered = publishedCRDs(in.Published, v.Karpenter)
	}
	var found problem.Report
	crds := chooseCRDs(offered, v.Karpenter, at, &found)
	if found.Failed() {
		crds = nil
	}
	if !found.Failed() || v.chosenBy == versionField {
		report.Add(&found)
		return crds
	}
	// A Cluster that names only an image gets the built-in CRDs, so that what users have stored goes on working.
	report.Warn("crds-of-other-release", at, "this is Karpenter %s, and the CRDs are those of %s; use a %[2]s image, or set %s and pass the CRDs of that release with -f",
		v.Karpenter.Version.Short(), release.Standalone.Version.Short(), versionField)
	return nil
}

// publishedCRDs returns those of the package in force, if they were given for this minor version.
func publishedCRDs(published *addons.Package, karpenter release.Karpenter) []*input.CRD {
	file := contents.ManifestFile(names.CRDs)
	if published == nil {
		return nil
	}
	version, err := release.Parse(published.KarpenterVersion)
	if manifest := published.Files[file]; err == nil && version.Line() == karpenter.Version.Line() && !bytes.Equal(manifest, release.CRDManifest()) {
		return input.CRDsIn("the published "+file, manifest)
	}
	return nil
}

// chooseCRDs returns a CRD for each name that the release has. The input of a fleet may hold those of several releases.
func chooseCRDs(offered []*input.CRD, karpenter release.Karpenter, at problem.Locator, report *problem.Report) release.CRDs {
	wanted := karpenter.CRDNames()
	misfits := map[*input.CRD]string{}
	ofOtherRelease := map[string]bool{}
	var unknown []string
	for _, candidate := range offered {
		if crd, problems := candidate.Read(); problems.Failed() {
			report.Add(problems)
		} else if misfits[candidate] = crd.Misfit(karpenter); misfits[candidate] != "" {
			ofOtherRelease[origin(candidate, offered)] = true
		} else if karpenter.NewerThanKnown() && !slices.Contains(wanted, candidate.Name) {
			unknown = append(unknown, candidate.Name)
		}
	}
	if report.Failed() {
		return nil
	}

	var chosen release.CRDs
	var missing []string
	for _, name := range append(wanted, lists.Set(unknown)...) {
		named := lists.Filter(offered, func(c *input.CRD) bool { return c.Name == name })
		fitting := lists.Filter(named, func(c *input.CRD) bool { return misfits[c] == "" })
		// Some CRDs show nothing of their release, so prefer those that did not come with a CRD of another release.
		if sure := lists.Filter(fitting, func(c *input.CRD) bool { return !ofOtherRelease[origin(c, offered)] }); len(sure) > 0 {
			fitting = sure
		}
		switch {
		case len(named) == 0:
			missing = append(missing, name)
		case len(fitting) == 0:
			for _, candidate := range named {
				report.Error("crds-of-other-release", candidate.At, "this CRD is not that of Karpenter %s: %s; %s",
					karpenter.Version.Short(), misfits[candidate], howToGetCRDs(karpenter))
			}
		default:
			chosen = append(chosen, oneOf(fitting, karpenter, report))
		}
	}
	if len(missing) == len(wanted) {
		report.Error("crds-missing", at, "Karpenter %s needs its own CRDs, since only those of %s are built in; %s",
			karpenter.Version.Short(), release.Standalone.Version.Short(), howToGetCRDs(karpenter))
	} else if len(missing) > 0 {
		report.Error("crds-missing", at, "the CRDs in the input lack %s; %s", strings.Join(missing, ", "), howToGetCRDs(karpenter))
	}
	return chosen
}

// oneOf returns the first of some CRDs of one name, which must not differ.
func oneOf(fitting []*input.CRD, karpenter release.Karpenter, report *problem.Report) *release.CRD {
	first, warnings := fitting[0].Read()
	report.Add(warnings)
	for _, candidate := range fitting[1:] {
		if crd, _ := candidate.Read(); !crd.SameAs(first) {
			report.Error("crds-differ", candidate.At, "this CRD differs from the one at %s, and either could be that of Karpenter %s; pass only one of them",
				fitting[0].At, karpenter.Version.Short())
		}
	}
	return first
}

// origin names the set that a CRD came in: its file if that has several, and else its folder, as in the chart.
func origin(crd *input.CRD, all []*input.CRD) string {
	file := crd.At.Locate().File
	if slices.ContainsFunc(all, func(other *input.CRD) bool { return other != crd && other.At.Locate().File == file }) {
		return file
	}
	return filepath.Dir(file)
}

func howToGetCRDs(karpenter release.Karpenter) string {
	return fmt.Sprintf("run `helm template oci://public.ecr.aws/karpenter/karpenter-crd --version %s > crds.yaml`, and pass that file with -f", karpenter.Version)
}
