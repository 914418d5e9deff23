package importer

import (
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// This file carries over NodeOverlays, and the labels and annotations of each object, and tells who else has a hand on it.

// bookkeeping matches the labels and annotations that a program keeps for itself.
var bookkeeping = regexp.MustCompile(`^(kubectl\.kubernetes\.io|(compatibility\.)?karpenter\.(sh|k8s\.aws)|(meta\.)?helm\.sh|argocd\.argoproj\.io|[a-z.]+\.fluxcd\.io|addon\.kops\.k8s\.io)/` +
	`|^app\.kubernetes\.io/(managed-by|instance)$`)

// deliverers has, by the label or annotation that it leaves, each program that deletes what it no longer has.
var deliverers = []struct{ key, name string }{
	{"meta.helm.sh/release-name", "the Helm release"},
	{"argocd.argoproj.io/tracking-id", "Argo CD, as"},
	{"argocd.argoproj.io/instance", "the Argo CD application"},
	{"kustomize.toolkit.fluxcd.io/name", "the Flux Kustomization"},
	{"app.kubernetes.io/instance", "Argo CD or Helm, it seems, as part of"},
}

// bare returns an object with no more than its name, and the labels and annotations that are the user's.
func (o *object) bare() *kube.Object {
	bare := kube.KindNamed(o.GetKind()).Object(o.GetName())
	own := func(all map[string]string) map[string]string {
		if maps.DeleteFunc(all, func(key, _ string) bool { return bookkeeping.MatchString(key) }); len(all) == 0 {
			return nil
		}
		return all
	}
	bare.SetLabels(own(o.GetLabels()))
	bare.SetAnnotations(own(o.GetAnnotations()))
	return bare
}

func (im *importer) takeOverlays(context.Context) error {
	for _, o := range im.found.ofKind(kube.NodeOverlay) {
		if im.passesOver(o) {
			continue
		}
		im.report.Add(&o.faults)
		overlay := o.bare()
		overlay.Object["spec"] = o.spec()
		i := im.config.add(im.config.spec(), "objects", overlay.Object, func(other any) bool {
			return kube.Text(other, "kind") == o.GetKind() && kube.Text(other, "metadata", "name") == o.GetName()
		})
		im.config.comesFrom(o.at, "spec", "objects", i)
		im.warnOfOtherOwners(o)
	}
	return nil
}

func (im *importer) takeMetadata(context.Context) error {
	for _, t := range im.targets() {
		im.warnOfOtherOwners(t.object)
		bare := t.bare()
		if bare.GetLabels() == nil && bare.GetAnnotations() == nil {
			continue
		}
		if err := im.addPatch(bare, t.at.Key("metadata")); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) addPatch(object *kube.Object, from input.Place) error {
	data, err := kube.Marshal(object)
	if err != nil {
		return err
	}
	patch := map[string]any{"patch": string(data)}
	i := im.config.add(im.config.spec(), "patches", patch, func(other any) bool { return reflect.DeepEqual(other, patch) })
	im.config.comesFrom(from, "spec", "patches", i)
	im.config.comesFrom(from, "spec", "patches", i, "patch")
	return nil
}

func (im *importer) warnOfOtherOwners(o *object) {
	for _, d := range deliverers {
		if name := o.GetAnnotations()[d.key] + o.GetLabels()[d.key]; name != "" {
			im.report.Warnf(o.whole(), "the %s is delivered by %s %q, which would undo our changes, and deletes it if you remove it there; "+
				"have that let go of it first, as docs/import.md shows, since a pool that is deleted takes its nodes with it", o, d.name, name)
			break
		}
	}
	takenOver := func(manager string) bool { return slices.Contains(kube.KopsManagers, manager) }
	if managers := slices.DeleteFunc(kube.ManagersOfSpec(o.Object), takenOver); len(managers) > 0 {
		im.report.Warnf(o.whole(), "%s will still own fields of the %s, and such a field stays in the cluster when the config drops it; "+
			"once ours is applied, remove that field manager, as docs/import.md shows", strings.Join(managers, " and "), o)
	}
}
