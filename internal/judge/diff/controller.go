package diff

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

var controllerID = idOf(kube.Deployment, names.Controller)

const caBundleSetting = "CLUSTER_CA_BUNDLE"

// ControllerDrift returns the effects that a change of Karpenter's release or of its container has on every pool.
// A release with a new hash version has none: it gives the new hash to each node that has not drifted yet.
func ControllerDrift(was, is release.Karpenter, before, after corev1.Container) []Effect {
	if isUnknownStep(was, is) {
		return []Effect{{
			Code: "unknown-karpenter", Consequence: ReplacesNodes, May: true, Subjects: []string{transition(was.Version, is.Version)},
			Reason: "what a Karpenter after " + release.Standalone.Version.Short() + " does to existing nodes is not known; see its upgrade guide",
		}}
	}
	oldBundle, newBundle := settingOf(before, caBundleSetting), settingOf(after, caBundleSetting)
	if !is.Version.AtLeast(release.HashesCABundleSince) || reflect.DeepEqual(oldBundle, newBundle) {
		return nil
	}
	// Unless both are written out, they may be the same bundle.
	may := oldBundle.value == "" || newBundle.value == "" || was.ClassHash != is.ClassHash
	return []Effect{{Code: "ca-bundle-changes", Consequence: ReplacesNodes, May: may, Reason: "the CA bundle is part of the hash of every class", Subjects: []string{caBundleSetting}}}
}

func containerOf(p *contents.Package) corev1.Container {
	return kube.ControllerContainer(kube.Named(slices.Concat(p.Objects, p.Patches), kube.Deployment, names.Controller))
}

// A setting is the value of one of the controller's variables or, if that is not in the package, where it comes from.
type setting struct {
	value   string
	sources []any
}

func (s *side) queueSetting() setting { return settingOf(containerOf(s.Package), names.QueueSetting) }

func settingOf(container corev1.Container, name string) setting {
	if value, err := kube.Setting(container, name, nil); err == nil {
		return setting{value: value}
	}
	return setting{sources: []any{container.EnvFrom, slices.DeleteFunc(container.Env, func(env corev1.EnvVar) bool { return env.Name != name })}}
}

func (c *comparison) compareController() {
	before, after := c.versions(controllerID)
	c.noteVersionChange()
	c.recordObject(controllerID, slices.Concat(c.restarts(before, after), immutableChanges(before, after), c.stopsReadingQueue(before, after)))
}

// restarts says why the controller gets new pods, if it does.
func (c *comparison) restarts(before, after *object) []Effect {
	because := func(reason string, subjects ...string) []Effect {
		return []Effect{{Code: "controller-changes", Consequence: RestartsController, Reason: reason, Subjects: subjects}}
	}
	switch changed := podChanges(before, after); {
	case c.before.Mode != c.after.Mode:
		return because("the mode changes", transition(c.before.Mode, c.after.Mode))
	case c.after.Mode == addons.Extend && c.before.KarpenterVersion != c.after.KarpenterVersion:
		return because("kops runs another Karpenter", transition(c.before.KarpenterVersion, c.after.KarpenterVersion))
	case before != nil && after != nil && len(changed) > 0:
		return because("its pod template changes", changed...)
	}
	return nil
}

// podChanges returns the paths that differ in the pod template.
func podChanges(before, after *object) []string {
	was, is := kube.Entries(before.get("spec", "template")), kube.Entries(after.get("spec", "template"))
	fields := compareFields(was, is)
	if len(fields) == 0 {
		// A Deployment rolls even when a list only changes its order. Quantities are stored in one spelling.
		fields = slices.DeleteFunc(compareLiterally(was, is), func(f Field) bool { return quantityPath.MatchString(f.Path) })
	}
	return lists.Map(paths(fields), func(path string) string {
		return strings.TrimPrefix(strings.TrimPrefix(path, "spec."), "containers["+names.ControllerContainer+"].")
	})
}

// stopsReadingQueue catches a controller that stops reading a queue which the package still has.
func (c *comparison) stopsReadingQueue(before, after *object) []Effect {
	stopped := func(o *object) bool { return o == nil || o.get("spec", "replicas") == int64(0) }
	listens := func(s *side) bool { return s.queueSetting().value == s.InterruptionQueue }
	switch {
	case before == nil || c.before.InterruptionQueue == "" || c.after.InterruptionQueue == "":
	case stopped(after) && !stopped(before):
		return []Effect{{Code: "controller-stops", Consequence: LosesInterruptions, Reason: "no controller runs"}}
	case listens(c.before) && !listens(c.after) && !readsKopsQueue(c.after.Metadata):
		return []Effect{{
			Code: "queue-setting-lost", Consequence: LosesInterruptions, May: c.after.queueSetting().sources != nil,
			Reason: "the controller's setting no longer names the queue", Subjects: []string{names.QueueSetting},
		}}
	}
	return nil
}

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
	upgrade, change := is.Version.AtLeast(was.Version), transition(was.Version, is.Version)
	switch {
	case isUnknownStep(was, is):
	case upgrade:
		c.note("version-replaces-no-node", "By itself, this upgrade of Karpenter replaces no node", change)
	default:
		c.note("version-replaces-no-node", "By itself, this downgrade of Karpenter replaces no node", change)
	}
	if was.ClassHash != is.ClassHash {
		c.note("classes-rehashed", "The new controller hashes each class anew, so it may miss a change that a class gets at the same time; `apply` then marks the old nodes as drifted, if it can reach the cluster", change)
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
		c.note("fields-dropped", "The older CRDs drop these fields from every object, and refuse these values; look for them in the pools and classes that are not in the package", lost...)
	}
}

// unsupported returns the effect of a downgrade on a live pool or class that the package does not replace.
func (a Arrival) unsupported(live *kube.Object) []Effect {
	if !a.Next.ShipsController() || !kube.IsPoolOrClass(live) || kube.Find(a.Next.Objects, live) != nil {
		return nil
	}
	karpenter := karpenterOf(a.Next)
	lacking := lists.Set(lists.Map(karpenter.Lacks(live), release.Use.String))
	if len(lacking) == 0 {
		return nil
	}
	return []Effect{{Code: "unsupported-field", Consequence: Rejected, Subjects: lacking, Reason: "its " + live.GetKind() + " uses what Karpenter " + karpenter.Version.Short() + " lacks"}}
}
