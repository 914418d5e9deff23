// Package nodegroup reads an InstanceGroup of workers as kops does, with kops's defaults and what the Cluster adds to it.
// It reports nothing: a value that kops would refuse is passed over, and package poolcheck names it.
package nodegroup

import (
	"cmp"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
	"k8s.io/kops/util/pkg/reflectutils"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/distro"
)

// A Group is an InstanceGroup in its Cluster.
type Group struct {
	*kops.InstanceGroup
	Cluster *kops.Cluster
	Facts   api.GroupFacts
	// Kubelet is the Cluster's settings with the group's laid over them.
	Kubelet *kops.KubeletConfigSpec
	// AdmitsUnusedMachineType has MachineTypes answer as earlier releases did, for the pools that they published.
	AdmitsUnusedMachineType bool
}

// New merges the kubelet's settings as kops does: maps by key, and the group wins.
func New(cluster *kops.Cluster, group *kops.InstanceGroup, facts api.GroupFacts) Group {
	kubelet := &kops.KubeletConfigSpec{}
	for _, layer := range []*kops.KubeletConfigSpec{cluster.Spec.Kubelet, group.Spec.Kubelet} {
		if layer != nil {
			reflectutils.JSONMergeStruct(kubelet, layer)
		}
	}
	return Group{InstanceGroup: group, Cluster: cluster, Facts: facts, Kubelet: kubelet}
}

// Subnets returns the group's subnets, or those that kops gives a group that names none.
func (g Group) Subnets() []kops.ClusterSubnetSpec {
	all := g.Cluster.Spec.Networking.Subnets
	var chosen []kops.ClusterSubnetSpec
	for _, name := range g.Spec.Subnets {
		if i := slices.IndexFunc(all, func(s kops.ClusterSubnetSpec) bool { return s.Name == name }); i >= 0 {
			chosen = append(chosen, all[i])
		}
	}
	for _, unwanted := range [][]kops.SubnetType{{kops.SubnetTypeUtility, kops.SubnetTypeDualStack}, {kops.SubnetTypeUtility}} {
		if len(chosen) == 0 {
			chosen = slices.DeleteFunc(slices.Clone(all), func(s kops.ClusterSubnetSpec) bool { return slices.Contains(unwanted, s.Type) })
		}
	}
	return chosen
}

// PublicIP reports whether a node gets a public address. kops goes by the first subnet, and takes one with no type to be public.
func (g Group) PublicIP() bool {
	subnets := g.Subnets()
	private := len(subnets) > 0 && (subnets[0].Type == kops.SubnetTypePrivate || subnets[0].Type == kops.SubnetTypeDualStack)
	return !private && ptr.Deref(g.Spec.AssociatePublicIP, true)
}

// OwnProfile returns the ARN of the group's instance profile, or "" if it has the one that kops makes.
func (g Group) OwnProfile() string {
	return ptr.Deref(ptr.Deref(g.Spec.IAM, kops.IAMProfileSpec{}).Profile, "")
}

// Image returns the image that the group names, or else the one that kops chose for it, if that is known.
func (g Group) Image() string { return cmp.Or(strings.TrimSpace(g.Spec.Image), g.Facts.Image) }

// ImageTerm translates any of kops's ways to name an image, and reports whether the text is one of them.
func ImageTerm(image string) (term awsv1.AMISelectorTerm, valid bool) {
	parameter, isParameter := strings.CutPrefix(image, "ssm:")
	owner, name, hasOwner := strings.Cut(image, "/")
	malformed := isParameter || strings.Contains(image, "://") || (hasOwner && (owner == "" || name == ""))
	switch {
	case strings.HasPrefix(image, "ami-"):
		return awsv1.AMISelectorTerm{ID: image}, true
	case isParameter && parameter != "":
		return awsv1.AMISelectorTerm{SSMParameter: parameter}, true
	case hasOwner && !malformed:
		return awsv1.AMISelectorTerm{Owner: awsup.ResolveImageOwnerAlias(owner), Name: name}, true
	}
	return awsv1.AMISelectorTerm{Owner: "self", Name: image}, !malformed
}

// Distro returns the operating system that the name of the group's image tells.
func (g Group) Distro() distro.Distro {
	term, _ := ImageTerm(g.Image())
	return distro.Of(cmp.Or(term.Name, term.SSMParameter))
}

// ZonesByGroup returns the zones of the subnets of each group.
func ZonesByGroup(cluster *kops.Cluster, groups []*kops.InstanceGroup) map[string][]string {
	zones := map[string][]string{}
	for _, group := range groups {
		for _, subnet := range (Group{InstanceGroup: group, Cluster: cluster}).Subnets() {
			zones[group.Name] = append(zones[group.Name], subnet.Zone)
		}
	}
	return zones
}

// ImageMoves reports whether the name of an image can come to stand for another, as an SSM parameter or a wildcard can.
func ImageMoves(image string) bool {
	term, _ := ImageTerm(image)
	return distro.Moves(map[string]any{"name": term.Name, "ssmParameter": term.SSMParameter})
}

// SubnetTag is the tag that kops puts on the subnets of a Karpenter group, and by which its own class selects them.
// kops never takes it off a subnet that the group no longer lists.
func SubnetTag(group string) string { return "kops.k8s.io/instance-group/" + group }
