package poolcheck

import (
	"cmp"
	"mime"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/nodelabels"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// listed returns the pool of the package that has the group's name, or a zero one.
func (g group) listed() *resolve.WantedPool {
	return cmp.Or(lists.First(g.pools, (*resolve.WantedPool).NamedAfterGroup), &resolve.WantedPool{})
}

// hasOurPool reports whether the package ships a NodePool of the group.
func (g group) hasOurPool() bool {
	return slices.ContainsFunc(g.pools, func(p *resolve.WantedPool) bool { return p.Ours })
}

// hasOurClass reports whether the package ships a class of the group that takes a field from it. For "" any class of ours counts.
func (g group) hasOurClass(taking string) bool {
	return slices.ContainsFunc(g.pools, func(p *resolve.WantedPool) bool { return p.Class.Ours && !p.Class.Sets(taking) })
}

// checkValues finds the values of a group that cannot be read. Where the package has no part in its pool, they are only warnings.
func checkValues(g group, report *problem.Report) {
	record := report.Error
	if len(g.pools) == 0 && !g.HasPoolOfKops {
		return
	} else if len(g.pools) == 0 {
		record = report.Warn
	}
	if _, valid := nodegroup.ImageTerm(g.Image()); !valid {
		record("invalid-image", g.At.Spec("image"), "%q is not an image; write ami-<id>, ssm:<parameter>, <owner>/<name> or <name>", g.Image())
	}
	checkTaints := func(taints []string, at yamldoc.Place) {
		for i, text := range taints {
			if _, valid := nodegroup.ParseTaint(text); !valid {
				record("invalid-taint", at.Index(i), "%q is not a taint; write key=value:NoSchedule, or another effect", text)
			}
		}
	}
	checkTaints(g.Spec.Taints, g.At.Spec("taints"))
	checkTaints(nodegroup.TaintsOf(g.Spec.Kubelet), g.At.Spec("kubelet.taints"))
	checkTaints(nodegroup.TaintsOf(g.Cluster.Spec.Kubelet), g.decided.Cluster.At.Spec("kubelet.taints"))
	if root := ptr.Deref(g.Spec.RootVolume, kops.InstanceRootVolumeSpec{}); !ptr.Deref(root.Encryption, false) && ptr.Deref(root.EncryptionKey, "") != "" {
		report.Warn("unused-field", g.At.Spec("rootVolume.encryptionKey"), "not carried over: as in kops, the key counts only where the root volume's encryption is set to true; set that")
	}
}

// checkFacts finds the facts of a group that cannot be read.
func checkFacts(g group, report *problem.Report) {
	at := g.decided.Cluster.FactsAt.Key("instanceGroups").Key(g.Name)
	if arch := g.Facts.Architecture; arch != "" && !slices.Contains(instancetype.Architectures, arch) {
		report.Error("invalid-fact", at.Key("architecture"), "%q should be amd64 or arm64", arch)
	}
	if role := g.Facts.RoleARN; role != "" && !arn.IsARN(role) {
		report.Error("invalid-fact", at.Key("roleARN"), "%q is not the ARN of a role", role)
	}
}

// checkClassValues finds the values of a group that cannot go into an EC2NodeClass.
func checkClassValues(g group, report *problem.Report) {
	if len(g.pools) == 0 {
		return
	}
	if parsed, err := arn.Parse(g.OwnProfile()); g.OwnProfile() != "" && (err != nil || !strings.HasPrefix(parsed.Resource, "instance-profile/")) {
		report.Error("invalid-profile", g.At.Spec("iam.profile"),
			"%q is not the ARN of an instance profile; give one such as %s", g.OwnProfile(), g.decided.Account.IAMARN("instance-profile/nodes"))
	}
	if ptr.Deref(g.Spec.AssociatePublicIP, false) && !g.PublicIP() {
		report.Warn("unused-field", g.At.Spec("associatePublicIP"), "not carried over: as in kops, a node in a private subnet gets no public address; remove it")
	}
	for field, separator := range map[string]string{"evictionHard": "<", "evictionSoft": "<", "evictionSoftGracePeriod": "="} {
		if _, malformed := g.EvictionSignals(field); len(malformed) > 0 {
			report.Error("invalid-eviction", g.KubeletAt(field), "%q should be a signal and a value with %s between them", malformed[0], separator)
		}
	}
	checkCloudLabels(g, g.Cluster.Spec.CloudLabels, g.decided.Cluster.At.Spec("cloudLabels"), report)
	checkCloudLabels(g, g.Spec.CloudLabels, g.At.Spec("cloudLabels"), report)

	for i, volume := range g.Spec.Volumes {
		if (volume.Device == "" || volume.Device == g.RootDevice()) && g.hasOurClass("") {
			report.Error("invalid-device", g.At.Spec("volumes").Index(i).Key("device"), "%q is empty or is the root device; give one such as /dev/xvdd", volume.Device)
		}
	}
	for i, part := range g.Spec.AdditionalUserData {
		_, _, err := mime.ParseMediaType(part.Type)
		if (err != nil || !strings.Contains(part.Type, "/") || strings.ContainsAny(part.Type, "\r\n")) && g.hasOurClass("userData") && !userdata.IsMultipart(g.Facts.UserData) {
			report.Error("invalid-mime-type", g.At.Spec("additionalUserData").Index(i).Key("type"), "%q is not a MIME type; give one such as text/x-shellscript", part.Type)
		}
	}
	for _, subnet := range g.Subnets() {
		if subnet.ID == "" && !ptr.Deref(g.Cluster.Spec.Networking.TagSubnets, true) && g.hasOurClass("subnetSelectorTerms") {
			report.Error("subnet-not-selectable", g.decided.Cluster.At.Spec("networking.tagSubnets"),
				"the subnet %s has neither tags nor an id to be found by; give its id, or set nodeClass.subnetSelectorTerms", subnet.Name)
		}
	}
}

func checkCloudLabels(g group, labels map[string]string, at yamldoc.Place, report *problem.Report) {
	for key := range labels {
		if key == g.TerminationHandlerTag() && g.hasOurClass("") {
			report.Warn("tag-left-off", at.Key(key), "left off Karpenter's instances, or the node termination handler would drain them too; set it only on groups with an ASG")
		} else if nodegroup.IsKarpenterTag(key) {
			report.Warn("tag-left-off", at.Key(key), "left off Karpenter's instances, since Karpenter keeps this key for itself; remove it")
		}
	}
}

// checkPoolValues finds the values of a group that cannot go into a NodePool.
func checkPoolValues(g group, report *problem.Report) {
	if len(g.pools) == 0 {
		return
	}
	if least := ptr.Deref(g.Spec.MinSize, 0); g.IsKarpenterManaged() && g.listed().Name != "" && ptr.Deref(g.Spec.MaxSize, least) < least {
		report.Error("sizes-reversed", g.At.Spec("maxSize"), "this is below minSize (%d); raise it", least)
	}
	for key := range g.Labels() {
		if key != nodelabels.RoleLabelNode16 && !nodepool.TakesLabel(g.decided.PoolAPI, key) {
			report.Warn("label-left-off", g.At.Spec("nodeLabels").Key(key),
				"Karpenter %s takes no such label on a pool, and will launch no node for a pod that selects it; use a label of your own domain", g.decided.PoolAPI.Version.Short())
		}
	}
	for i, entry := range ptr.Deref(g.MixedPolicy().InstanceRequirements, kops.InstanceRequirementsSpec{}).ExcludedInstanceTypes {
		if strings.Contains(strings.TrimSuffix(strings.TrimSpace(entry), ".*"), "*") && g.hasOurPool() {
			report.Warn("unused-field", g.At.Spec("mixedInstancesPolicy.instanceRequirements.excludedInstanceTypes").Index(i),
				"not carried over: Karpenter has no such wildcard; name whole families, as in m5.*")
		}
	}
	if !registersWithTaint(g.decided.Kops, g.Group) {
		// Not spec.taints, which a later kops would copy to the pool.
		report.Warn("no-unregistered-taint", g.At.Spec("kubelet.taints"), "pods can land on a new node before Karpenter has labelled it; add %s=:NoExecute here", karpv1.UnregisteredTaintKey)
	}
}

// checkPodsPerNode finds a pool for which Karpenter plans another number of pods on a node than the kubelet takes.
func checkPodsPerNode(p *nodepool.NodePool, report *problem.Report) {
	g, class := p.Wanted.Group, p.Wanted.Class
	if planned := kube.Lookup(class.Config, "kubelet", "maxPods"); planned != nil {
		count, _ := planned.(int64)
		checkAddresses(p, int(count), class.At.Path("kubelet.maxPods"), report)
		return
	} else if g.Kubelet.MaxPods != nil {
		checkAddresses(p, int(*g.Kubelet.MaxPods), g.KubeletAt("maxPods"), report)
	}
	own, exact := g.MaxPods(p.Wanted.Requirements())
	shared, sharedIsExact := g.MaxPods(class.Requirements())
	if !exact || !sharedIsExact {
		report.Warn("pods-per-node", g.KubeletAt("maxPods"), "with this CNI, the kubelet takes as many pods as its instance has addresses, but at most %d, "+
			"and for some of the pool's instance types Karpenter may plan more; give the group and the pool only small types or only large ones, "+
			"or turn on the CNI's prefix delegation and set this to %[1]d", nodegroup.DefaultMaxPods)
	}
	if !ptr.Equal(own, shared) {
		report.Warn("pods-per-node", p.Wanted.At.Path("nodePool.template.spec.requirements"),
			"with this CNI a node's number of pods depends on its type, and the class %s was made for other types than this pool's; "+
				"give the pool a class of its own with `nodeClassName: %s`", class.Name, p.Wanted.Name)
	}
}

// checkAddresses finds a maxPods for which some type of the pool has too few addresses.
func checkAddresses(p *nodepool.NodePool, maxPods int, at problem.Locator, report *problem.Report) {
	if g := p.Wanted.Group; !g.PodsUseENIs() || g.DelegatesPrefixes() || p.Final == nil || p.Wanted.Stopped() {
		return
	}
	for t := range instancetype.Admitted(instancetype.RequirementsOf(kube.SpecOf(p.Final))) {
		if most := instancetype.MostPods(t.Name); most > 0 && most < maxPods && !t.Future {
			report.Warn("too-few-addresses", at, "with this CNI a %s has addresses for at most %d pods, so the others that land on it never start; "+
				"remove this, allow only larger types, or turn on the CNI's prefix delegation", t.Name, most)
			return
		}
	}
}
