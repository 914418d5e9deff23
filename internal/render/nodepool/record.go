package nodepool

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/nodeup"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// kops makes the user data of every pool, and some pools whole, so an edit to its spec can replace nodes and change no
// manifest of ours. This file records in the package what kops makes them from, for diff to compare.

// recordVersion must rise whenever the same spec comes to give another record, or an upgrade would look like an edit.
const recordVersion = 1

// RecordKopsPools records what kops renders its own pools from.
func RecordKopsPools(decided *resolve.Decisions) {
	for _, group := range decided.Cluster.Groups {
		if slices.Contains(decided.Pools.MadeByKops, group.Name) {
			recordGroup(decided, group)
		}
	}
}

func recordGroup(decided *resolve.Decisions, group *input.Group) {
	history := &decided.Facts.Known.History
	if history.KopsSpec == nil {
		history.KopsSpec = &api.SpecRecord{Version: recordVersion, Cluster: unjudgedOfCluster(decided.Cluster.Cluster), Groups: map[string]api.GroupRecord{}}
	}
	// This builder has no config and no facts, since kops has neither, and its warnings would be repeats.
	b := &builder{Report: &input.Report{}, decided: decided, group: group, kubelet: effectiveKubelet(decided.Cluster.Cluster, group.InstanceGroup)}
	record := api.GroupRecord{Replaces: b.userDataFields(), MayReplace: flatten("", group.Spec).without(judgedGroupFields)}
	maps.Copy(record.MayReplace, fields(record.Replaces).only(defaultedByKops))
	record.Replaces = fields(record.Replaces).without(defaultedByKops)
	ofKops := slices.Contains(decided.Pools.MadeByKops, group.Name)
	if ofKops {
		b.recordPoolOfKops(&record)
	}
	history.KopsSpec.Groups[group.Name] = record
	decided.Facts.RecordNodeConfig(group.Name, earlierDigest(decided, group, ofKops))
}

// unjudgedOfCluster returns the fields of a Cluster that are not shown to be harmless.
func unjudgedOfCluster(cluster *kops.Cluster) fields {
	all := flatten("", cluster.Spec)
	unjudged := all.without(judgedClusterFields)
	maps.Copy(unjudged, all.only(usedByKubeProxy))
	if cluster.UsesNoneDNS() {
		maps.Copy(unjudged, all.only(usedWithoutDNS))
	} else if strings.HasSuffix(cluster.Name, ".k8s.local") {
		maps.Copy(unjudged, all.only(usedByGossip))
	}
	if cluster.Spec.Networking.EgressProxy != nil {
		maps.Copy(unjudged, all.only(usedByProxy))
	}
	return unjudged
}

// userDataFields returns what goes into the group's user data, most of it by way of the node config and its hash.
func (b *builder) userDataFields() fields {
	cluster, group := b.decided.Cluster.Spec, b.group.Spec
	found := b.nodeConfigFields()
	found.add("kopsVersion", b.decided.Kops.Version.String())
	found.add("packages", slices.Concat(cluster.Packages, group.Packages))
	found.add("networking.egressProxy", cluster.Networking.EgressProxy)
	found.add("nodeLabels", b.labels())
	found.addIf("compressUserData", ptr.Deref(group.CompressUserData, false))
	if !slices.Contains(b.decided.Pools.MadeByKops, b.group.Name) {
		found.add("additionalUserData", group.AdditionalUserData)
	}

	// The nodes get the CA of such an etcd cluster.
	found.addIf("etcdClusters.cilium", slices.ContainsFunc(cluster.EtcdClusters, func(etcd kops.EtcdClusterSpec) bool { return etcd.Name == "cilium" }))
	// kops sets the kubelet's clusterDomain, clusterDNS and volumePluginDirectory from these.
	if ptr.Deref(group.Kubelet, kops.KubeletConfigSpec{}).ClusterDomain == "" {
		found.add("clusterDNSDomain", cmp.Or(cluster.ClusterDNSDomain, "cluster.local"))
	}
	cache := ptr.Deref(ptr.Deref(cluster.KubeDNS, kops.KubeDNSConfig{}).NodeLocalDNS, kops.NodeLocalDNSConfig{})
	if b.kubelet.ClusterDNS == "" && ptr.Deref(cache.Enabled, false) {
		found.add("kubeDNS.nodeLocalDNS", kops.NodeLocalDNSConfig{Enabled: cache.Enabled, LocalIP: cache.LocalIP})
	}
	// One group on Flatcar moves the directory on the nodes of every group.
	found.addIf("anyGroupRunsFlatcar", b.kubelet.VolumePluginDirectory == "" && slices.ContainsFunc(b.decided.Cluster.Groups, func(g *input.Group) bool {
		return strings.Contains(strings.ToLower(g.Spec.Image), "flatcar")
	}))
	return found
}

// specNames has the name in kops's spec for each part of the node config that is not just that name with a capital.
var specNames = map[string]string{"KubeletConfig": "kubelet", "containerdConfig": "containerd", "NTPUnmanaged": "ntpUnmanaged"}

// nodeConfigFields asks kops's own code for the node config. That code expects a completed spec, and changes it.
func (b *builder) nodeConfigFields() fields {
	cluster, group := *b.decided.Cluster.Cluster, *b.group.InstanceGroup
	cluster.Spec.KubernetesVersion = strings.TrimPrefix(cluster.Spec.KubernetesVersion, "v")
	cluster.Spec.Containerd = cluster.Spec.Containerd.DeepCopy()
	cluster.Spec.KubeAPIServer = cmp.Or(cluster.Spec.KubeAPIServer, &kops.KubeAPIServerConfig{})
	ofCluster := ptr.Deref(cluster.Spec.Kubelet, kops.KubeletConfigSpec{})
	kubelet := *b.kubelet
	kubelet.Taints = sortedSet(slices.Concat(ofCluster.Taints, kubelet.Taints, group.Spec.Taints))
	if !ptr.Deref(ofCluster.AnonymousAuth, true) {
		kubelet.AnonymousAuth = ofCluster.AnonymousAuth
	}
	group.Spec.Kubelet, group.Spec.Role = &kubelet, kops.InstanceGroupRoleNode
	config, _ := nodeup.NewConfig(&cluster, &group)
	config.ClusterName = ""

	found := fields{}
	for name, value := range asJSON(config).(map[string]any) {
		name = cmp.Or(specNames[name], strings.ToLower(name[:1])+name[1:])
		// kops fills in each of these parts, so an empty one is the same as none.
		if found.add(name, value); found[name] == present {
			delete(found, name)
		}
	}
	if config.KubeProxy == nil {
		found.add("kubeProxy.enabled", false)
	}
	return found
}

// recordPoolOfKops adds what kops renders the NodePool and the EC2NodeClass from. Its code for that needs AWS.
func (b *builder) recordPoolOfKops(record *api.GroupRecord) {
	spec, subnets := b.group.Spec, b.subnets()
	record.MinSize, record.MaxSize = max(0, ptr.Deref(spec.MinSize, 0)), spec.MaxSize

	hashed := fields(record.Replaces)
	labels := map[string]string{}
	maps.Copy(labels, b.decided.Cluster.Spec.CloudLabels)
	maps.Copy(labels, spec.CloudLabels)
	for key, value := range labels {
		if !isKarpenterTag(key) {
			hashed.add("cloudLabels."+key, value)
		}
	}
	hashed.add("taints", sortedSet(spec.Taints))
	hashed.add("rootVolume", b.volumes()[0].EBS)
	hashed.add("associatePublicIP", b.publicIP(subnets))
	if b.ownProfile() != "" {
		hashed.add("iam.profile", b.instanceProfile())
	}

	// Karpenter resolves these in AWS, or checks them against each node.
	selectors := fields(record.MayReplace)
	selectors.add("image", spec.Image)
	selectors.add("securityGroupOverride", spec.SecurityGroupOverride)
	selectors.add("additionalSecurityGroups", sortedSet(spec.AdditionalSecurityGroups))
	selectors.add("mixedInstancesPolicy.instanceRequirements", b.mixedPolicy().InstanceRequirements)
	record.Allows = map[string][]string{"capacityTypes": b.capacityTypes()}
	if types := b.machineTypes(); len(types) > 0 {
		record.Allows["machineTypes"] = types
	}
	for _, subnet := range subnets {
		record.Allows["subnets"] = sortedSet(append(record.Allows["subnets"], cmp.Or(subnet.ID, subnet.Name)))
	}
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
