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

func (r *resolver) resolveIAM() {
	config, at := r.Cluster.Config.IAM, r.Cluster.ConfigAt.Key("iam")
	iam.Check(iam.Statements(config.Statements), at.Key("statements"), r.Report)

	r.IAM.Path = cmp.Or(config.Path, "/")
	if !pathForm.MatchString(r.IAM.Path) || len(r.IAM.Path) > maxPath {
		r.Errorf(at.Key("path"), "%q is not an IAM path; give one such as /kubernetes/, of at most %d characters", config.Path, maxPath)
	}

	switch {
	case !r.Controller.Ours:
		r.resolveKopsRole()
	case config.Role == "":
		r.resolveOwnRole()
	case config.Role == api.RoleControlPlane:
		r.resolveControlPlaneRole()
	default:
		r.resolveUsersRole()
	}

	switch contents.PolicyType(config.PolicyType) {
	case "", contents.Inline:
	case contents.Managed:
		r.IAM.InlineRoom = 0
	default:
		r.Errorf(at.Key("policyType"), "%q is not a type of policy; %s", config.PolicyType, input.Suggest(config.PolicyType, []string{"inline", "managed"}))
	}
}

// KopsInlineShare is the inline room left to kops on its role. It covers the largest policy of the
// newest kops, whatever the cluster runs now, so that an upgrade does not find the role full.
func KopsInlineShare(cluster string) int { return 4400 + 8*len(cluster) }

func (r *resolver) resolveKopsRole() {
	config, at := r.Cluster.Config.IAM, r.Cluster.ConfigAt.Key("iam")
	r.IAM.Kind, r.IAM.Role, r.IAM.InlineRoom = RoleOfKopsAddon, r.Name.KopsRole(), iam.MaxInline-KopsInlineShare(r.Cluster.Name)
	if config.Role != "" {
		r.Errorf(at.Key("role"), "kops gives its Karpenter a role of its own; remove this, or use standalone mode (spec.karpenter.enabled: false)")
	}
	if config.PermissionsBoundary != "" {
		r.Errorf(at.Key("permissionsBoundary"), "the role is kops's; set spec.iam.permissionsBoundary in the Cluster, or use standalone mode")
	}
}

func (r *resolver) resolveOwnRole() {
	if !HasOIDCProvider(r.Cluster.Cluster) {
		r.Errorf(r.oidcProviderAt(), "the controller gets its AWS credentials through an OIDC provider, and the cluster has none; "+
			"set spec.iam.role of the KarpenterAddon to %s, or set this to true with a discoveryStore beside it, which changes the issuer of every token", api.RoleControlPlane)
	}
	r.IAM.Kind, r.IAM.Role, r.IAM.InlineRoom = RoleOfPackage, r.Name.Role(), iam.MaxInline
	r.IAM.RoleARN = r.Account.IAMARN("role" + r.IAM.Path + r.IAM.Role)
	r.IAM.Issuer = r.issuer()

	boundary, at := r.Cluster.Config.IAM.PermissionsBoundary, r.Cluster.ConfigAt.Path("iam.permissionsBoundary")
	if spec := r.Cluster.Spec.IAM; boundary == "" && spec != nil {
		boundary, at = ptr.Deref(spec.PermissionsBoundary, ""), r.Cluster.At.Spec("iam.permissionsBoundary")
	}
	if parsed, err := arn.Parse(boundary); boundary != "" && (err != nil || parsed.Service != "iam" || !strings.HasPrefix(parsed.Resource, "policy/")) {
		r.Errorf(at, "%q is not the ARN of a policy; give one such as %s", boundary, r.Account.IAMARN("policy/boundary"))
	}
	r.IAM.Boundary = boundary
}

func (r *resolver) oidcProviderAt() input.Locator {
	return r.Cluster.At.Spec("serviceAccountIssuerDiscovery.enableAWSOIDCProvider")
}

// issuer returns the issuer of the cluster's service account tokens, by kops's rules.
func (r *resolver) issuer() string {
	spec := &r.Cluster.Spec
	discovery := ptr.Deref(spec.ServiceAccountIssuerDiscovery, kops.ServiceAccountIssuerDiscoveryConfig{})
	issuer, at := "", r.Cluster.At.Spec("serviceAccountIssuerDiscovery.discoveryStore")
	switch {
	case r.Facts.given.OIDCIssuer != "":
		issuer, at = r.Facts.given.OIDCIssuer, r.Cluster.FactsAt.Key("oidcIssuer")
		r.Facts.Known.OIDCIssuer = issuer
	case spec.KubeAPIServer != nil && spec.KubeAPIServer.ServiceAccountIssuer != nil:
		issuer, at = *spec.KubeAPIServer.ServiceAccountIssuer, r.Cluster.At.Spec("kubeAPIServer.serviceAccountIssuer")
	case discovery.DiscoveryStore == "" && discovery.DiscoveryService != nil:
		issuer, at = discovery.DiscoveryService.URL, r.Cluster.At.Spec("serviceAccountIssuerDiscovery.discoveryService.url")
	case !discovery.EnableAWSOIDCProvider:
		return ""
	default:
		issuer = r.Facts.assume("oidcIssuer", r.likelyIssuer(discovery.DiscoveryStore), passFacts)
	}

	const maxIssuer = 255
	if u, err := url.Parse(issuer); err != nil || u.Scheme != "https" || u.Host == "" || len(issuer) > maxIssuer {
		r.Errorf(at, "the issuer is %q, and AWS takes only an https URL of at most %d characters; correct it", issuer, maxIssuer)
	}
	return issuer
}

// likelyIssuer is a guess, since the true URL has the bucket's region, which need not be the cluster's.
func (r *resolver) likelyIssuer(store string) string {
	u, err := url.Parse(store)
	if err != nil || u.Host == "" {
		return "https://" + r.Cluster.APIInternalName()
	}
	base := &url.URL{Scheme: "https", Host: u.Host}
	if u.Scheme == "s3" {
		// This resolves by table, without the network.
		endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(), s3.EndpointParameters{
			Bucket: &u.Host, Region: &r.Account.Region, UseDualStack: new(r.Cluster.Spec.IsIPv6Only()),
		})
		if err == nil {
			base = &endpoint.URI
		}
	}
	return strings.TrimSuffix(base.JoinPath(u.Path).String(), "/")
}
