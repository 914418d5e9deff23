package resolve

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/wellknownports"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// This file reads spec.iam.role, with which the controller has a role that the package does not make.

// resolveControlPlaneRole leaves no inline room. kops's own policy takes 6,000 to 8,600 of the role's 10,240 characters,
// and grows from release to release. If ours took the rest, kops would be the one to fail.
func (r *resolver) resolveControlPlaneRole() {
	config, at := r.Cluster.Config.IAM, r.Cluster.ConfigAt.Key("iam")
	r.IAM.Kind, r.IAM.Role = RoleOfControlPlane, r.Name.ControlPlaneRole()
	if config.PolicyType == string(contents.Inline) {
		r.Errorf(at.Key("policyType"), "kops needs the inline room of the control plane's role, so our policy there is a managed one; remove this")
	}
	if config.PermissionsBoundary != "" {
		r.Errorf(at.Key("permissionsBoundary"), "the role is kops's; set spec.iam.permissionsBoundary in the Cluster")
	}
	for _, g := range r.Cluster.Groups {
		if g.IsControlPlane() && g.Spec.IAM != nil && g.Spec.IAM.Profile != nil {
			r.Errorf(g.At.Spec("iam.profile"), "these nodes do not have kops's role %s, which spec.iam.role of the KarpenterAddon stands for; "+
				"remove this, or give the cluster an OIDC provider and remove spec.iam.role", r.IAM.Role)
		}
	}
	r.Notes = append(r.Notes, "every process and host-network pod on the control plane has the role "+r.IAM.Role+", and so gains Karpenter's rights; "+
		"Karpenter in turn gains the control plane's, such as reading the cluster's keys in the state store")
}

// ControlPlanePolicies names the managed policies that kops keeps on the control plane's role. It detaches any other.
func ControlPlanePolicies(cluster *kops.Cluster) []string {
	var listed []string
	for _, policy := range cluster.Spec.ExternalPolicies["control-plane"] {
		listed = append(listed, path.Base(policy))
	}
	return listed
}

// hostPorts are the defaults on the host's network, where the node termination handler has 8080 and flannel 8081.
var hostPorts = map[string]string{"metricsPort": "8180", "healthProbePort": "8181"}

// portsOfKops are ranges in which kops's programs listen on a control-plane node.
var portsOfKops = [][2]int{
	{wellknownports.EtcdMainPeerPort, wellknownports.EtcdEventsMetricsPort},
	{wellknownports.KopsChannelsHealthCheck, wellknownports.EtcdLeasesGRPC},
	{8080, 8081},
	{wellknownports.KubeProxyMetricsPort - 1, wellknownports.KubeSchedulerMetricsPort},
}

func (r *resolver) checkHostPorts(settings map[string]string, at input.Place) {
	for name, fallback := range hostPorts {
		port, _ := strconv.Atoi(settings[name])
		if slices.ContainsFunc(portsOfKops, func(taken [2]int) bool { return taken[0] <= port && port <= taken[1] }) {
			r.Errorf(at.Key(name), "with spec.iam.role: %s the controller listens on the host, where kops's own programs use this port; remove this to get %s",
				api.RoleControlPlane, fallback)
		}
	}
}

var roleResource = regexp.MustCompile(`^role(/[\w.,+@=-]+)+$`)

func (r *resolver) resolveUsersRole() {
	config, at := r.Cluster.Config.IAM, r.Cluster.ConfigAt.Key("iam")
	r.IAM.Kind, r.IAM.Role, r.IAM.RoleARN, r.IAM.Issuer = RoleOfUser, path.Base(config.Role), config.Role, r.issuer()
	switch parsed, err := arn.Parse(config.Role); {
	case err != nil || parsed.Service != "iam" || !roleResource.MatchString(parsed.Resource):
		r.Errorf(at.Key("role"), "%q is neither %s nor the ARN of a role; give one such as %s", config.Role, api.RoleControlPlane, r.Account.IAMARN("role/karpenter"))
	case r.Facts.Known.AccountID != "" && config.Role != r.Account.IAMARN(parsed.Resource):
		r.Errorf(at.Key("role"), "Karpenter launches instances in its role's account, and this is not the cluster's; give a role such as %s", r.Account.IAMARN(parsed.Resource))
	case r.IAM.Role == r.Name.Role():
		r.Errorf(at.Key("role"), "this is the name of the role that kops-karpenter makes and deletes; remove this to use that role, or give yours another name")
	case r.IAM.Role == r.Name.ControlPlaneRole():
		r.Errorf(at.Key("role"), "only EC2 can assume the control plane's role; write %s", api.RoleControlPlane)
	}
	for _, field := range []string{"policyType", "path", "permissionsBoundary"} {
		if at.Key(field).Text() != "" {
			r.Errorf(at.Key(field), "this is for a role or policies that we make, and spec.iam.role is yours; remove this")
		}
	}
	if !HasOIDCProvider(r.Cluster.Cluster) {
		r.Warnf(r.oidcProviderAt(), "the controller assumes your role through an OIDC provider, and kops makes none for this cluster; "+
			"unless you have made one yourself, set spec.iam.role of the KarpenterAddon to %s", api.RoleControlPlane)
	}
	r.Notes = append(r.Notes, fmt.Sprintf("your role %s needs the statements in %s, and must trust the ServiceAccount kube-system/karpenter with the audience amazonaws.com",
		r.IAM.Role, addons.RolePolicyFile))
}
