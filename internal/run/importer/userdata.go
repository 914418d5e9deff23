package importer

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// takeUserData decides, for each class, whether its nodes can be kept, and writes what its user data needs for that.
func (im *importer) takeUserData(ctx context.Context) error {
	if len(im.classes) == 0 {
		return nil
	}
	if err := im.render(ctx); err != nil {
		return err
	}
	for _, c := range im.classes {
		ofKops := im.rendered.Facts.InstanceGroups[c.group].UserData
		switch {
		case c.object == nil:
			c.until = userdata.Digest(ofKops)
		case groupNamedIn(c.object.spec()) == "" || strings.TrimSpace(kube.Text(c.object.spec(), "userData")) == "":
			im.dropWhatJoinsAnotherCluster(c)
		default:
			im.report.Add(&c.object.faults)
			im.keepUserData(c, ofKops)
		}
	}
	return nil
}

// joining lists the fields by which a node finds its cluster and joins it.
var joining = []string{"amiFamily", "amiSelectorTerms", "associatePublicIPAddress", "instanceProfile", "role", "securityGroupSelectorTerms", "subnetSelectorTerms", "userData"}

// dropWhatJoinsAnotherCluster handles a class such as one for EKS, of which a kops cluster can use only disks, tags and the like.
func (im *importer) dropWhatJoinsAnotherCluster(c *class) {
	at := c.object.at.Key("spec")
	dropped := lists.Filter(joining, func(field string) bool { return at.Key(field).Written() })
	im.notKept("not-kops-user-data", at, "the %s has no script of kops's, so its nodes cannot join a kops cluster. It takes these from the group %s, which replaces any node that it has: %s",
		c.object, c.group, strings.Join(dropped, ", "))
	for _, fault := range c.object.faults.Errors {
		if path := yamldoc.Steps(fault.Field); len(path) < 2 || !slices.ContainsFunc(joining, func(field string) bool { return field == path[1] }) {
			im.report.Errors = append(im.report.Errors, fault)
		}
	}
	c.fromGroup = joining
	for _, pool := range c.pools {
		im.stopWithoutImage(pool, c)
	}
}

// stopWithoutImage stops a pool that rules out the architecture of its group's image, which is the only image that its class now has.
func (im *importer) stopWithoutImage(pool *object, c *class) {
	own, ofGroup := instancetype.RequirementsOf(pool.spec()), im.rendered.find(kube.NodePool, pool.GetName())
	if ofGroup == nil || !instancetype.AnyAdmitted(own) {
		return
	}
	if own.Add(instancetype.RequirementsOf(kube.SpecOf(ofGroup)).Get(corev1.LabelArchStable)); instancetype.AnyAdmitted(own) {
		return
	}
	entry := im.entry(pool)
	if entry["launch"] = false; pool.spec()["limits"] != nil {
		mapAt(entry, "nodePool")["limits"] = pool.spec()["limits"]
	}
	im.notKept("no-image", pool.whole(), "the image of the group %s has another architecture than the %s needs, so the pool has `launch: false`; "+
		"give it a fitting image under nodeClass.amiSelectorTerms, and remove that", c.group, pool)
}

func (im *importer) keepUserData(c *class, ofKops string) {
	own, at := kube.Text(c.object.spec(), "userData"), c.object.at.Path("spec.userData")
	entry := im.entry(c.pools[0])
	c.fromGroup = []string{"userData"}

	before, script, after := userdata.CutScript(own, ofKops)
	if ofKops == "" {
		// The generator has warned that the fact is missing, and update will not take a wrong guess for a right one.
		ofKops = script
	}
	c.until = userdata.Digest(ofKops)
	wrapped := strings.TrimSpace(before+after) != ""
	switch {
	case script == "":
		entry["userDataTemplate"] = own
		im.report.Warn("script-not-found", at, "this holds no script of kops's in plain text, so it is kept whole, and will not follow kops; "+
			"to have it follow, write %s in the userDataTemplate where the script belongs", userdata.ScriptMarker)
		return
	case wrapped && userdata.IsMultipart(ofKops):
		before, script, after = "", own, ""
	case wrapped:
		entry["userDataTemplate"] = before + userdata.ScriptMarker + after
		before, after = "", ""
	}

	if state, reason := userdata.ReadBootConfig(script).CompareWithUserData(ofKops); state != userdata.Current {
		c.until = ""
		im.notKept("stale-script", at, "this copy of kops's script is stale: %s. The class gets the current one, which replaces its nodes", reason)
		im.warnOfLostParts(at, script, ofKops)
		return
	}
	if own != kube.Text(kube.SpecOf(im.rendered.find(kube.NodeClass, c.name)), "userData") {
		if script == userdata.BareScript(ofKops) {
			script = userdata.ScriptMarker
		} else {
			im.note("user-data-in-config", "the config holds the user data of the %s, since that is not kops's to the byte; look for secrets in it before you commit it", c.object)
			im.warnOfLostParts(at, script, ofKops)
		}
		entry["imported"] = map[string]any{"until": c.until, "userData": before + script + after}
	}
}

// warnOfLostParts counts the lines that only the class has, and does not show them, since user data can hold secrets.
func (im *importer) warnOfLostParts(at yamldoc.Place, own, ofKops string) {
	if lines := userdata.OwnLines(own, ofKops); lines > 0 {
		im.notKept("own-lines", at, "kops's user data for the group lacks %d of these lines, and they go when the class takes it up; "+
			"if the nodes need them, move them to hooks or additionalUserData of the InstanceGroup", lines)
	}
}
