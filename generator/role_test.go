package generator_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kops-karpenter/kops-karpenter/addons"
)

const (
	ofControlPlane = "iam: {role: control-plane}"
	usersRole      = "arn:aws:iam::123456789012:role/teams/mine"
	ourPolicy      = "arn:aws:iam::123456789012:policy/test.example.com-karpenter-controller"
)

func withRole(s setup, role string) setup {
	s.config += "\n" + role
	return s
}

func variableOf(pod corev1.PodTemplateSpec, name string) string {
	env := pod.Spec.Containers[0].Env
	if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return env[i].Value
	}
	return ""
}

func TestTheControlPlanesRoleNeedsNoOIDCProvider(t *testing.T) {
	s := withRole(placed(""), ofControlPlane)
	s.edits = append(s.edits, "  serviceAccountIssuerDiscovery:", "  #", "  iam: {use", "  # {use", "  oidcIssuer:", "  #")
	r := s.render(t)
	pod := r.pod()
	equal(t, pod.Spec.HostNetwork, true)
	equal(t, len(pod.Spec.Volumes), 0)
	equal(t, variableOf(pod, "AWS_ROLE_ARN")+variableOf(pod, "AWS_WEB_IDENTITY_TOKEN_FILE"), "")
	equal(t, variableOf(pod, "METRICS_PORT")+" "+variableOf(pod, "HEALTH_PROBE_PORT"), "8180 8181")
	equal(t, len(r.Package.Files[addons.TrustFile]), 0)
	contains(t, strings.Join(r.Notes, "\n"), "every process and host-network pod on the control plane")
	contains(t, r.warnings(), "list "+ourPolicy+" here")

	// The Cluster lists one policy, so everything that can be turned on must fit into that.
	s.cluster = "externalPolicies: {master: ['" + ourPolicy + "']}"
	r = s.render(t)
	equal(t, r.warnings(), "")
	if policies := r.cloud().Policies; len(policies) != 1 || policies[0].Role != "masters.test.example.com" {
		t.Errorf("the policies are %+v", policies)
	}
	contains(t, string(r.Package.Files["iam/managed-controller.json"]), "sqs:ReceiveMessage")
}

func TestARoleOfTheUsersIsNeverWritten(t *testing.T) {
	r := withRole(placed(""), "iam: {role: '"+usersRole+"', statements: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}").render(t)
	equal(t, variableOf(r.pod(), "AWS_ROLE_ARN"), usersRole)
	if resources := r.cloud(); len(resources.Roles) > 0 || len(resources.Policies) > 0 {
		t.Errorf("the package has %+v", resources)
	}
	for _, action := range []string{"ec2:CreateFleet", "iam:PassRole", "sqs:ReceiveMessage", "s3:GetObject"} {
		contains(t, string(r.Package.Files[addons.RolePolicyFile]), action)
	}
	contains(t, string(r.Package.Files[addons.TrustFile]), "system:serviceaccount:kube-system:karpenter")
}

func TestRolesThatCannotWork(t *testing.T) {
	for says, s := range map[string]setup{
		"neither control-plane nor the ARN":          config("iam: {role: masters}"),
		"this is not the cluster's":                  config("iam: {role: 'arn:aws:iam::210987654321:role/mine'}"),
		"that kops-karpenter makes and deletes":      config("iam: {role: 'arn:aws:iam::123456789012:role/test.example.com-karpenter'}"),
		"only EC2 can assume":                        config("iam: {role: 'arn:aws:iam::123456789012:role/masters.test.example.com'}"),
		"spec.iam.role is yours":                     config("iam: {role: '" + usersRole + "', path: /a/}"),
		"kops needs the inline room":                 config("iam: {role: control-plane, policyType: inline}"),
		"kops's own programs use this port":          withRole(placed("settings: {metricsPort: 8080}"), ofControlPlane),
		"it may land in the group system":            withRole(placed(onSystem), ofControlPlane),
		"has a hop limit of 1":                       withRole(podPatch("hostNetwork: false"), ofControlPlane),
		"these nodes do not have kops's role":        withGroups(config(ofControlPlane), controlPlane+", iam: {profile: 'arn:aws:iam::123456789012:instance-profile/own'}", systemGroup),
		"kops gives its Karpenter a role of its own": {extend: true, config: ofControlPlane},
	} {
		t.Run(says, func(t *testing.T) {
			_, err := s.generate()
			if err == nil {
				t.Fatal("it is accepted")
			}
			contains(t, err.Error(), says)
		})
	}
}
