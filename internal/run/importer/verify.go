package importer

import (
	"context"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// verify renders the finished config, and judges it as apply will.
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
		if warning.Code != "not-read" { // which is about an imported object in a List that the generator has seen too
			im.report.Warnings = append(im.report.Warnings, im.config.locate(warning))
		}
	}
	for _, t := range im.targets() {
		im.listGaps(t)
	}
	if im.rendered.ShipsController() && !im.found.values.given() && len(im.classes) > 0 && kube.Text(im.config.spec(), "controller", "version") == "" {
		im.note("version-unknown", "the input does not show which Karpenter you run, so the config gives %s; to keep your release, set spec.controller.version", im.rendered.KarpenterVersion)
	}
	if err := im.findCosts(); err != nil {
		return err
	}
	for _, name := range kube.NamesOfKind(im.rendered.Objects, kube.NodePool) {
		if im.found.live && im.found.find(kube.NodePool, name) == nil {
			im.note("new-pool", "the config also gives the NodePool %s, which the cluster does not have yet; to keep it from launching nodes, set nodePools.%[1]s.launch: false", name)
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
	defer func(asHeld *rendering) { im.rendered = asHeld }(im.rendered)
	return im.render(ctx)
}

func (im *importer) listGaps(t target) {
	rendered := im.rendered.find(t.GetKind(), t.GetName())
	if rendered == nil {
		im.report.Error("meaning-changes", t.whole(), "the config in force keeps the %s out of the package; look at its patches", t.object)
		return
	}
	var gained []string
	for _, d := range t.differences(im.rendered) {
		if field := "spec." + d.path[1:].String(); d.imported == nil {
			gained = append(gained, field)
		} else {
			im.report.Error("meaning-changes", t.at.Follow(field), "the config cannot give the %s this value; look for a patch that changes it, in the config that is in force", t.object)
		}
	}
	if len(gained) > 0 {
		im.notKept("fields-gained", t.whole(), "the %s gains these fields, from its group or from the config in force: %s", t.object, strings.Join(gained, ", "))
	}
	// No difference shows the order of the disks. The user has been told of one that the class gains.
	if want, have := plannedDisk(t.spec()), plannedDisk(kube.SpecOf(rendered)); want != have && len(gained) == 0 {
		im.report.Error("meaning-changes", t.at.Path("spec.blockDeviceMappings"), "Karpenter plans with the size of %s, and with the config it would plan with that of %s; "+
			"mark the kubelet's disk with rootVolume: true", want, have)
	}
}

// plannedDisk names the device whose size Karpenter takes for a node's ephemeral storage, as it does for a custom image.
func plannedDisk(class map[string]any) (device string) {
	for _, disk := range kube.Items(class, "blockDeviceMappings") {
		if device = kube.Text(disk, "deviceName"); kube.Lookup(disk, "rootVolume") == true && kube.Lookup(disk, "ebs", "volumeSize") != nil {
			break
		}
	}
	return device
}

func (im *importer) findCosts() error {
	var before []*kube.Object
	targets := im.targets()
	for _, o := range im.found.objects {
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
	for _, effect := range (diff.Arrival{Next: im.rendered.Package, Live: before}).Forecast().Effects {
		if effect.Consequence != diff.InPlace {
			im.Costs = append(im.Costs, effect)
		}
	}
	for _, c := range im.classes {
		for _, pool := range c.pools {
			if im.found.find(kube.NodeClass, c.name) == nil && !slices.Contains(im.rendered.KopsPools, c.name) {
				im.Costs = append(im.Costs, diff.Effect{
					Code: "class-unseen", Consequence: diff.ReplacesNodes, May: true, Pool: pool.GetName(), Reason: "its class is not in the input, and so was not compared with ours",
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
