package resolve

import (
	"path"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// This file reads spec.iam.role, with which the controller has a role that the package does not make.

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
	return role
}

// notes returns what the user must know of a role that the package does not make.
func (role IAM) notes() []string {
	switch role.Kind {
	case RoleOfControlPlane:
		return []string{"every process and host-network pod on the control plane has the role " + role.Role + ", and so gains Karpenter's rights; " +
			"Karpenter in turn gains the control plane's, such as reading the cluster's keys in the state store"}
	case RoleOfUser:
		return []string{"your role " + role.Role + " needs the statements in " + addons.RolePolicyFile +
			", and must trust the ServiceAccount kube-system/karpenter with the audience amazonaws.com"}
	}
	return nil
}
