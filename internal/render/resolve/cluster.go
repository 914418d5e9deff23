package resolve

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/nodegroup"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/versions"
)

func checkName(c *input.Cluster, report *problem.Report) {
	switch name, at := c.Name, c.At.Path("metadata.name"); {
	case len(name) > names.MaxCluster:
		report.Error("over-limit", at, "this name has %d characters, and AWS takes the tag kubernetes.io/cluster/<name> with at most %d; use a shorter one",
			len(name), names.MaxCluster)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		report.Error("bad-name", at, "%q is not a cluster name; use a DNS name in lower case, such as prod.example.com", name)
	}
}

func checkCloud(c *input.Cluster, report *problem.Report) bool {
	switch cloud, at := c.GetCloudProvider(), c.At.Spec("cloudProvider"); cloud {
	case kops.CloudProviderAWS:
		return true
	case "":
		if c.At.IsV1alpha2() {
			report.Error("not-aws", at, "no cloud is named; write `cloudProvider: aws`")
		} else {
			report.Error("not-aws", at, "no cloud is named; in v1alpha3, write `cloudProvider: {aws: {}}`")
		}
	default:
		report.Error("not-aws", at, "this cluster is on %s, and kops runs Karpenter on aws only; leave it out of the input", cloud)
	}
	return false
}

// KopsRunsKarpenter reports whether kops installs Karpenter on a cluster, which is what extend mode means.
func KopsRunsKarpenter(cluster *kops.Cluster) bool { return cluster.Spec.Karpenter.IsEnabled() }

// decideMode says who ships the controller, and checks that kops can if it is to.
func decideMode(c *input.Cluster, report *problem.Report) addons.Mode {
	if !KopsRunsKarpenter(c.Cluster) {
		return addons.Standalone
	}
	spec, at := &c.Spec, c.At
	iam := ptr.Deref(spec.IAM, kops.IAMSpec{})
	if !ptr.Deref(iam.UseServiceAccountExternalPermissions, false) {
		report.Error("no-role", at.Spec("iam.useServiceAccountExternalPermissions"), "kops gives its Karpenter a role only with this on; set it to true")
	}
	if !HasOIDCProvider(c.Cluster) {
		report.Warn("no-oidc-provider", oidcProviderAt(c),
			"kops's Karpenter gets its AWS credentials through an OIDC provider, and kops makes none for this cluster, so no node is launched; "+
				"set this to true, with a discoveryStore beside it")
	}
	if runsTerminationHandler(c.Cluster) {
		report.Error("termination-handler", at.Spec("cloudProvider.aws.nodeTerminationHandler").Key("enabled"),
			"kops does not run the node termination handler beside its Karpenter; set this to false, or keep the handler and use standalone mode (spec.karpenter.enabled: false)")
	}
	for i, account := range iam.ServiceAccountExternalPermissions {
		if account.Namespace == names.Namespace && account.Name == names.Controller {
			report.Error("set-by-kops", at.Spec("iam.serviceAccountExternalPermissions").Index(i),
				"kops already makes this account's role, and stops at a second; move the permissions to spec.iam.statements of a KarpenterAddon")
		}
	}
	return addons.Extend
}

func isDeliveredExternally(c *input.Cluster, report *problem.Report) bool {
	delivery, known := c.Config.Delivery, []string{api.DeliveryKops, api.DeliveryExternal}
	if delivery != "" && !slices.Contains(known, delivery) {
		report.Error("unknown-value", c.ConfigAt.Key("delivery"), "%q is not a way of delivery; %s", delivery, problem.Suggest(delivery, known))
	}
	return delivery == api.DeliveryExternal
}

// decideVersions takes the version of kops from the flag or the facts, and records what had to be assumed.
func decideVersions(c *input.Cluster, flags Flags, facts *Facts, report *problem.Report) versions.Versions {
	given := versions.Given{Cluster: c, Standalone: !KopsRunsKarpenter(c.Cluster), Published: flags.Published}
	given.Kops, given.KopsAt = c.Facts.KopsVersion, c.FactsAt.Key("kopsVersion")
	if flags.KopsVersion != "" {
		given.Kops, given.KopsAt = flags.KopsVersion, flag("--kops-version")
	}
	v := versions.Decide(given, report)
	if given.Kops == "" {
		facts.assume("kopsVersion", v.Kops.Version.String(), "pass --kops-version")
	} else {
		facts.Known.KopsVersion = v.Kops.Version.String()
	}
	if c.Spec.KubernetesVersion == "" {
		facts.assume("kubernetesVersion", v.Kubernetes.String(), "set spec.kubernetesVersion")
	}
	return v
}

// controlPlaneNodes counts by groups, or by etcd members where the input has no such group.
func controlPlaneNodes(c *input.Cluster) (nodes int32) {
	nodes = int32(len(lists.Filter(c.Groups, (*input.Group).IsControlPlane)))
	if etcd := c.Spec.EtcdClusters; nodes == 0 && len(etcd) > 0 {
		nodes = int32(len(etcd[0].Members))
	}
	return max(nodes, 1)
}

// HasOIDCProvider reports whether kops makes an OIDC provider in IAM for the cluster.
func HasOIDCProvider(cluster *kops.Cluster) bool {
	discovery := cluster.Spec.ServiceAccountIssuerDiscovery
	return discovery != nil && discovery.EnableAWSOIDCProvider
}

// runsTerminationHandler reports whether kops runs the node termination handler, which it does by default unless its Karpenter is on.
func runsTerminationHandler(c *kops.Cluster) bool {
	if nth := c.Spec.CloudProvider.AWS.NodeTerminationHandler; nth != nil {
		return ptr.Deref(nth.Enabled, true)
	}
	return !KopsRunsKarpenter(c)
}

var (
	// A local or wavelength zone, such as us-west-2-lax-1a, starts with its region as well.
	zoneForm    = regexp.MustCompile(`^([a-z]{2,}(?:-[a-z]+){1,3}-\d{1,2})(?:[a-z]|-[a-z0-9-]+)$`)
	accountForm = regexp.MustCompile(`^\d{12}$`)
)

func decideAccount(c *input.Cluster, flags Flags, facts *Facts, report *problem.Report) names.Account {
	id, at := c.Facts.AccountID, problem.Locator(c.FactsAt.Key("accountID"))
	if flags.AccountID != "" {
		id, at = flags.AccountID, flag("--account-id")
	}
	if id != "" && !accountForm.MatchString(id) {
		report.Error("bad-account", at, "%q is not an AWS account; give its 12 digits", id)
	}
	if facts.Known.AccountID = id; id == "" {
		id = facts.assume("accountID", "000000000000", "pass --account-id")
	}
	return names.Account{ID: id, Region: regionOf(c, report)}
}

func regionOf(c *input.Cluster, report *problem.Report) string {
	region, at := "", c.At.Spec("networking.subnets")
	anyZone := false
	for i, subnet := range c.Spec.Networking.Subnets {
		anyZone = anyZone || subnet.Zone != ""
		switch match, at := zoneForm.FindStringSubmatch(subnet.Zone), at.Index(i).Key("zone"); {
		case subnet.Zone == "" && subnet.ID != "":
		case match == nil:
			report.Error("bad-zone", at, "%q is not an AWS zone; give one such as us-east-1a", subnet.Zone)
		case region == "":
			region = match[1]
		case match[1] != region:
			report.Error("bad-zone", at, "%s is in %s, and an earlier subnet is in %s; a cluster has one region, so correct one of them",
				subnet.Zone, match[1], region)
		}
	}
	if !anyZone {
		report.Error("bad-zone", at, "no subnet has a zone, so the region is not known; add one")
	}
	return region
}

func checkSubnets(c *input.Cluster, report *problem.Report) {
	var known []string
	for i, subnet := range c.Spec.Networking.Subnets {
		if slices.Contains(known, subnet.Name) {
			report.Error("repeated-object", c.At.Spec("networking.subnets").Index(i).Key("name"), "an earlier subnet is also named %q; rename one", subnet.Name)
		}
		known = append(known, subnet.Name)
	}
	for _, g := range c.Groups {
		for i, name := range g.Spec.Subnets {
			if len(known) > 0 && !slices.Contains(known, name) {
				report.Error("unknown-subnet", g.At.Spec("subnets").Index(i), "%q is not a subnet of this cluster; it has %s", name, strings.Join(known, ", "))
			}
		}
	}
}

// AWS's limits on tags.
const (
	MaxTags     = 50
	maxTagKey   = 128
	maxTagValue = 256
)

var iamTagForm = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+\-@]*$`)

// CheckTag reports a tag that AWS takes on no resource.
func CheckTag(key, value string, at problem.Locator, report *problem.Report) {
	switch {
	case key == "" || strings.HasPrefix(key, "aws:"):
		report.Error("bad-tag", at, "AWS takes no tag with the key %q; rename it", key)
	case utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(value) > maxTagValue:
		report.Error("bad-tag", at, "the tag %q is too long: AWS takes %d characters in a key and %d in a value; shorten it",
			key, maxTagKey, maxTagValue)
	}
}

func decideTags(c *input.Cluster, report *problem.Report) map[string]string {
	at := c.At.Spec("cloudLabels")
	for key, value := range c.Spec.CloudLabels {
		CheckTag(key, value, at.Key(key), report)
		if !iamTagForm.MatchString(key + value) {
			report.Warn("bad-tag", at.Key(key), "IAM takes only letters, digits, spaces and _.:/=+-@ in a tag, so tagging a role or policy with this will fail; change it")
		}
	}
	ownership := map[string]string{nodegroup.ClusterTag: c.Name, names.Cluster(c.Name).OwnershipTag(): "owned", names.OwnerTag: c.Name}
	tags := lists.Merged(c.Spec.CloudLabels, ownership)
	if len(tags) > MaxTags {
		report.Error("over-limit", at, "with the ownership tags these make %d, and AWS takes %d; remove some", len(tags), MaxTags)
	}
	return tags
}
