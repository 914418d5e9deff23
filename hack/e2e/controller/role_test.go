//go:build e2e

package controller_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// expectRoleSuffices has Karpenter launch an instance and hear of its end, and IAM's evaluator judge each call.
func (s scene) expectRoleSuffices() {
	s.t.Helper()
	karpenter := s.StartRecordedKarpenter()
	claim := s.launch()
	s.PutEvent(lab.SpotWarning(lab.InstanceID(claim)))
	s.WaitUntilGone(claim)
	if denied := s.Denied(karpenter.Checks()); len(denied) > 0 {
		s.t.Errorf("IAM would deny:\n%s", strings.Join(denied, "\n"))
	}
}

func TestTheRoleOfTheControlPlane(t *testing.T) {
	const policy = "arn:aws:iam::123456789012:policy/lab.example.com-karpenter-controller"
	s := newScene(t)
	spec := regexp.MustCompile(`(?s)  iam:\n.*enableAWSOIDCProvider: true\n`).ReplaceAllString(s.WithChannel(s.StandaloneSpec()), "")
	s.CreateCluster(lab.Kops137, spec)
	s.StartKubernetes()
	expectAttached := func(want int) {
		t.Helper()
		attached := cloudtest.Must(iam.NewFromConfig(s.AWS).ListAttachedRolePolicies(t.Context(), &iam.ListAttachedRolePoliciesInput{RoleName: new("masters." + s.ClusterName)}))
		if got := len(attached.AttachedPolicies); got != want {
			t.Fatalf("the control plane's role has %d managed policies, want %d", got, want)
		}
	}

	s.cli(1, s.update("interruption: {enabled: true}"), "set spec.iam.role of the KarpenterAddon to control-plane")
	s.cli(0, s.update("interruption: {enabled: true}, iam: {role: control-plane}"), "gains Karpenter's rights", "list "+policy+" here")
	expectAttached(1)
	s.UpdateCluster(lab.Kops137)
	expectAttached(0) // as the warning has said

	s.ReplaceSpec(lab.Kops137, withFields(spec, "externalPolicies: {master: ['"+policy+"']}"))
	s.UpdateCluster(lab.Kops137)
	expectAttached(1)
	s.ApplyChannel(s.ChannelURL())
	s.cli(0, []string{"update", "--exit-code"}, "No changes", "!detaches")

	s.expect("deployment/karpenter", "{.spec.template.spec.hostNetwork}", "true")
	s.expectRoleSuffices()
}

func TestARoleOfTheUsers(t *testing.T) {
	const config = "interruption: {enabled: true}, iam: {role: 'arn:aws:iam::123456789012:role/mine'}"
	s := newScene(t)
	s.CreateCluster(lab.Kops137, s.WithChannel(s.StandaloneSpec()))
	s.StartKubernetes()
	s.cli(1, s.update(config), "the role mine does not exist")

	s.cli(0, []string{"render", "-f", "addon.yaml", "--out", "packages"})
	file := func(name string) *string {
		return new(string(cloudtest.Must(os.ReadFile(filepath.Join(s.Dir, "packages", s.ClusterName, name)))))
	}
	client := iam.NewFromConfig(s.AWS)
	cloudtest.Must(client.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: new("mine"), AssumeRolePolicyDocument: file(addons.TrustFile)}))
	s.cli(0, s.update(config), "your role mine allows less")
	cloudtest.Must(client.PutRolePolicy(t.Context(), &iam.PutRolePolicyInput{RoleName: new("mine"), PolicyName: new("karpenter"), PolicyDocument: file(addons.RolePolicyFile)}))
	s.ApplyChannel(s.ChannelURL())
	s.cli(0, []string{"update", "--exit-code"}, "No changes", "!allows less")

	s.expectRoleSuffices()

	s.StartControllers("garbagecollector")
	s.cli(0, []string{"delete", "--allow-pool-deletion", "--yes"})
	if _, err := client.GetRolePolicy(t.Context(), &iam.GetRolePolicyInput{RoleName: new("mine"), PolicyName: new("karpenter")}); err != nil {
		t.Errorf("delete has not left the user's role alone: %v", err)
	}
}
