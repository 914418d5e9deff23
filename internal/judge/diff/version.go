package diff

import (
	"bytes"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// karpenterOf prefers the tag of the image, which a user's patch can change.
func karpenterOf(p *contents.Package) release.Karpenter {
	return release.KarpenterOfImage(containerOf(p).Image, p.KarpenterVersion)
}

// isUnknownStep reports whether a change of release involves a minor version that is newer than we know.
func isUnknownStep(was, is release.Karpenter) bool {
	return was.Version.Line() != is.Version.Line() && (was.NewerThanKnown() || is.NewerThanKnown())
}

// noteVersionChange says what else to know of an upgrade or a downgrade.
func (c *comparison) noteVersionChange() {
	was, is := karpenterOf(c.before.Package), karpenterOf(c.after.Package)
	if was.Version == is.Version {
		return
	}
	note := func(code problem.Code, text string, subjects ...string) {
		c.notes = append(c.notes, Note{Code: code, Text: text, Subjects: subjects})
	}
	upgrade, change := is.Version.AtLeast(was.Version), transition(was.Version, is.Version)
	switch {
	case isUnknownStep(was, is):
	case upgrade:
		note("version-replaces-no-node", "By itself, this upgrade of Karpenter replaces no node", change)
	default:
		note("version-replaces-no-node", "By itself, this downgrade of Karpenter replaces no node", change)
	}
	if was.ClassHash != is.ClassHash {
		note("classes-rehashed", "The new controller hashes each class anew, so it may miss a change that a class gets at the same time, and keep the old nodes; make that change separately", change)
	}
	crds := contents.ManifestFile(names.CRDs)
	if upgrade || !c.after.ShipsController() || bytes.Equal(c.before.Files[crds], c.after.Files[crds]) {
		return
	}
	var lost []string
	for _, feature := range release.Features {
		if was.Version.AtLeast(feature.Since) && !is.Version.AtLeast(feature.Since) {
			lost = append(lost, feature.Kind+": "+feature.String())
		}
	}
	if len(lost) > 0 {
		note("fields-dropped", "The older CRDs drop these fields from every object, and refuse these values; look for them in the pools and classes that are not in the package", lost...)
	}
}

// unsupported returns the effect of a downgrade on a live pool or class that the package does not replace.
func (r Rollout) unsupported(live *kube.Object) []Effect {
	if !r.Next.ShipsController() || !kube.IsPoolOrClass(live) || kube.Find(r.Next.Objects, live) != nil {
		return nil
	}
	karpenter := karpenterOf(r.Next)
	var lacking []string
	for _, use := range karpenter.Lacks(live) {
		if feature := use.String(); !slices.Contains(lacking, feature) {
			lacking = append(lacking, feature)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []Effect{{Code: "unsupported-field", Consequence: Rejected, Subjects: lacking, Reason: "its " + live.GetKind() + " uses what Karpenter " + karpenter.Version.Short() + " lacks"}}
}
