//go:build e2e

package cloud_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

func TestANewIssuerAndABoundaryNarrowNothingBeforeRevoke(t *testing.T) {
	l := lab.New(t)
	l.StartAWS()
	ctx, h := t.Context(), newHarness(t, l)
	boundary := cloudtest.Must(h.Clients.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: new("limit"), PolicyDocument: new(cloudtest.OpenPolicy)})).Policy.Arn
	h = newHarness(t, l)
	h.Apply(resourcesOf(generate(t, l.StandaloneSpec(), lab.Kops137, interruption)))

	moved := strings.Replace(l.StandaloneSpec(), "s3://discovery/", "s3://moved/", 1)
	want := resourcesOf(generate(t, moved, lab.Kops137, "iam: {permissionsBoundary: '"+*boundary+"'}"))
	if err := cloudtest.Must(cloud.NewPlan(ctx, h.Clients, h.Cluster, want)).Grant(ctx, nil); err != nil {
		t.Fatal(err)
	}
	role := cloudtest.Must(h.Clients.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: new(h.Cluster.Role())})).Role
	trust := cloudtest.Must(url.PathUnescape(*role.AssumeRolePolicyDocument))
	if !strings.Contains(trust, "oidc-provider/discovery.") || !strings.Contains(trust, "oidc-provider/moved.") || role.PermissionsBoundary != nil {
		t.Errorf("after Grant the role has the boundary %v, and trusts %s", role.PermissionsBoundary, trust)
	}

	later := h.Plan(want)
	if issuers := later.RevokedIssuers; later.Grants() || len(issuers) != 1 || !strings.HasPrefix(issuers[0], "https://discovery.") {
		t.Errorf("a later run revokes the issuers %v, with the changes %v", issuers, later.Changes)
	}
	h.Apply(want)
	h.Expect(want)
}
