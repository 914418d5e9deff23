package resolve

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/utils/ptr"

	"github.com/kops-karpenter/kops-karpenter/api"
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
