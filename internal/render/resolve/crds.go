package resolve

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// resolveCRDs finds the CRDs of a controller of ours: the imported ones, else those in the files, else the published ones.
func (r *resolver) resolveCRDs() {
	offered := r.Cluster.CRDs
	if r.Karpenter.Bundled() {
		if len(offered) > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("the CRDs in the input are not used, since those of Karpenter %s are built in; %s chooses another release",
				r.Karpenter.Version.Short(), versionField))
		}
		return
	}
	if len(offered) == 0 {
		offered = r.publishedCRDs()
	}
	var report input.Report
	crds := r.chooseCRDs(offered, &report)
	switch {
	case !report.Failed():
		r.CRDs = crds
		r.Add(&report)
	case r.versionFrom == versionField:
		r.Add(&report)
	default:
		// An image alone has always been shipped with the imported CRDs, and a stored config must go on working.
		r.Warnf(r.versionAt(), "this is Karpenter %s, and the CRDs are those of %s; use a %[2]s image, or set %s and pass the CRDs of that release with -f",
			r.Karpenter.Version.Short(), release.Standalone.Version.Short(), versionField)
	}
}

// publishedCRDs returns those of the package in force, if they were given for this minor version.
func (r *resolver) publishedCRDs() []*input.CRD {
	published, file := r.flags.Published, contents.ManifestFile(names.CRDs)
	if published == nil {
		return nil
	}
	version, err := release.Parse(published.KarpenterVersion)
	if manifest := published.Files[file]; err == nil && version.Line() == r.Karpenter.Version.Line() && !bytes.Equal(manifest, release.CRDManifest()) {
		return input.CRDsIn("the published "+file, manifest)
	}
	return nil
}

// chooseCRDs returns a CRD for each name that the release has. The input of a fleet may hold those of several releases.
func (r *resolver) chooseCRDs(offered []*input.CRD, report *input.Report) release.CRDs {
	wanted := r.Karpenter.CRDNames()
	misfits := map[*input.CRD]string{}
	ofOtherRelease := map[string]bool{}
	var unknown []string
	for _, candidate := range offered {
		if crd, problems := candidate.Read(); problems.Failed() {
			report.Add(problems)
		} else if misfits[candidate] = crd.Misfit(r.Karpenter); misfits[candidate] != "" {
			ofOtherRelease[origin(candidate, offered)] = true
		} else if r.Karpenter.NewerThanKnown() && !slices.Contains(wanted, candidate.Name) {
			unknown = append(unknown, candidate.Name)
		}
	}
	if report.Failed() {
		return nil
	}

	var chosen release.CRDs
	var missing []string
	for _, name := range append(wanted, slices.Compact(slices.Sorted(slices.Values(unknown)))...) {
		named := keep(offered, func(c *input.CRD) bool { return c.Name == name })
		fitting := keep(named, func(c *input.CRD) bool { return misfits[c] == "" })
		// Some CRDs show nothing of their release, so they go by the company that they keep.
		if sure := keep(fitting, func(c *input.CRD) bool { return !ofOtherRelease[origin(c, offered)] }); len(sure) > 0 {
			fitting = sure
		}
		switch {
		case len(named) == 0:
			missing = append(missing, name)
		case len(fitting) == 0:
			for _, candidate := range named {
				report.Errorf(candidate.At, "this CRD is not that of Karpenter %s: %s; %s", r.Karpenter.Version.Short(), misfits[candidate], r.howToGetCRDs())
			}
		default:
			chosen = append(chosen, r.oneOf(fitting, report))
		}
	}
	if len(missing) == len(wanted) {
		report.Errorf(r.versionAt(), "Karpenter %s needs its own CRDs, since only those of %s are built in; %s",
			r.Karpenter.Version.Short(), release.Standalone.Version.Short(), r.howToGetCRDs())
	} else if len(missing) > 0 {
		report.Errorf(r.versionAt(), "the CRDs in the input lack %s; %s", strings.Join(missing, ", "), r.howToGetCRDs())
	}
	return chosen
}

// oneOf returns the first of some CRDs of one name, which must not differ.
func (r *resolver) oneOf(fitting []*input.CRD, report *input.Report) *release.CRD {
	first, warnings := fitting[0].Read()
	report.Add(warnings)
	for _, candidate := range fitting[1:] {
		if crd, _ := candidate.Read(); !crd.SameAs(first) {
			report.Errorf(candidate.At, "this CRD differs from the one at %s, and either could be that of Karpenter %s; pass only one of them",
				fitting[0].At, r.Karpenter.Version.Short())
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

func keep(crds []*input.CRD, wanted func(*input.CRD) bool) []*input.CRD {
	return slices.DeleteFunc(slices.Clone(crds), func(crd *input.CRD) bool { return !wanted(crd) })
}

func (r *resolver) howToGetCRDs() string {
	return fmt.Sprintf("run `helm template oci://public.ecr.aws/karpenter/karpenter-crd --version %s > crds.yaml`, and pass that file with -f", r.Karpenter.Version)
}
