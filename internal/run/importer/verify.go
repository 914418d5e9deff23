package importer

import (
	"context"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// verify renders the finished config, and judges it as update will.
func (im *importer) verify(ctx context.Context) (err error) {
	if err := im.renderAsFollowing(ctx); err != nil {
		return err
	}
	if err := im.render(ctx); err != nil {
		return err
	}
	if im.Config, err = im.config.text(); err != nil {
		return err
	}
	for _, warning := range im.rendered.warnings {
		im.report.Warnings = append(im.report.Warnings, im.config.locate(warning))
	}
	for _, t := range im.targets() {
		im.listGaps(t)
	}
	if err := im.findCosts(); err != nil {
		return err
	}
	for _, name := range kube.NamesOfKind(im.rendered.Objects, kube.NodePool) {
		if im.found.live && im.found.find(kube.NodePool, name) == nil {
			im.Notes = append(im.Notes, "the config also gives the NodePool "+name+", which the cluster does not have yet; to keep it from launching nodes, set nodePools."+name+".launch: false")
		}
	}
	return nil
}

// renderAsFollowing finds now what would refuse the config once the pools follow their groups, in the midst of an upgrade.
func (im *importer) renderAsFollowing(ctx context.Context) error {
	held := false
	for _, t := range im.targets() {
		if imported, found := t.entry["imported"]; found {
			held = true
			t.entry["imported"] = map[string]any{"until": "a digest that kops has left behind"}
			defer func() { t.entry["imported"] = imported }()
		}
	}
	if !held {
		return nil
	}
	return im.render(ctx)
}

func (im *importer) listGaps(t target) {
	if im.rendered.find(t.GetKind(), t.GetName()) == nil {
		im.report.Errorf(t.whole(), "the config in force keeps the %s out of the package; look at its patches", t.object)
	}
	var gained, changed []string
	for _, g := range t.gaps(im.rendered) {
		if g.want == nil {
			gained = append(gained, "spec."+g.path[1:].String())
		} else {
			changed = append(changed, "spec."+g.path[1:].String())
		}
	}
	if len(changed) > 0 {
		im.notKept(t.whole(), "the config in force, by its patches, changes these fields of the %s: %s", t.object, strings.Join(changed, ", "))
	}
	if len(gained) > 0 {
		im.notKept(t.whole(), "the %s gains these fields, from its group or from the config in force: %s", t.object, strings.Join(gained, ", "))
	}
}

// checkHashVersion concerns the only sign that an object has of the Karpenter that made its nodes.
func (im *importer) checkHashVersion(o *object) {
	annotations := o.GetAnnotations()
	switch {
	case im.config.lacksCRDs: // the config keeps the version, but was rendered with another
		delete(annotations, awsv1.AnnotationEC2NodeClassHashVersion)
		o.SetAnnotations(annotations)
	case o.GetKind() == kube.NodeClass && annotations[awsv1.AnnotationEC2NodeClassHashVersion] == "" && im.rendered.ShipsController() && !im.found.values.given():
		im.Notes = append(im.Notes, "the input does not show which Karpenter made the nodes; a move across "+release.HashesCABundleSince.Short()+
			" replaces them all, which update checks against the cluster, and spec.controller.version avoids")
	}
}

func (im *importer) findCosts() error {
	var before []*kube.Object
	targets := im.targets()
	for _, o := range im.found.objects {
		im.checkHashVersion(o)
		switch imported := slices.ContainsFunc(targets, func(t target) bool { return t.object == o }); {
		case imported && len(o.GetManagedFields()) == 0:
			applied, err := kube.AsApplied(o.Object)
			if err != nil {
				return err
			}
			before = append(before, applied)
		case imported || im.found.live || o.GetKind() == kube.NodeClass:
			before = append(before, o.Object)
		}
	}
	for _, effect := range (diff.Rollout{Next: im.rendered.Package, Live: before}).Forecast().Effects {
		if effect.Consequence != diff.InPlace {
			im.Costs = append(im.Costs, effect.Effect)
		}
	}
	for _, c := range im.classes {
		for _, pool := range c.pools {
			if im.found.find(kube.NodeClass, c.name) == nil && !slices.Contains(im.rendered.KopsPools, c.name) {
				im.Costs = append(im.Costs, diff.Effect{
					Consequence: diff.ReplacesNodes, May: true, Pool: pool.GetName(), Reason: "its class is not in the input, and so was not compared with ours",
				})
			}
			if !slices.ContainsFunc(im.Costs, func(e diff.Effect) bool { return e.Pool == pool.GetName() || e.Pool == "" }) {
				im.Unharmed = append(im.Unharmed, pool.GetName())
			}
		}
	}
	slices.Sort(im.Unharmed)
	return nil
}
