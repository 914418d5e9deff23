package nodepool

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// A Class is an EC2NodeClass, which several pools may share.
type Class struct {
	Object
	Wanted *resolve.WantedClass
	// NodeRoleARN is the role in the group's own instance profile, if it has one and the right to pass it is ours to grant.
	NodeRoleARN string

	// The class is built in its first revision. Revise needs these to bring it to the latest.
	published api.ClassHistory
	revisions []revisedField
	// exactUserData is set if the user data is kept to the byte, even a newline at its end.
	exactUserData bool
}

// classValues is what the EC2NodeClass's template is given.
type classValues struct {
	Name            string
	Image           awsv1.AMISelectorTerm
	InstanceProfile string
	Subnets         []awsv1.SubnetSelectorTerm
	SecurityGroups  []awsv1.SecurityGroupSelectorTerm
	PublicIP        bool
	Volumes         []awsv1.BlockDeviceMapping
	Metadata        map[string]any
	Monitoring      *bool
	Kubelet         map[string]any
	Tags            map[string]string
	UserData        string
}

func buildClass(decided *resolve.Decisions, wanted *resolve.WantedClass, report *problem.Report) (*Class, error) {
	g, class := wanted.Group, &Class{Wanted: wanted, NodeRoleARN: nodeRoleARN(decided, wanted)}
	if wanted.Ours {
		assumeMissingFacts(decided.Facts, wanted)
		if !wanted.Sets("userData") {
			record(decided, g)
		}
	}
	image, _ := nodegroup.ImageTerm(cmp.Or(g.Image(), standInImage))
	values := classValues{
		Name:            wanted.Name,
		Image:           image,
		InstanceProfile: path.Base(cmp.Or(g.OwnProfile(), decided.Name.NodeRole())),
		Subnets:         subnetTerms(g.Group),
		SecurityGroups:  securityGroupTerms(g.Group, decided.Name),
		PublicIP:        g.PublicIP(),
		Volumes:         volumes(wanted),
		Metadata:        metadataOptions(g.Group),
		Monitoring:      g.Spec.DetailedInstanceMonitoring,
		Kubelet:         kubeletCapacity(wanted),
		Tags:            tags(wanted),
		UserData:        userData(wanted, g.Facts.UserData),
	}
	fromGroup, err := kube.Render("pools/ec2nodeclass", values)
	if err != nil {
		return nil, err
	}
	if wanted.Ours {
		leaveOutAsImported(fromGroup, "nodeClass", wanted.Pools...)
	}
	class.Object = configure(fromGroup, wanted.Config, wanted.At)
	if wanted.Ours {
		class.published, class.revisions = publishedClass(decided, wanted, report), revisedFields(decided, wanted)
	} else {
		namesake := wanted.Namesake()
		class.makePatch(decided.Kops, g, namesake != nil && ptr.Deref(namesake.Config.Corrections, true), report)
	}
	if exact := exactUserData(decided.Kops, wanted, report); exact != "" {
		kube.SpecOf(class.FromGroup)["userData"], kube.SpecOf(class.Configured)["userData"], class.exactUserData = exact, exact, true
		class.revisions = slices.DeleteFunc(class.revisions, func(field revisedField) bool { return field.path[0] == "userData" })
	}
	return class, nil
}

const standInImage = "ami-00000000000000000"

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

func subnetTerms(g nodegroup.Group) []awsv1.SubnetSelectorTerm {
	terms := []awsv1.SubnetSelectorTerm{}
	for _, subnet := range g.Subnets() {
		term := awsv1.SubnetSelectorTerm{Tags: map[string]string{nodegroup.ClusterTag: g.Cluster.Name}}
		switch {
		case subnet.ID != "":
			// kops does not put the cluster's tag on a subnet that it did not make.
			term = awsv1.SubnetSelectorTerm{ID: subnet.ID}
		case g.IsKarpenterManaged():
			term.Tags["kops.k8s.io/instance-group/"+g.Name] = "true"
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
	tags := map[string]string{"Name": g.NameTag()}
	maps.Copy(tags, g.Cluster.Spec.CloudLabels)
	maps.Copy(tags, g.Spec.CloudLabels)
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
