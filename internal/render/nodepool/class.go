package nodepool

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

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

// Without these two tags, kops-controller refuses the node its configuration.
const (
	clusterTag = "KubernetesCluster"
	// GroupTag names the InstanceGroup whose configuration the node gets.
	GroupTag = "kops.k8s.io/instancegroup"
)

func (b *builder) classValues(labels map[string]string, taints []corev1.Taint) classValues {
	subnets := b.subnets()
	return classValues{
		Name:            b.class.Name,
		Image:           b.image(),
		InstanceProfile: b.instanceProfile(),
		Subnets:         b.subnetTerms(subnets),
		SecurityGroups:  b.securityGroupTerms(),
		PublicIP:        b.publicIP(subnets),
		Volumes:         b.volumes(),
		Metadata:        b.metadataOptions(subnets),
		Monitoring:      b.group.Spec.DetailedInstanceMonitoring,
		Kubelet:         b.capacity(),
		Tags:            b.tags(labels, taints),
		UserData:        b.userData(),
	}
}

func (b *builder) factAt(name string) input.Place {
	return b.decided.Cluster.FactsAt.Key("instanceGroups").Key(b.group.Name).Key(name)
}

func (b *builder) image() awsv1.AMISelectorTerm {
	image := cmp.Or(strings.TrimSpace(b.group.Spec.Image), b.facts.Image)
	if image == "" {
		image = "ami-00000000000000000"
		if !b.overrides("amiSelectorTerms") {
			b.assume("image", image)
		}
	}
	parameter, isParameter := strings.CutPrefix(image, "ssm:")
	switch owner, name, hasOwner := strings.Cut(image, "/"); {
	case strings.HasPrefix(image, "ami-"):
		return awsv1.AMISelectorTerm{ID: image}
	case isParameter && parameter != "":
		return awsv1.AMISelectorTerm{SSMParameter: parameter}
	case isParameter || strings.Contains(image, "://") || (hasOwner && (owner == "" || name == "")):
		b.Errorf(b.group.At.Spec("image"), "%q is not an image; write ami-<id>, ssm:<parameter>, <owner>/<name> or <name>", image)
	case hasOwner:
		return awsv1.AMISelectorTerm{Owner: awsup.ResolveImageOwnerAlias(owner), Name: name}
	}
	return awsv1.AMISelectorTerm{Owner: "self", Name: image}
}

func (b *builder) ownProfile() string {
	return ptr.Deref(ptr.Deref(b.group.Spec.IAM, kops.IAMProfileSpec{}).Profile, "")
}

func (b *builder) instanceProfile() string {
	profile := b.ownProfile()
	if profile == "" {
		return b.decided.Name.NodeRole()
	}
	if parsed, err := arn.Parse(profile); err != nil || !strings.HasPrefix(parsed.Resource, "instance-profile/") {
		b.Errorf(b.group.At.Spec("iam.profile"), "%q is not the ARN of an instance profile; give one such as %s", profile, b.decided.Account.IAMARN("instance-profile/nodes"))
	}
	return path.Base(profile)
}

// nodeRoleARN is needed only where the right to pass the role is ours to grant.
func (b *builder) nodeRoleARN() string {
	switch {
	case b.ownProfile() == "" || b.decided.IAM.Kind == resolve.RoleOfKopsAddon:
		return ""
	case b.facts.RoleARN == "":
		likely := b.decided.Account.IAMARN("role/" + path.Base(b.ownProfile()))
		b.assume("roleARN", likely)
		return likely
	case !arn.IsARN(b.facts.RoleARN):
		b.Errorf(b.factAt("roleARN"), "%q is not the ARN of a role", b.facts.RoleARN)
	}
	return b.facts.RoleARN
}

func (b *builder) subnets() []kops.ClusterSubnetSpec { return b.decided.SubnetsOf(b.group) }

func (b *builder) subnetTerms(subnets []kops.ClusterSubnetSpec) []awsv1.SubnetSelectorTerm {
	cluster := b.decided.Cluster
	terms := []awsv1.SubnetSelectorTerm{}
	for _, subnet := range subnets {
		term := awsv1.SubnetSelectorTerm{Tags: map[string]string{clusterTag: cluster.Name}}
		switch {
		case subnet.ID != "":
			// kops does not put the cluster's tag on a subnet that it did not make.
			term = awsv1.SubnetSelectorTerm{ID: subnet.ID}
		case !ptr.Deref(cluster.Spec.Networking.TagSubnets, true) && !b.overrides("subnetSelectorTerms") && b.ours:
			b.Errorf(cluster.At.Spec("networking.tagSubnets"), "the subnet %s has neither tags nor an id to be found by; give its id, or set nodeClass.subnetSelectorTerms", subnet.Name)
		case b.group.IsKarpenterManaged():
			term.Tags["kops.k8s.io/instance-group/"+b.group.Name] = "true"
		default:
			term.Tags["Name"] = subnet.Name + "." + cluster.Name
		}
		if !slices.ContainsFunc(terms, func(t awsv1.SubnetSelectorTerm) bool { return t.ID == term.ID && maps.Equal(t.Tags, term.Tags) }) {
			terms = append(terms, term)
		}
	}
	return terms
}

func (b *builder) securityGroupTerms() []awsv1.SecurityGroupSelectorTerm {
	terms := []awsv1.SecurityGroupSelectorTerm{{Tags: map[string]string{clusterTag: b.decided.Cluster.Name, "Name": b.decided.Name.NodeSecurityGroup()}}}
	if id := b.group.Spec.SecurityGroupOverride; id != nil {
		terms[0] = awsv1.SecurityGroupSelectorTerm{ID: *id}
	}
	for _, id := range b.group.Spec.AdditionalSecurityGroups {
		terms = append(terms, awsv1.SecurityGroupSelectorTerm{ID: id})
	}
	return terms
}

// publicIP follows kops, which goes by the first subnet, and takes one with no type to be public.
func (b *builder) publicIP(subnets []kops.ClusterSubnetSpec) bool {
	wanted := b.group.Spec.AssociatePublicIP
	if len(subnets) == 0 || (subnets[0].Type != kops.SubnetTypePrivate && subnets[0].Type != kops.SubnetTypeDualStack) {
		return ptr.Deref(wanted, true)
	}
	if ptr.Deref(wanted, false) {
		b.Warnf(b.group.At.Spec("associatePublicIP"), "not carried over: as in kops, a node in a private subnet gets no public address; remove it")
	}
	return false
}

func (b *builder) metadataOptions(subnets []kops.ClusterSubnetSpec) map[string]any {
	options := map[string]any{}
	spec := ptr.Deref(b.group.Spec.InstanceMetadata, kops.InstanceMetadataOptions{})
	if spec.HTTPTokens != nil {
		options["httpTokens"] = *spec.HTTPTokens
	}
	if spec.HTTPPutResponseHopLimit != nil {
		options["httpPutResponseHopLimit"] = *spec.HTTPPutResponseHopLimit
	}
	if slices.ContainsFunc(subnets, func(s kops.ClusterSubnetSpec) bool { return s.IPv6CIDR != "" }) {
		options["httpProtocolIPv6"] = "enabled"
	}
	return options
}
