package resolve

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

func (r *resolver) checkName() {
	switch name, at := r.Cluster.Name, r.Cluster.At.Path("metadata.name"); {
	case len(name) > names.MaxCluster:
		r.Errorf(at, "this name has %d characters, and AWS takes the tag kubernetes.io/cluster/<name> with at most %d; use a shorter one", len(name), names.MaxCluster)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		r.Errorf(at, "%q is not a cluster name; use a DNS name in lower case, such as prod.example.com", name)
	}
}

func (r *resolver) checkCloud() bool {
	switch cloud, at := r.Cluster.GetCloudProvider(), r.Cluster.At.Spec("cloudProvider"); cloud {
	case kops.CloudProviderAWS:
		return true
	case "":
		if r.Cluster.At.IsV1alpha2() {
			r.Errorf(at, "no cloud is named; write `cloudProvider: aws`")
		} else {
			r.Errorf(at, "no cloud is named; in v1alpha3, write `cloudProvider: {aws: {}}`")
		}
	default:
		r.Errorf(at, "this cluster is on %s, and kops runs Karpenter on aws only; leave it out of the input", cloud)
	}
	return false
}

// KopsRunsKarpenter reports whether kops installs Karpenter on a cluster, which is what extend mode means.
func KopsRunsKarpenter(cluster *kops.Cluster) bool { return cluster.Spec.Karpenter.IsEnabled() }

// resolveMode decides who ships the controller. Whose the role, the queue and the pools are
// also depends on the config and the release of kops, and is decided with them.
func (r *resolver) resolveMode() {
	spec, at := &r.Cluster.Spec, r.Cluster.At
	if !KopsRunsKarpenter(r.Cluster.Cluster) {
		r.Mode, r.Controller.Ours = addons.Standalone, true
		return
	}

	r.Mode = addons.Extend
	iam := ptr.Deref(spec.IAM, kops.IAMSpec{})
	if !ptr.Deref(iam.UseServiceAccountExternalPermissions, false) {
		r.Errorf(at.Spec("iam.useServiceAccountExternalPermissions"), "kops gives its Karpenter a role only with this on; set it to true")
	}
	if !HasOIDCProvider(r.Cluster.Cluster) {
		r.Warnf(r.oidcProviderAt(),
			"kops's Karpenter gets its AWS credentials through an OIDC provider, and kops makes none for this cluster, so no node is launched; "+
				"set this to true, with a discoveryStore beside it")
	}
	if runsTerminationHandler(r.Cluster.Cluster) {
		r.Errorf(at.Spec("cloudProvider.aws.nodeTerminationHandler").Key("enabled"),
			"kops does not run the node termination handler beside its Karpenter; set this to false, or keep the handler and use standalone mode (spec.karpenter.enabled: false)")
	}
	for i, account := range iam.ServiceAccountExternalPermissions {
		if account.Namespace == names.Namespace && account.Name == names.Controller {
			r.Errorf(at.Spec("iam.serviceAccountExternalPermissions").Index(i),
				"kops already makes this account's role, and stops at a second; move the permissions to spec.iam.statements of a KarpenterAddon")
		}
	}
}

// HasOIDCProvider reports whether kops makes an OIDC provider in IAM for the cluster.
func HasOIDCProvider(cluster *kops.Cluster) bool {
	discovery := cluster.Spec.ServiceAccountIssuerDiscovery
	return discovery != nil && discovery.EnableAWSOIDCProvider
}

// runsTerminationHandler reports whether kops runs the node termination handler, which it does by default unless its Karpenter is on.
func runsTerminationHandler(cluster *kops.Cluster) bool {
	if nth := cluster.Spec.CloudProvider.AWS.NodeTerminationHandler; nth != nil {
		return ptr.Deref(nth.Enabled, true)
	}
	return !KopsRunsKarpenter(cluster)
}

var (
	// A local or wavelength zone, such as us-west-2-lax-1a, starts with its region as well.
	zoneForm    = regexp.MustCompile(`^([a-z]{2,}(?:-[a-z]+){1,3}-\d{1,2})(?:[a-z]|-[a-z0-9-]+)$`)
	accountForm = regexp.MustCompile(`^\d{12}$`)
)

func (r *resolver) resolveAccount() {
	r.Account.Region = regionOf(r.Cluster, r.Report)
	id, at := r.Facts.given.AccountID, input.Locator(r.Cluster.FactsAt.Key("accountID"))
	if r.flags.AccountID != "" {
		id, at = r.flags.AccountID, flag("--account-id")
	}
	if id != "" && !accountForm.MatchString(id) {
		r.Errorf(at, "%q is not an AWS account; give its 12 digits", id)
	}
	r.Facts.Known.AccountID, r.Account.ID = id, id
	if id == "" {
		r.Account.ID = r.Facts.assume("accountID", "000000000000", "pass --account-id")
	}
}

func regionOf(c *input.Cluster, report *input.Report) string {
	region, at := "", c.At.Spec("networking.subnets")
	anyZone := false
	for i, subnet := range c.Spec.Networking.Subnets {
		anyZone = anyZone || subnet.Zone != ""
		switch match, at := zoneForm.FindStringSubmatch(subnet.Zone), at.Index(i).Key("zone"); {
		case subnet.Zone == "" && subnet.ID != "":
		case match == nil:
			report.Errorf(at, "%q is not an AWS zone; give one such as us-east-1a", subnet.Zone)
		case region == "":
			region = match[1]
		case match[1] != region:
			report.Errorf(at, "%s is in %s, and an earlier subnet is in %s; a cluster has one region, so correct one of them", subnet.Zone, match[1], region)
		}
	}
	if !anyZone {
		report.Errorf(at, "no subnet has a zone, so the region is not known; add one")
	}
	return region
}

func (r *resolver) checkSubnets() {
	var known []string
	for i, subnet := range r.Cluster.Spec.Networking.Subnets {
		if slices.Contains(known, subnet.Name) {
			r.Errorf(r.Cluster.At.Spec("networking.subnets").Index(i).Key("name"), "an earlier subnet is also named %q; rename one", subnet.Name)
		}
		known = append(known, subnet.Name)
	}
	for _, g := range r.Cluster.Groups {
		for i, name := range g.Spec.Subnets {
			if len(known) > 0 && !slices.Contains(known, name) {
				r.Errorf(g.At.Spec("subnets").Index(i), "%q is not a subnet of this cluster; it has %s", name, strings.Join(known, ", "))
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
func CheckTag(key, value string, at input.Locator, report *input.Report) {
	switch {
	case key == "" || strings.HasPrefix(key, "aws:"):
		report.Errorf(at, "AWS takes no tag with the key %q; rename it", key)
	case utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(value) > maxTagValue:
		report.Errorf(at, "the tag %q is too long: AWS takes %d characters in a key and %d in a value; shorten it", key, maxTagKey, maxTagValue)
	}
}

func (r *resolver) resolveTags() {
	at := r.Cluster.At.Spec("cloudLabels")
	r.Tags = map[string]string{}
	for key, value := range r.Cluster.Spec.CloudLabels {
		r.Tags[key] = value
		CheckTag(key, value, at.Key(key), r.Report)
		if !iamTagForm.MatchString(key + value) {
			r.Warnf(at.Key(key), "IAM takes only letters, digits, spaces and _.:/=+-@ in a tag, so tagging a role or policy with this will fail; change it")
		}
	}
	maps.Copy(r.Tags, map[string]string{"KubernetesCluster": r.Cluster.Name, r.Name.OwnershipTag(): "owned", names.OwnerTag: r.Cluster.Name})
	if len(r.Tags) > MaxTags {
		r.Errorf(at, "with the ownership tags these make %d, and AWS takes %d; remove some", len(r.Tags), MaxTags)
	}
}
