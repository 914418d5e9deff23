// Package specrecord records in a package what kops makes the nodes from, for diff to compare. kops writes the user data of
// every pool, and some pools whole, so an edit to its spec can replace nodes and change no manifest of ours.
package specrecord

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/nodeup"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
)

// recordVersion must rise whenever the same spec comes to give another record, or an upgrade would look like an edit.
const recordVersion = 1

// A Spec is what kops is given.
type Spec struct {
	Cluster          *kops.Cluster
	Groups           []*kops.InstanceGroup
	Kops, Kubernetes release.Version
}

// Record adds one group to a history. OfKops says that kops makes the group's NodePool and EC2NodeClass too.
func (s Spec) Record(history *api.History, group *kops.InstanceGroup, ofKops bool) {
	if history.KopsSpec == nil {
		history.KopsSpec = &api.SpecRecord{Version: recordVersion, Cluster: unjudgedOfCluster(s.Cluster), Groups: map[string]api.GroupRecord{}}
		history.NodeConfigs = map[string]string{}
	}
	g := nodegroup.New(s.Cluster, group, api.GroupFacts{}) // without facts, so that a render with none gives the same record
	userData := s.userDataFields(g, ofKops)
	record := api.GroupRecord{Replaces: userData.without(defaultedByKops), MayReplace: flatten("", group.Spec).without(judgedGroupFields)}
	maps.Copy(record.MayReplace, userData.only(defaultedByKops))
	if ofKops {
		recordPoolOfKops(g, &record)
	}
	history.KopsSpec.Groups[group.Name], history.NodeConfigs[group.Name] = record, s.EarlierDigest(g, ofKops)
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
func (s Spec) userDataFields(g nodegroup.Group, ofKops bool) fields {
	cluster, group := g.Cluster.Spec, g.Spec
	found := nodeConfigFields(g)
	found.add("kopsVersion", s.Kops.String())
	found.add("packages", slices.Concat(cluster.Packages, group.Packages))
	found.add("networking.egressProxy", cluster.Networking.EgressProxy)
	found.add("nodeLabels", g.Labels())
	found.addIf("compressUserData", ptr.Deref(group.CompressUserData, false))
	if !ofKops {
		found.add("additionalUserData", group.AdditionalUserData)
	}

	// The nodes get the CA of such an etcd cluster.
	found.addIf("etcdClusters.cilium", slices.ContainsFunc(cluster.EtcdClusters, func(etcd kops.EtcdClusterSpec) bool { return etcd.Name == "cilium" }))
	// kops sets the kubelet's clusterDomain, clusterDNS and volumePluginDirectory from these.
	if ptr.Deref(group.Kubelet, kops.KubeletConfigSpec{}).ClusterDomain == "" {
		found.add("clusterDNSDomain", cmp.Or(cluster.ClusterDNSDomain, "cluster.local"))
	}
	cache := ptr.Deref(ptr.Deref(cluster.KubeDNS, kops.KubeDNSConfig{}).NodeLocalDNS, kops.NodeLocalDNSConfig{})
	if g.Kubelet.ClusterDNS == "" && ptr.Deref(cache.Enabled, false) {
		found.add("kubeDNS.nodeLocalDNS", kops.NodeLocalDNSConfig{Enabled: cache.Enabled, LocalIP: cache.LocalIP})
	}
	// One group on Flatcar moves the directory on the nodes of every group.
	found.addIf("anyGroupRunsFlatcar", g.Kubelet.VolumePluginDirectory == "" && slices.ContainsFunc(s.Groups, func(other *kops.InstanceGroup) bool {
		return strings.Contains(strings.ToLower(other.Spec.Image), "flatcar")
	}))
	return found
}

// specNames has the name in kops's spec for each part of the node config that is not just that name with a capital.
var specNames = map[string]string{"KubeletConfig": "kubelet", "containerdConfig": "containerd", "NTPUnmanaged": "ntpUnmanaged"}

// nodeConfigFields asks kops's own code for the node config. That code expects a completed spec, and changes it.
func nodeConfigFields(g nodegroup.Group) fields {
	cluster, group := *g.Cluster, *g.InstanceGroup
	cluster.Spec.KubernetesVersion = strings.TrimPrefix(cluster.Spec.KubernetesVersion, "v")
	cluster.Spec.Containerd = cluster.Spec.Containerd.DeepCopy()
	cluster.Spec.KubeAPIServer = cmp.Or(cluster.Spec.KubeAPIServer, &kops.KubeAPIServerConfig{})
	ofCluster := ptr.Deref(cluster.Spec.Kubelet, kops.KubeletConfigSpec{})
	kubelet := *g.Kubelet
	kubelet.Taints = lists.Set(ofCluster.Taints, kubelet.Taints, group.Spec.Taints)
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
func recordPoolOfKops(g nodegroup.Group, record *api.GroupRecord) {
	spec, subnets := g.Spec, g.Subnets()
	record.MinSize, record.MaxSize = max(0, ptr.Deref(spec.MinSize, 0)), spec.MaxSize

	hashed := fields(record.Replaces)
	for key, value := range lists.Merged(g.Cluster.Spec.CloudLabels, spec.CloudLabels) {
		if !nodegroup.IsKarpenterTag(key) {
			hashed.add("cloudLabels."+key, value)
		}
	}
	hashed.add("taints", lists.Set(spec.Taints))
	hashed.add("rootVolume", g.RootVolume())
	hashed.add("associatePublicIP", g.PublicIP())
	if g.OwnProfile() != "" {
		hashed.add("iam.profile", path.Base(g.OwnProfile()))
	}

	// Karpenter resolves these in AWS, or checks them against each node.
	selectors := fields(record.MayReplace)
	selectors.add("image", spec.Image)
	selectors.add("securityGroupOverride", spec.SecurityGroupOverride)
	selectors.add("additionalSecurityGroups", lists.Set(spec.AdditionalSecurityGroups))
	selectors.add("mixedInstancesPolicy.instanceRequirements", g.MixedPolicy().InstanceRequirements)
	record.Allows = map[string][]string{"capacityTypes": g.CapacityTypes()}
	if types := g.MachineTypes(); len(types) > 0 {
		record.Allows["machineTypes"] = types
	}
	for _, subnet := range subnets {
		record.Allows["subnets"] = lists.Set(append(record.Allows["subnets"], cmp.Or(subnet.ID, subnet.Name)))
	}
}

// EarlierDigest is all that a package from before api.SpecRecord knows of kops's spec. It is still written, so that
// the two can be compared, and so must never change. It is left out where it would be the digest of a secret.
func (s Spec) EarlierDigest(g nodegroup.Group, ofKops bool) string {
	cluster, group := s.Cluster.Spec, g.Spec
	for _, value := range flatten("", []any{
		cluster.Containerd, cluster.Hooks, cluster.FileAssets, cluster.SysctlParameters, cluster.Assets, cluster.Networking.EgressProxy,
		group.Containerd, group.Hooks, group.FileAssets, group.SysctlParameters,
	}) {
		if strings.HasPrefix(value, Hidden) {
			return Hidden
		}
	}
	ofNodes := digest(
		s.Kops, s.Kubernetes, g.Kubelet,
		cluster.Containerd, cluster.Hooks, cluster.FileAssets, cluster.SysctlParameters, cluster.Packages, cluster.KubeProxy,
		cluster.UpdatePolicy, cluster.NTP, cluster.Assets, cluster.Networking.EgressProxy,
		group.Containerd, group.Hooks, group.FileAssets, group.SysctlParameters, group.Packages, group.UpdatePolicy,
		group.VolumeMounts, group.CompressUserData, group.NodeLabels, group.Taints,
	)
	if !ofKops {
		return ofNodes
	}
	return digest(
		ofNodes, cluster.CloudLabels, group.CloudLabels,
		group.Image, group.MachineType, group.MixedInstancesPolicy, group.MaxPrice, group.RootVolume, group.IAM,
		group.Subnets, group.AssociatePublicIP, group.SecurityGroupOverride, group.AdditionalSecurityGroups,
	)
}

func digest(values ...any) string {
	data, _ := json.Marshal(values) // they all came from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}
