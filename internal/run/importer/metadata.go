package importer

import (
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
)

// This file carries over NodeOverlays, and the labels and annotations of each object.

// bookkeeping matches the labels and annotations that a program keeps for itself.
var bookkeeping = regexp.MustCompile(`^(kubectl\.kubernetes\.io|(compatibility\.)?karpenter\.(sh|k8s\.aws)|(meta\.)?helm\.sh|argocd\.argoproj\.io|[a-z.]+\.fluxcd\.io|addon\.kops\.k8s\.io)/` +
	`|^app\.kubernetes\.io/(managed-by|instance)$`)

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
		i := upsert(im.config.spec(), "objects", overlay.Object, func(other any) bool {
			return kube.Text(other, "kind") == o.GetKind() && kube.Text(other, "metadata", "name") == o.GetName()
		})
		im.config.comesFrom(o.at, "spec", "objects", i)
		im.overlays = append(im.overlays, o)
	}
	return nil
}

func (im *importer) takeMetadata(context.Context) error {
	imported := slices.Clone(im.overlays)
	for _, t := range im.targets() {
		imported = append(imported, t.object)
		bare := t.bare()
		if bare.GetLabels() == nil && bare.GetAnnotations() == nil {
			continue
		}
		if err := im.addPatch(bare, t.at.Key("metadata")); err != nil {
			return err
		}
	}
	im.warnOfOtherOwners(imported)
	return nil
}

func (im *importer) addPatch(object *kube.Object, from yamldoc.Place) error {
	data, err := kube.Marshal(object)
	if err != nil {
		return err
	}
	patch := map[string]any{"patch": string(data)}
	i := upsert(im.config.spec(), "patches", patch, func(other any) bool { return reflect.DeepEqual(other, patch) })
	im.config.comesFrom(from, "spec", "patches", i)
	im.config.comesFrom(from, "spec", "patches", i, "patch")
	return nil
}
