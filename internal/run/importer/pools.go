package importer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// This file decides which pools are imported, and finds the group of each class.

// A class is an EC2NodeClass that imported pools use.
type class struct {
	name, group string
	// object is nil unless the class itself is imported. It may be kops's or ours, or not in the input.
	object *object
	// pools has first the one under which the config changes the class.
	pools []*object
	// fromGroup lists the fields of the class that do not go under nodeClass.
	fromGroup []string
	// until is the digest of kops's user data, for as long as which the objects stay as they are.
	// It is empty if there is no point in that, since the nodes are replaced anyway.
	until string
}

// entry returns a pool's entry in the config.
func (im *importer) entry(pool *object) map[string]any {
	return im.config.spec("nodePools", pool.GetName())
}

func (im *importer) choosePools(ctx context.Context) error {
	// What the config in force ships tells our objects from those that only look so.
	if err := im.render(ctx); err != nil {
		return err
	}
	pools := im.found.ofKind(kube.NodePool)
	slices.SortFunc(pools, func(a, b *object) int { return strings.Compare(a.GetName(), b.GetName()) })
	for _, pool := range pools {
		if !im.passesOver(pool) && im.checkPool(pool) {
			c := im.classNamed(kube.ClassOf(pool.Object))
			if c.pools = append(c.pools, pool); pool.GetName() == c.name {
				c.pools[0], c.pools[len(c.pools)-1] = pool, c.pools[0]
			}
		}
	}
	for _, c := range im.classes {
		im.findGroup(c)
		im.listPools(c)
	}
	for _, o := range im.found.ofKind(kube.NodeClass) {
		if !slices.ContainsFunc(im.classes, func(c *class) bool { return c.name == o.GetName() }) && !im.passesOver(o) {
			im.notKept("unused-class", o.whole(), "no imported pool uses the %s, and the config has a class only for a pool; it stays in the cluster as it is", o)
		}
	}
	return nil
}

// passesOver reports whether an object is not the user's to hand over, and says why.
func (im *importer) passesOver(o *object) bool {
	var why string
	switch namedForKops := o.GetKind() != kube.NodeOverlay && slices.Contains(im.rendered.KopsPools, o.GetName()); {
	case o.isBeingDeleted():
		why = "it is being deleted"
	case kube.IsOurs(o.Object) && kube.Find(im.rendered.Objects, o.Object) != nil:
		why = "the config has it already"
	case namedForKops && o.isKops():
		why = "kops makes it"
	case namedForKops:
		im.report.Error("made-by-kops", o.at.Path("metadata.name"), "kops %s makes its own %s for the Karpenter group of that name, and overwrites this one; "+
			"leave it out, or make a copy under another name and import that", im.rendered.KopsVersion, o)
		return true
	default:
		return false
	}
	im.note("passed-over", "the %s is passed over, since %s", o, why)
	return true
}

// checkPool refuses a pool that cannot be one of a kops cluster.
func (im *importer) checkPool(pool *object) bool {
	before, at := len(im.report.Errors), pool.at.Path("spec.template.spec")
	im.report.Add(&pool.faults)
	template := kube.Lookup(pool.spec(), "template", "spec")
	if kube.Text(template, "nodeClassRef", "kind") != kube.NodeClass || kube.ClassOf(pool.Object) == "" {
		im.report.Error("bad-class-reference", at.Key("nodeClassRef"), "this must give the kind %s and a name; correct it, or leave the pool out", kube.NodeClass)
	}
	for i, requirement := range kube.Items(template, "requirements") {
		if kube.Text(requirement, "key") == corev1.LabelOSStable && kube.Text(requirement, "operator") == "In" && !slices.Contains(kube.Items(requirement, "values"), "linux") {
			im.report.Error("not-linux", at.Key("requirements").Index(i), "kops's nodes run Linux, which this rules out; leave the pool out")
		}
	}
	return len(im.report.Errors) == before
}

func (im *importer) classNamed(name string) *class {
	if c, known := lists.Find(im.classes, func(c *class) bool { return c.name == name }); known {
		return c
	}
	c := &class{name: name}
	if o := im.found.find(kube.NodeClass, name); o != nil && !im.passesOver(o) {
		c.object = o
	}
	im.classes = append(im.classes, c)
	return c
}

// groupNamedIn returns the group that a class's nodes join as. kops-controller goes by the tag, and nodeup only checks the answer.
func groupNamedIn(spec map[string]any) string {
	return cmp.Or(kube.Text(spec, "tags", nodegroup.GroupTag), userdata.ReadBootConfig(kube.Text(spec, "userData")).Group)
}

func (im *importer) findGroup(c *class) {
	var at problem.Locator = c.pools[0].at.Path("spec.template.spec.nodeClassRef.name")
	switch shipped := im.rendered.find(kube.NodeClass, c.name); {
	case c.object != nil:
		c.group, at = groupNamedIn(c.object.spec()), c.object.at.Path("spec.tags").Key(nodegroup.GroupTag)
	case slices.Contains(im.rendered.KopsPools, c.name):
		c.group = c.name
	case shipped != nil:
		c.group = groupNamedIn(kube.SpecOf(shipped))
	case im.InstanceGroup == "":
		im.report.Error("class-missing", at, "the input has no %s %q; add it, or pass --instance-group to give the pool a class from that group", kube.NodeClass, c.name)
		return
	}

	var all, empty []string
	for _, g := range im.cluster.Groups {
		if !g.Spec.Role.HasNode() {
			continue
		}
		if all = append(all, g.Name); g.IsKarpenterManaged() || ptr.Deref(g.Spec.MaxSize, 1) == 0 {
			empty = append(empty, g.Name)
		}
	}
	switch {
	case c.group != "":
	case im.InstanceGroup != "":
		c.group, at = im.InstanceGroup, problem.Location{Field: "--instance-group"}
	case slices.Contains(empty, c.name):
		c.group = c.name
	case len(empty) == 1:
		c.group = empty[0]
	default:
		im.report.Error("group-unknown", at, "the %s %s names no InstanceGroup, in this tag or in a script of kops's; pass --instance-group with a Karpenter group or a group of size 0", kube.NodeClass, c.name)
		return
	}
	if !slices.Contains(all, c.group) {
		im.report.Error("unknown-group", at, "the cluster %s has no InstanceGroup %q with the role Node; %s", im.Name, c.group, problem.Suggest(c.group, all))
	}
}

// listPools gives each pool an entry that has only its names.
func (im *importer) listPools(c *class) {
	for _, pool := range c.pools {
		name := pool.GetName()
		if listed, _ := kube.Lookup(im.config.spec(), "nodePools", name).(map[string]any); len(listed) > 0 {
			im.note("entry-rewritten", "the entry nodePools.%s of the config is written anew, from the %s", name, pool)
		}
		entry := map[string]any{}
		im.config.spec("nodePools")[name] = entry
		if name != c.group {
			entry["instanceGroup"] = c.group
		}
		if name != c.group || name != c.name {
			entry["nodeClassName"] = c.name
		}
		im.config.comesFrom(pool.at.Path("metadata.name"), "spec", "nodePools", name)
		im.config.comesFrom(pool.at.Key("spec"), "spec", "nodePools", name, "nodePool")
		if c.object != nil {
			im.config.comesFrom(c.object.at.Key("spec"), "spec", "nodePools", name, "nodeClass")
			im.config.comesFrom(c.object.at.Path("spec.userData"), "spec", "nodePools", name, "userDataTemplate")
		}
	}
}
