//go:build e2e

package update_test

import (
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// These cases of TestMissingEvidence narrow the controller's role.

func (s *scene) role() *iamtypes.Role {
	return cloudtest.Must(s.aws.IAM.GetRole(s.t.Context(), &iam.GetRoleInput{RoleName: new(ourRole)})).Role
}

func (s *scene) boundary() string {
	if boundary := s.role().PermissionsBoundary; boundary != nil {
		return *boundary.PermissionsBoundaryArn
	}
	return ""
}

// newBoundary turns the queue off, and in the same edit sets a boundary that would keep the running controller from it.
func newBoundary(s *scene) {
	boundary := *cloudtest.Must(s.aws.IAM.CreatePolicy(s.t.Context(), &iam.CreatePolicyInput{
		PolicyName:     new("all-but-sqs"),
		PolicyDocument: new(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","NotAction":"sqs:*","Resource":"*"}]}`),
	})).Policy.Arn

	result := s.logged(s.cli("update", "-f", s.config("  iam: {permissionsBoundary: '"+boundary+"'}\n"+limitedPool), "--yes"))
	s.Equal("the boundary while the controller uses the queue", "", s.boundary())
	s.expectResult(result, 0, "the cluster still uses the queue "+ourQueue)

	s.ApplyChannel(channelURL)
	s.expect(s.cli("update", "--yes"), 0)
	s.Equal("the boundary", boundary, s.boundary())
	s.expectNoChanges()
}

func (s *scene) issuer() string {
	s.t.Helper()
	return s.found(s.ConfigBase()+"/cluster-completed.spec", `serviceAccountIssuer: (\S+)`)
}

func (s *scene) trusts(issuer string) bool {
	trust := cloudtest.Must(url.PathUnescape(*s.role().AssumeRolePolicyDocument))
	return strings.Contains(trust, "oidc-provider/"+strings.TrimPrefix(issuer, "https://")+`"`)
}

// runPod makes a pod in kube-system. No kubelet starts it.
func (s *scene) runPod(name, label string, args ...string) {
	s.t.Helper()
	s.Kubectl(append([]string{"run", name, "--namespace", "kube-system", "--image", name, "--labels", label, "--"}, args...)...).MustRun()
}

func newIssuer(s *scene) {
	const apiServer = "k8s-app=kube-apiserver"
	old := s.issuer()
	s.runPod("old-apiserver", apiServer, "--service-account-issuer="+old)
	s.runPod("karpenter", "app.kubernetes.io/name=karpenter")
	s.ReplaceSpec(lab.Kops137, s.Edited(s.WithChannel(s.StandaloneSpec()), "s3://discovery/"+s.ClusterName, "s3://discovery/moved"))
	s.UpdateCluster(lab.Kops137)
	moved := s.issuer()
	update := func(when string, trustsOld bool, texts ...string) {
		s.t.Helper()
		result := s.logged(s.cli("update", "--yes"))
		s.Equal("whether the role trusts the old issuer "+when, trustsOld, s.trusts(old))
		s.Equal("whether the role trusts the new issuer "+when, true, s.trusts(moved))
		s.expectResult(result, 0, texts...)
	}
	update("before the control plane has rolled", true, "roll the control plane")

	s.ApplyChannel(channelURL)
	s.runPod("new-apiserver", apiServer, "--service-account-issuer="+moved)
	update("half way through the roll", true, "roll the control plane")

	s.Kubectl("delete", "--namespace", "kube-system", "pod/old-apiserver").MustRun()
	update("while Karpenter may have an old token", true, "rollout restart")

	s.Kubectl("delete", "--namespace", "kube-system", "pod/karpenter").MustRun()
	s.runPod("karpenter", "app.kubernetes.io/name=karpenter")
	update("once Karpenter has restarted", false)
	s.expectNoChanges()
}
