package nodepool

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A Class is an EC2NodeClass, which several pools may share.
type Class struct {
	Object
	Wanted *resolve.WantedClass
	// NodeRoleARN is the role in the group's own instance profile, if it has one and the right to pass it is ours to grant.
	NodeRoleARN string

	// exactUserData is set if the user data is kept to the byte, even a newline at its end.
	exactUserData bool
}

// classValues is what the EC2NodeClass's template is given.
type classValues struct {
	Name            string
	Image           awsv1.AMISelectorTerm
	PinnedFrom      string
	InstanceProfile string
	Subnets         []awsv1.SubnetSelectorTerm
	SecurityGroups  []awsv1.SecurityGroupSelectorTerm
	PublicIP        bool
	Volumes         []awsv1.BlockDeviceMapping
	Metadata        map[string]any
	Monitoring      *bool
	Kubelet         map[string]any
	Tags            map[string]string
}

func buildClass(decided *resolve.Decisions, wanted *resolve.WantedClass, report *problem.Report) (*Class, error) {
	g, class := wanted.Group, &Class{Wanted: wanted, NodeRoleARN: nodeRoleARN(decided, wanted)}
	if wanted.Ours {
		assumeMissingFacts(decided.Facts, wanted)
	}
	image, pinnedFrom := imageOf(wanted)
	values := classValues{
		Name:            wanted.Name,
		Image:           image,
		PinnedFrom:      pinnedFrom,
		InstanceProfile: path.Base(cmp.Or(g.OwnProfile(), decided.Name.NodeRole())),
		Subnets:         subnetTerms(wanted),
		SecurityGroups:  securityGroupTerms(g.Group, decided.Name),
		PublicIP:        g.PublicIP(),
		Volumes:         volumes(wanted),
		Metadata:        metadataOptions(g.Group),
		Monitoring:      g.Spec.DetailedInstanceMonitoring,
		Kubelet:         kubeletCapacity(wanted),
		Tags:            tags(wanted),
	}
	fromGroup, err := kube.Render("pools/ec2nodeclass", values)
	if err != nil {
		return nil, err
	}
	if kube.SpecOf(fromGroup)["userData"] = userData(wanted); wanted.Ours {
		leaveOutAsImported(fromGroup, "nodeClass", wanted.Pools...)
	}
	class.Object = configure(fromGroup, wanted.Config, wanted.At)
	if !wanted.Ours {
		class.makePatch(decided.Kops, g, wanted.Corrected, report)
	}
	if exact := exactUserData(decided.Kops, wanted, report); exact != "" {
		kube.SpecOf(class.FromGroup)["userData"], kube.SpecOf(class.Configured)["userData"], class.exactUserData = exact, exact, true
	}
	return class, nil
}

const standInImage = "ami-00000000000000000"

// imageOf returns the term for the group's image. Karpenter would follow an SSM parameter or a wildcard by itself, and replace
// every node with no preview. So a class of ours gets the id that the name stands for now, as kops's launch templates do,
// and pinnedFrom is then the term that was resolved, as JSON.
//
// That drifts no node, since Karpenter has resolved the name to the same id. But it resolves a wildcard once for each
// architecture, so one stays as it is for pools that ask for the other.
func imageOf(class *resolve.WantedClass) (term awsv1.AMISelectorTerm, pinnedFrom string) {
	g := class.Group
	term, _ = nodegroup.ImageTerm(cmp.Or(g.Image(), standInImage))
	usesOtherArchitecture := term.Name != "" && slices.ContainsFunc(class.Pools, func(pool *resolve.WantedPool) bool {
		own := pool.Requirements()
		return own.Has(corev1.LabelArchStable) && slices.ContainsFunc(instancetype.Architectures, func(arch string) bool {
			return arch != g.Architecture() && own.Get(corev1.LabelArchStable).Has(arch)
		})
	})
	if resolved := g.Facts.ResolvedImage; resolved.ID != "" && resolved.Name == g.Image() && class.Ours && !class.Sets("amiSelectorTerms") && !usesOtherArchitecture {
		moving, _ := json.Marshal(term) // it has only strings
		return awsv1.AMISelectorTerm{ID: resolved.ID}, string(moving)
	}
	return term, ""
}

// assumeMissingFacts records each fact that a class of ours needs and lacks, which makes the package one for review.
func assumeMissingFacts(facts *resolve.Facts, class *resolve.WantedClass) {
	g := class.Group
	if g.Image() == "" && !class.Sets("amiSelectorTerms") {
		facts.AssumeForGroup(g, "image", standInImage)
	}
	if g.Facts.RootDeviceName == "" {
		facts.AssumeForGroup(g, "rootDeviceName", g.RootDevice())
	}
	if g.Facts.UserData == "" && !class.Sets("userData") {
		facts.AssumeForGroup(g, "userData", "a stand-in that cannot boot a node")
	}
}

func nodeRoleARN(decided *resolve.Decisions, class *resolve.WantedClass) string {
	g := class.Group
	if g.OwnProfile() == "" || decided.IAM.Kind == resolve.RoleOfKopsAddon {
		return ""
	}
	likely := decided.Account.IAMARN("role/" + path.Base(g.OwnProfile()))
	if g.Facts.RoleARN == "" && class.Ours {
		decided.Facts.AssumeForGroup(g, "roleARN", likely)
	}
	return cmp.Or(g.Facts.RoleARN, likely)
}

// keepsGroupTag reports whether a published class or pool still takes each subnet that has the group's tag.
// It may have nodes in a subnet that was dropped before, and so does until the next drop.
func keepsGroupTag(form *history.Form, g nodegroup.Group) bool {
	return len(lists.Without(form.Subnets, nodegroup.NamesOf(g.Subnets()))) == 0 && form.Keeps(history.SubnetsByGroupTag)
}

// subnetTerms selects each of the group's subnets by its id or name, so that one which the group drops is no longer selected.
func subnetTerms(class *resolve.WantedClass) []awsv1.SubnetSelectorTerm {
	g := class.Group
	terms := []awsv1.SubnetSelectorTerm{}
	for _, subnet := range g.Subnets() {
		term := awsv1.SubnetSelectorTerm{Tags: map[string]string{nodegroup.ClusterTag: g.Cluster.Name}}
		switch {
		case subnet.ID != "":
			// kops does not put the cluster's tag on a subnet that it did not make.
			term = awsv1.SubnetSelectorTerm{ID: subnet.ID}
		case !class.Ours, g.IsKarpenterManaged() && !class.Sets("subnetSelectorTerms") && keepsGroupTag(class.Form, g.Group):
			term.Tags[nodegroup.SubnetTag(g.Name)] = "true"
		default:
			term.Tags["Name"] = subnet.Name + "." + g.Cluster.Name
		}
		if !slices.ContainsFunc(terms, func(t awsv1.SubnetSelectorTerm) bool { return reflect.DeepEqual(t, term) }) {
			terms = append(terms, term)
		}
	}
	return terms
}

func securityGroupTerms(g nodegroup.Group, cluster names.Cluster) []awsv1.SecurityGroupSelectorTerm {
	terms := []awsv1.SecurityGroupSelectorTerm{{Tags: map[string]string{nodegroup.ClusterTag: g.Cluster.Name, "Name": cluster.NodeSecurityGroup()}}}
	if id := g.Spec.SecurityGroupOverride; id != nil {
		terms[0] = awsv1.SecurityGroupSelectorTerm{ID: *id}
	}
	for _, id := range g.Spec.AdditionalSecurityGroups {
		terms = append(terms, awsv1.SecurityGroupSelectorTerm{ID: id})
	}
	return terms
}

func metadataOptions(g nodegroup.Group) map[string]any {
	options := map[string]any{}
	spec := ptr.Deref(g.Spec.InstanceMetadata, kops.InstanceMetadataOptions{})
	if spec.HTTPTokens != nil {
		options["httpTokens"] = *spec.HTTPTokens
	}
	if spec.HTTPPutResponseHopLimit != nil {
		options["httpPutResponseHopLimit"] = *spec.HTTPPutResponseHopLimit
	}
	if slices.ContainsFunc(g.Subnets(), func(s kops.ClusterSubnetSpec) bool { return s.IPv6CIDR != "" }) {
		options["httpProtocolIPv6"] = "enabled"
	}
	return options
}

// kops-controller labels a node from the instance's tags under this prefix.
const nodeTemplateTag = "k8s.io/cluster-autoscaler/node-template/"

// tags returns those that kops puts on the group's instances, less those that must not be on Karpenter's.
func tags(class *resolve.WantedClass) map[string]string {
	g := class.Group
	tags := lists.Merged(g.Cluster.Spec.CloudLabels, g.Spec.CloudLabels)
	if _, named := tags["Name"]; !named {
		tags["Name"] = nameTag(class)
	}
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return nodegroup.IsKarpenterTag(key) || class.Ours && key == g.TerminationHandlerTag()
	})
	for key, value := range g.Labels() {
		tags[nodeTemplateTag+"label/"+key] = value
	}
	taints := g.Taints()
	if !class.Ours {
		taints = g.TaintsOfKopsPool()
	}
	for _, taint := range taints {
		tags[nodeTemplateTag+"taint/"+taint.Key] = taint.Value + ":" + string(taint.Effect)
	}
	maps.Copy(tags, map[string]string{nodegroup.ClusterTag: g.Cluster.Name, nodegroup.GroupTag: g.Name, "k8s.io/role/node": "1"})
	return tags
}

// nameTag returns the Name tag of the class's instances. Karpenter puts it on its launch templates too, and kops deletes
// those that have the name of a group's own launch template. So a group that has one gets another name.
func nameTag(class *resolve.WantedClass) string {
	g := class.Group
	if g.IsKarpenterManaged() || kube.Lookup(class.Config, "tags", "Name") == nil && class.Form.Keeps(history.LaunchTemplateName) {
		return g.NameTag()
	}
	return nodegroup.KarpenterNameTag(g.Name, g.Cluster.Name)
}
