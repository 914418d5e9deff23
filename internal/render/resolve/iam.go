package resolve

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/s3" //nolint:depguard // only for its table of endpoints
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// A RoleKind says whose role the controller has.
type RoleKind int

// The kinds of role.
const (
	// RoleOfKopsAddon is the role of kops's own Karpenter. The package adds to it only what kops omits.
	RoleOfKopsAddon RoleKind = iota
	// RoleOfPackage is made by the package, with all its policies.
	RoleOfPackage
	// RoleOfControlPlane is the instance role of the control plane, to which the package attaches a policy.
	RoleOfControlPlane
	// RoleOfUser is never written to. The package holds its policy as a file.
	RoleOfUser
)

// IAM is the decided role of the controller.
type IAM struct {
	Kind RoleKind
	Role string
	Path string
	// InlineRoom is the number of characters that our inline policies may take.
	InlineRoom int

	// RoleARN and Issuer are set if a controller of ours assumes its role with a token.
	RoleARN, Issuer string
	// Boundary is that of a role that the package makes.
	Boundary string
}

var pathForm = regexp.MustCompile(`^/([\w.,+@=-]+/)*$`)

const maxPath = 512

func decideIAM(c *input.Cluster, account names.Account, facts *Facts, report *problem.Report) (role IAM) {
	config, at := c.Config.IAM, c.ConfigAt.Key("iam")
	iam.Check(iam.Statements(config.Statements), at.Key("statements"), report)
	path := cmp.Or(config.Path, "/")
	if !pathForm.MatchString(path) || len(path) > maxPath {
		report.Error("bad-value", at.Key("path"), "%q is not an IAM path; give one such as /kubernetes/, of at most %d characters", path, maxPath)
	}

	switch {
	case KopsRunsKarpenter(c.Cluster):
		role = kopsRole(c, report)
	case config.Role == "":
		role = ownRole(c, account, path, report)
	case config.Role == api.RoleControlPlane:
		role = controlPlaneRole(c, report)
	default:
		role = usersRole(c, account, facts.Known.AccountID != "", report)
	}
	if role.Path = path; role.Kind == RoleOfPackage || role.Kind == RoleOfUser {
		role.Issuer = decideIssuer(c, account.Region, facts, report)
	}

	switch contents.PolicyType(config.PolicyType) {
	case "", contents.Inline:
	case contents.Managed:
		role.InlineRoom = 0
	default:
		report.Error("unknown-value", at.Key("policyType"), "%q is not a type of policy; %s",
			config.PolicyType, problem.Suggest(config.PolicyType, []string{"inline", "managed"}))
	}
	return role
}

// KopsInlineShare is the inline room left to kops on its role. It covers the largest policy of the
// newest kops, whatever the cluster runs now, so that an upgrade does not find the role full.
func KopsInlineShare(cluster string) int { return 4400 + 8*len(cluster) }

func kopsRole(c *input.Cluster, report *problem.Report) IAM {
	config, at := c.Config.IAM, c.ConfigAt.Key("iam")
	if config.Role != "" {
		report.Error("set-by-kops", at.Key("role"), "kops gives its Karpenter a role of its own; remove this, or use standalone mode (spec.karpenter.enabled: false)")
	}
	if config.PermissionsBoundary != "" {
		report.Error("set-by-kops", at.Key("permissionsBoundary"), "the role is kops's; set spec.iam.permissionsBoundary in the Cluster, or use standalone mode")
	}
	return IAM{Kind: RoleOfKopsAddon, Role: names.Cluster(c.Name).KopsRole(), InlineRoom: iam.MaxInline - KopsInlineShare(c.Name)}
}

func ownRole(c *input.Cluster, account names.Account, path string, report *problem.Report) IAM {
	if !HasOIDCProvider(c.Cluster) {
		report.Error("no-oidc-provider", oidcProviderAt(c), "the controller gets its AWS credentials through an OIDC provider, and the cluster has none; "+
			"set spec.iam.role of the KarpenterAddon to %s, or set this to true with a discoveryStore beside it, which changes the issuer of every token", api.RoleControlPlane)
	}
	boundary, at := c.Config.IAM.PermissionsBoundary, c.ConfigAt.Path("iam.permissionsBoundary")
	if spec := c.Spec.IAM; boundary == "" && spec != nil {
		boundary, at = ptr.Deref(spec.PermissionsBoundary, ""), c.At.Spec("iam.permissionsBoundary")
	}
	if parsed, err := arn.Parse(boundary); boundary != "" && (err != nil || parsed.Service != "iam" || !strings.HasPrefix(parsed.Resource, "policy/")) {
		report.Error("bad-arn", at, "%q is not the ARN of a policy; give one such as %s", boundary, account.IAMARN("policy/boundary"))
	}
	name := names.Cluster(c.Name).Role()
	return IAM{Kind: RoleOfPackage, Role: name, InlineRoom: iam.MaxInline, RoleARN: account.IAMARN("role" + path + name), Boundary: boundary}
}

func oidcProviderAt(c *input.Cluster) problem.Locator {
	return c.At.Spec("serviceAccountIssuerDiscovery.enableAWSOIDCProvider")
}

// decideIssuer returns the issuer of the cluster's service account tokens, by kops's rules.
func decideIssuer(c *input.Cluster, region string, facts *Facts, report *problem.Report) string {
	spec := &c.Spec
	discovery := ptr.Deref(spec.ServiceAccountIssuerDiscovery, kops.ServiceAccountIssuerDiscoveryConfig{})
	issuer, at := "", c.At.Spec("serviceAccountIssuerDiscovery.discoveryStore")
	switch {
	case c.Facts.OIDCIssuer != "":
		issuer, at = c.Facts.OIDCIssuer, c.FactsAt.Key("oidcIssuer")
		facts.Known.OIDCIssuer = issuer
	case spec.KubeAPIServer != nil && spec.KubeAPIServer.ServiceAccountIssuer != nil:
		issuer, at = *spec.KubeAPIServer.ServiceAccountIssuer, c.At.Spec("kubeAPIServer.serviceAccountIssuer")
	case discovery.DiscoveryStore == "" && discovery.DiscoveryService != nil:
		issuer, at = discovery.DiscoveryService.URL, c.At.Spec("serviceAccountIssuerDiscovery.discoveryService.url")
	case !discovery.EnableAWSOIDCProvider:
		return ""
	default:
		issuer = facts.assume("oidcIssuer", likelyIssuer(c, region, discovery.DiscoveryStore), passFacts)
	}

	const maxIssuer = 255
	if u, err := url.Parse(issuer); err != nil || u.Scheme != "https" || u.Host == "" || len(issuer) > maxIssuer {
		report.Error("bad-issuer", at, "the issuer is %q, and AWS takes only an https URL of at most %d characters; correct it", issuer, maxIssuer)
	}
	return issuer
}

// likelyIssuer guesses the URL of the discovery store. The true one has the bucket's region, which need not be the cluster's.
func likelyIssuer(c *input.Cluster, region, store string) string {
	u, err := url.Parse(store)
	if err != nil || u.Host == "" {
		return "https://" + c.APIInternalName()
	}
	base := &url.URL{Scheme: "https", Host: u.Host}
	if u.Scheme == "s3" {
		// This resolves by table, without the network.
		endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(), s3.EndpointParameters{
			Bucket: &u.Host, Region: &region, UseDualStack: new(c.Spec.IsIPv6Only()),
		})
		if err == nil {
			base = &endpoint.URI
		}
	}
	return strings.TrimSuffix(base.JoinPath(u.Path).String(), "/")
}

// What follows reads spec.iam.role, with which the controller has a role that the package does not make.

// controlPlaneRole returns the instance role of the control plane, with no room for inline policies of ours.
// kops's own policy takes 6,000 to 8,600 of the role's 10,240 characters,
// and grows from release to release. If ours took the rest, kops would be the one to fail.
func controlPlaneRole(c *input.Cluster, report *problem.Report) IAM {
	config, at := c.Config.IAM, c.ConfigAt.Key("iam")
	role := IAM{Kind: RoleOfControlPlane, Role: names.Cluster(c.Name).ControlPlaneRole()}
	if config.PolicyType == string(contents.Inline) {
		report.Error("conflicting-fields", at.Key("policyType"), "kops needs the inline room of the control plane's role, so our policy there is a managed one; remove this")
	}
	if config.PermissionsBoundary != "" {
		report.Error("set-by-kops", at.Key("permissionsBoundary"), "the role is kops's; set spec.iam.permissionsBoundary in the Cluster")
	}
	for _, g := range c.Groups {
		if g.IsControlPlane() && g.Spec.IAM != nil && g.Spec.IAM.Profile != nil {
			report.Error("conflicting-fields", g.At.Spec("iam.profile"), "these nodes do not have kops's role %s, which spec.iam.role of the KarpenterAddon stands for; "+
				"remove this, or give the cluster an OIDC provider and remove spec.iam.role", role.Role)
		}
	}
	report.Note("every process and host-network pod on the control plane has the role %s, and so gains Karpenter's rights; "+
		"Karpenter in turn gains the control plane's, such as reading the cluster's keys in the state store", role.Role)
	return role
}

// ControlPlanePolicies names the managed policies that kops keeps on the control plane's role. It detaches any other.
func ControlPlanePolicies(cluster *kops.Cluster) []string {
	return lists.Map(cluster.Spec.ExternalPolicies["control-plane"], path.Base)
}

var roleResource = regexp.MustCompile(`^role(/[\w.,+@=-]+)+$`)

func usersRole(c *input.Cluster, account names.Account, accountKnown bool, report *problem.Report) IAM {
	config, at := c.Config.IAM, c.ConfigAt.Key("iam")
	role := IAM{Kind: RoleOfUser, Role: path.Base(config.Role), RoleARN: config.Role}
	switch parsed, err := arn.Parse(config.Role); {
	case err != nil || parsed.Service != "iam" || !roleResource.MatchString(parsed.Resource):
		report.Error("bad-arn", at.Key("role"), "%q is neither %s nor the ARN of a role; give one such as %s",
			config.Role, api.RoleControlPlane, account.IAMARN("role/karpenter"))
	case accountKnown && config.Role != account.IAMARN(parsed.Resource):
		report.Error("other-account", at.Key("role"), "Karpenter launches instances in its role's account, and this is not the cluster's; give a role such as %s",
			account.IAMARN(parsed.Resource))
	case role.Role == names.Cluster(c.Name).Role():
		report.Error("role-taken", at.Key("role"), "this is the name of the role that kops-karpenter makes and deletes; remove this to use that role, or give yours another name")
	case role.Role == names.Cluster(c.Name).ControlPlaneRole():
		report.Error("role-taken", at.Key("role"), "only EC2 can assume the control plane's role; write %s", api.RoleControlPlane)
	}
	for _, field := range []string{"policyType", "path", "permissionsBoundary"} {
		if at.Key(field).Text() != "" {
			report.Error("conflicting-fields", at.Key(field), "this is for a role or policies that we make, and spec.iam.role is yours; remove this")
		}
	}
	if !HasOIDCProvider(c.Cluster) {
		report.Warn("no-oidc-provider", oidcProviderAt(c), "the controller assumes your role through an OIDC provider, and kops makes none for this cluster; "+
			"unless you have made one yourself, set spec.iam.role of the KarpenterAddon to %s", api.RoleControlPlane)
	}
	report.Note("your role %s needs the statements in %s, and must trust the ServiceAccount kube-system/karpenter with the audience amazonaws.com",
		role.Role, addons.RolePolicyFile)
	return role
}
