package importer

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
)

// A target is an object that the config should render to.
type target struct {
	*object
	class *class
	// entry is that of the pool under which the config changes the object.
	entry map[string]any
}

func (im *importer) targets() []target {
	var all []target
	for _, c := range im.classes {
		for _, pool := range c.pools {
			all = append(all, target{pool, c, im.entry(pool)})
		}
		if c.object != nil {
			all = append(all, target{c.object, c, im.entry(c.pools[0])})
		}
	}
	return all
}

// differences compares both sides with their defaults, so that the config need not repeat what the API server filled in.
func (t target) differences(r *rendering) []difference {
	rendered := r.find(t.GetKind(), t.GetName())
	if rendered == nil {
		return nil // a patch of the user's deletes it, which verify reports
	}
	want, have := kube.SpecOf(kube.WithDefaults(t.Object)), kube.SpecOf(kube.WithDefaults(rendered))
	if t.GetKind() == kube.NodePool {
		if t.entry["launch"] == false { // which works by a limit
			delete(want, "limits")
			delete(have, "limits")
		}
		return differencesBetween(path{{key: "nodePool"}}, want, have)
	}
	for _, field := range t.class.fromGroup {
		delete(want, field)
		delete(have, field)
	}
	return differencesBetween(path{{key: "nodeClass"}}, want, have)
}

// takeFields adds to the config until it renders to the objects. That takes several rounds, since one field can bring
// or drop another: a role drops the instance profile. So what the objects have goes in before anything is taken out.
func (im *importer) takeFields(ctx context.Context) error {
	// Each round writes a field that the config did not have, so there are few. The limit is for patches that undo them.
	const rounds = 10
	if im.keepOrderOfDisks() {
		if err := im.render(ctx); err != nil {
			return err
		}
	}
	for range rounds {
		if len(im.classes) == 0 || !im.closeDifferences(target.add) && !im.closeDifferences(target.takeOut) {
			break
		}
		if err := im.render(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) closeDifferences(closeOne func(target, difference) bool) (changed bool) {
	for _, t := range im.targets() {
		for _, d := range t.differences(im.rendered) {
			changed = closeOne(t, d) || changed
		}
	}
	return changed
}

// add writes what the object has, or a null for a decision.
func (t target) add(d difference) bool {
	isDecision := slices.ContainsFunc(decisions, func(prefix string) bool { return strings.HasPrefix(d.path.String(), prefix) })
	// Among several disks, the lack of the mark says which one Karpenter plans with.
	isDecision = isDecision || d.path.last().key == "rootVolume" && len(kube.Items(t.spec(), "blockDeviceMappings")) > 1 && t.class.until != ""
	return (d.imported != nil || isDecision) && set(t.entry, d.path, runtime.DeepCopyJSONValue(d.imported))
}

// decisions are the fields whose absence says something, which must hold for good: that the pool scales, has no cap,
// or leaves the public address to the subnet. The group's other fields only make a pool truer to its nodes.
var decisions = []string{
	"nodePool.replicas", "nodePool.limits", "nodePool.weight", "nodeClass.associatePublicIPAddress", "nodeClass.amiFamily",
}

// takeOut handles a field that the group, or nodePoolDefaults, gives and that the object lacks.
func (t target) takeOut(d difference) bool {
	name, without := d.path.String(), kube.Items(t.entry, "imported", "without")
	switch {
	case d.imported != nil:
		return false
	case strings.HasPrefix(name, "nodePool.template.spec.requirements"):
		return set(t.entry, d.path, anyValue(d.path.last().key))
	case t.class.until == "" || strings.HasPrefix(name, "nodeClass.tags") && nodegroup.JoinsBy(d.path.last().key):
		return false
	case !slices.Contains(without, any(name)):
		t.class.hold(t.entry)["without"] = append(without, name)
		return true
	default:
		// It is still there, so it does not come from the group.
		return !d.path.last().isItem && set(t.entry, d.path, nil)
	}
}

// keepOrderOfDisks writes out whole the disks of each class that has several, and reports whether there is one.
// Their order is not hashed, but Karpenter takes the last for the node's storage unless one is marked rootVolume.
func (im *importer) keepOrderOfDisks() (changed bool) {
	for _, t := range im.targets() {
		if disks := kube.Items(t.spec(), "blockDeviceMappings"); len(disks) > 1 {
			mapAt(t.entry, "nodeClass")["blockDeviceMappings"], changed = runtime.DeepCopyJSONValue(disks), true
		}
	}
	return changed
}
