// Package nodegroup reads an InstanceGroup of workers as kops does, with kops's defaults and what the Cluster adds to it.
// It reports nothing: a value that kops would refuse is passed over, and package poolcheck names it.
package nodegroup

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
	"k8s.io/kops/util/pkg/reflectutils"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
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

// RunsOnWorkers reports whether a hook is turned on, and is for the role Node.
func RunsOnWorkers(hook kops.HookSpec) bool {
	return ptr.Deref(hook.Enabled, true) && (len(hook.Roles) == 0 || slices.Contains(hook.Roles, kops.InstanceGroupRoleNode))
}

// Scripts returns the text of all that the user has a node of the group run or write: hooks, file assets and additionalUserData.
func (g Group) Scripts() (texts []string) {
	for _, hook := range slices.Concat(g.Spec.Hooks, g.Cluster.Spec.Hooks) {
		if RunsOnWorkers(hook) {
			texts = append(texts, strings.Join(append([]string{hook.Name, hook.Manifest}, ptr.Deref(hook.ExecContainer, kops.ExecContainerAction{}).Command...), " "))
		}
	}
	for _, file := range slices.Concat(g.Spec.FileAssets, g.Cluster.Spec.FileAssets) {
		if len(file.Roles) == 0 || slices.Contains(file.Roles, kops.InstanceGroupRoleNode) {
			texts = append(texts, file.Path+" "+file.Content)
		}
	}
	for _, part := range g.Spec.AdditionalUserData {
		texts = append(texts, part.Name+" "+part.Content)
	}
	return texts
}

var (
	fallocateCommand = regexp.MustCompile(`\bfallocate +(?:-l *|--length[= ])(\w+) +(/[\w./-]+)`)
	ddCommand        = regexp.MustCompile(`\bdd(?: +\w+=[\w./-]+)+`)
	byteCount        = regexp.MustCompile(`^(\d{1,12})(?:([KMGT])(i?B)?)?$`)
)

// SwapFileSize returns the bytes that a swap file takes of the kubelet's volume, if a script makes one with fallocate or dd. Otherwise it is 0.
func (g Group) SwapFileSize() int64 {
	for _, script := range g.Scripts() {
		sizes := map[string]float64{}
		for _, match := range fallocateCommand.FindAllStringSubmatch(script, -1) {
			sizes[match[2]] = bytesIn(match[1])
		}
		for _, command := range ddCommand.FindAllString(script, -1) {
			operands := map[string]string{"bs": "512"}
			for _, operand := range strings.Fields(command) {
				name, value, _ := strings.Cut(operand, "=")
				operands[name] = value
			}
			sizes[operands["of"]] = bytesIn(operands["bs"]) * bytesIn(operands["count"])
		}
		for _, file := range slices.Sorted(maps.Keys(sizes)) {
			isSwap := regexp.MustCompile(`\bmkswap( +-\S+)* +` + regexp.QuoteMeta(file) + `($|[^\w./-])`).MatchString(script)
			if size := sizes[file]; isSwap && size > 0 && size < 1<<50 && g.DeviceOf(file) == g.KubeletDevice() {
				return int64(size)
			}
		}
	}
	return 0
}

// bytesIn reads a size as fallocate and dd do: 8G and 8GiB are powers of 1024, and 8GB of 1000. It returns 0 for any other text.
func bytesIn(text string) float64 {
	match := byteCount.FindStringSubmatch(strings.Replace(strings.ToUpper(text), "I", "i", 1))
	if match == nil {
		return 0
	}
	count, _ := strconv.ParseFloat(match[1], 64)
	base := 1024.0
	if match[3] == "B" {
		base = 1000
	}
	return count * math.Pow(base, float64(strings.Index(" KMGT", match[2])))
}

// NamesOf returns the names of subnets.
func NamesOf(subnets []kops.ClusterSubnetSpec) []string {
	return lists.Map(subnets, func(subnet kops.ClusterSubnetSpec) string { return subnet.Name })
}

// ZonesOf returns the zones of subnets, or nil unless that of each is known.
func ZonesOf(subnets []kops.ClusterSubnetSpec) []string {
	zones := lists.Set(lists.Map(subnets, func(subnet kops.ClusterSubnetSpec) string { return subnet.Zone }))
	if slices.Contains(zones, "") {
		return nil
	}
	return zones
}
