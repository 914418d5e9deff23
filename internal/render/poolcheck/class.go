package poolcheck

import (
	"fmt"
	"path"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// kubeletOnly lists the fields of a class's kubelet that play no part in Karpenter's plan of a node.
var kubeletOnly = []string{"clusterDNS", "cpuCFSQuota", "evictionMaxPodGracePeriod", "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"}

// checkKubelet finds the kubelet settings of a class that Karpenter rejects, or that differ from what nodeup configures.
func checkKubelet(c class, found *findings) {
	ofGroup := kube.Entries(kube.SpecOf(c.FromGroup), "kubelet")
	validateKubelet(kube.Entries(c.spec, "kubelet"), c.decided.Controller.Gates["NodeClassCEL"], found)
	if c.spec["kubelet"] == nil && ofGroup != nil {
		found.warn("kubelet-differs", "kubelet", "without this Karpenter plans for an EKS node; remove the empty key")
	}
	for _, name := range kubeletOnly {
		if kube.Lookup(c.spec, "kubelet", name) != nil {
			found.warn("kubelet-differs", "kubelet."+name, "this never reaches a kops node; set it under spec.kubelet of the InstanceGroup")
		}
	}
	planned, _ := kube.Lookup(c.spec, "kubelet", "maxPods").(int64)
	if actual, known := ofGroup["maxPods"].(int64); known && planned > actual {
		found.warn("kubelet-differs", "kubelet.maxPods",
			"this changes only Karpenter's plan, and the kubelet takes %d pods; set spec.kubelet.maxPods on the InstanceGroup", actual)
	}
}

// checkUserData finds the user data that does not run kops's script, or that EC2 refuses.
func checkUserData(c class, found *findings) {
	text := kube.Text(c.spec, "userData")
	if strings.TrimSpace(text) == "" {
		found.reject("no-nodeup", "userData", "with no user data no node joins; leave this out to get kops's script")
	} else if !strings.Contains(text, "nodeup") {
		found.warn("no-nodeup", "userData", "this replaces kops's script, without which no node joins; use additionalUserData or hooks on the InstanceGroup")
	}
	if size := userdata.Size(text); size > userdata.MaxSize {
		found.reject("user-data-too-large", "userData",
			"with kops's script the user data has %d bytes, and EC2 takes %d; move content to fileAssets or hooks", size, userdata.MaxSize)
	}
	growth := len(c.Wanted.Group.UncheckedScript()) - len(c.Wanted.Group.Facts.UserData)
	nearLimit := len(text) <= userdata.MaxSize && len(text)+growth > userdata.MaxSize
	if nearLimit && c.Wanted.Ours && !c.Wanted.Sets("userData") && len(userdata.WithUncheckedHash(text)) > userdata.MaxSize {
		found.warn("user-data-too-large", "userData",
			"the user data is too near EC2's limit to be made to boot when it is stale; move some additionalUserData to fileAssets or hooks")
	}
	if kube.Text(c.spec, "amiFamily") != "Custom" {
		found.warn("eks-bootstrap", "amiFamily", "with any family but Custom, Karpenter adds EKS's bootstrap, and nodes do not join a kops cluster; remove this")
	}
}

// checkRole finds a profile or role that is not the group's. The controller may pass only the groups' roles, and kops-controller admits no other.
func checkRole(c class, found *findings) {
	const fix = "set spec.iam.profile on the InstanceGroup instead"
	if profile := c.spec["instanceProfile"]; profile != nil && profile != kube.SpecOf(c.FromGroup)["instanceProfile"] {
		found.reject("foreign-role", "instanceProfile", "kops admits only nodes with the profile of a group; "+fix)
	}
	if role := kube.Text(c.spec, "role"); role != "" && role != c.decided.Name.NodeRole() && role != path.Base(c.NodeRoleARN) {
		found.warn("foreign-role", "role", "kops admits only nodes that have the role of a group; unless this is one, "+fix)
	}
}

// karpenterTagCount is the number of tags that Karpenter adds to an instance.
const karpenterTagCount = 5

// checkTags finds the tags that EC2 refuses, that keep a node from joining, or that kops takes for its own.
func checkTags(c class, found *findings) {
	tags, at := kube.Entries(c.spec, "tags"), func(key string) string { return fmt.Sprintf("tags[%q]", key) }
	if len(tags)+karpenterTagCount > resolve.MaxTags {
		found.reject("too-many-tags", "tags",
			"these %d tags, counting one for each label and taint, and Karpenter's %d are over EC2's limit of %d; remove some", len(tags), karpenterTagCount, resolve.MaxTags)
	}
	var report problem.Report
	for key := range tags {
		resolve.CheckTag(key, kube.Text(tags, key), problem.Location{Field: at(key)}, &report)
	}
	for _, p := range report.Errors {
		found.reject(p.Code, p.Field, "%s", p.Message)
	}
	for key, want := range map[string]string{nodegroup.ClusterTag: c.decided.Cluster.Name, nodegroup.GroupTag: c.Wanted.Group.Name} {
		if kube.Text(tags, key) != want {
			found.reject("joining-tag", at(key), "a node joins only if its tag %s is %s; leave that tag alone", key, want)
		}
	}
	// Karpenter gives its launch templates the tags of their class.
	for _, g := range c.decided.Groups {
		keepsName := g == c.Wanted.Group && slices.Contains(c.Wanted.Form.InUse(), string(history.LaunchTemplateName))
		if name := kube.Text(tags, "Name"); name == g.NameTag() && !g.IsKarpenterManaged() && !keepsName {
			found.warn("name-of-launch-template", at("Name"),
				"kops takes launch templates with this name for old ones of the group %s, and deletes Karpenter's at each update; choose another name", g.Name)
		}
	}
}

func checkMetadataService(c class, found *findings) {
	if kube.Text(c.spec, "metadataOptions", "httpEndpoint") == "disabled" {
		found.cannotWork("metadata-off", "metadataOptions.httpEndpoint", "nodeup needs the metadata service, so no node joins; "+
			"remove this. A httpPutResponseHopLimit of 1 keeps pods from that service")
	}
}

func checkInstanceStore(c class, found *findings) {
	if c.spec["instanceStorePolicy"] != nil && !strings.Contains(strings.Join(append(c.Wanted.Group.Scripts(), kube.Text(c.spec, "userData")), " "), "mdadm") {
		found.warn("instance-store-unused", "instanceStorePolicy", "Karpenter counts on the instance store, which nodeup does not set up; add a hook that does, with mdadm")
	}
}

// checkReservations finds capacity reservations that the class's only pool cannot use.
func checkReservations(c class, found *findings) {
	if len(c.pools) != 1 || c.pools[0].Final == nil || len(kube.Items(c.spec, "capacityReservationSelectorTerms")) == 0 ||
		instancetype.RequirementsOf(kube.SpecOf(c.pools[0].Final)).Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeReserved) {
		return
	}
	found.warn("reservations-unused", "capacityReservationSelectorTerms",
		"these are never used, since the pool lacks the capacity type reserved; add it, which for a pool of kops's takes standalone mode")
}
