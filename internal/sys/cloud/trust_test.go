package cloud_test

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

func trusting(issuer string) *contents.Resources {
	r := resources(role)
	r.Roles[0].Trust = fmt.Appendf(nil, `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity",
		"Principal": {"Federated": %q}, "Condition": {"StringEquals": {"%s:aud": "amazonaws.com", "%[2]s:sub": "system:serviceaccount:kube-system:karpenter"}}}]}`,
		cloudtest.Place.IAMARN("oidc-provider/"+issuer), issuer)
	return r
}

func liveRole(h *cloudtest.Harness) *types.Role {
	return cloudtest.Must(h.Clients.IAM.GetRole(h.T.Context(), &iam.GetRoleInput{RoleName: aws.String(cluster.Role())})).Role
}

func expectIssuers(h *cloudtest.Harness, want ...string) {
	h.T.Helper()
	var got []string
	for _, match := range regexp.MustCompile(`oidc-provider/([^"]*)`).FindAllStringSubmatch(cloudtest.Must(url.PathUnescape(*liveRole(h).AssumeRolePolicyDocument)), -1) {
		got = append(got, match[1])
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		h.T.Errorf("the role trusts %v, want %v", got, want)
	}
}

// grant runs the first half of a plan, and returns the plan.
func grant(h *cloudtest.Harness, want *contents.Resources) *cloud.Plan {
	h.T.Helper()
	plan := cloudtest.Must(cloud.NewPlan(h.T.Context(), h.Clients, cluster, want))
	if err := plan.Grant(h.T.Context(), nil); err != nil {
		h.T.Fatal(err)
	}
	return plan
}

func TestTheRoleTrustsEveryPendingIssuerUntilRevoke(t *testing.T) {
	_, h := setUp(t)
	h.Apply(trusting("a"))
	for _, run := range []struct {
		issuer, trusted, revoked string
		grants                   bool
	}{
		{"b", "a b", "https://a", true},
		{"b", "a b", "https://a", false},
		{"c", "a b c", "https://a https://b", true},
		{"a", "a b c", "https://b https://c", false},
	} {
		plan := grant(h, trusting(run.issuer))
		expectIssuers(h, strings.Fields(run.trusted)...)
		if got := strings.Join(plan.RevokedIssuers, " "); got != run.revoked || plan.Grants() != run.grants || plan.Changes[0].Deferred == run.grants {
			t.Errorf("%+v: revokes %q, grants %t, changes %+v", run, got, plan.Grants(), plan.Changes)
		}
	}
	if issuers := h.Plan(nil).RevokedIssuers; len(issuers) > 0 {
		t.Errorf("a role that is deleted should name no issuer, got %v", issuers)
	}
	h.Apply(trusting("c"))
	h.Expect(trusting("c"))
}

func TestAStoppedChangeOfIssuerIsFinished(t *testing.T) {
	_, h := setUp(t)
	for _, lostReply := range []bool{false, true} {
		if writes := h.MoveWithEachFault(trusting("a"), trusting("b"), lostReply); writes != 2 {
			t.Errorf("made %d writes", writes)
		}
	}
}

func TestNoIssuerIsDroppedToMakeRoom(t *testing.T) {
	account, h := setUp(t)
	a, b, c := strings.Repeat("a", 200), strings.Repeat("b", 200), strings.Repeat("c", 200)
	h.Apply(trusting(a))
	grant(h, trusting(b))
	_, err := cloud.NewPlan(t.Context(), h.Clients, cluster, trusting(c))
	if _, refused := errors.AsType[*cloud.ConflictError](err); !refused {
		t.Errorf("got %v", err)
	}
	expectIssuers(h, a, b)

	account.TrustQuota = 4096
	grant(h, trusting(c))
	expectIssuers(h, a, b, c)
}

func TestGrantLiftsADenialFromTheTrustPolicy(t *testing.T) {
	_, h := setUp(t)
	denying := trusting("a")
	denying.Roles[0].Trust = []byte(strings.Replace(string(denying.Roles[0].Trust), "[", `[{"Effect": "Deny", "Action": "*", "Principal": "*"},`, 1))
	h.Apply(denying)
	grant(h, trusting("b"))
	expectIssuers(h, "a", "b")
	if trust := *liveRole(h).AssumeRolePolicyDocument; strings.Contains(trust, "Deny") {
		t.Errorf("the role is still denied: %s", trust)
	}
}

func TestOnlyRevokeSetsABoundary(t *testing.T) {
	bounded := func(boundary string) *contents.Resources {
		return resources(role, func(r *contents.Resources) { r.Roles[0].PermissionsBoundary = boundary })
	}
	for _, c := range []struct{ from, to, granted string }{{"", "x", ""}, {"x", "y", "x"}, {"x", "", ""}} {
		_, h := setUp(t)
		h.Apply(bounded(c.from))
		plan, got := grant(h, bounded(c.to)), ""
		if boundary := liveRole(h).PermissionsBoundary; boundary != nil {
			got = *boundary.PermissionsBoundaryArn
		}
		if sets := c.to != ""; got != c.granted || plan.Changes[0].Deferred != sets {
			t.Errorf("%+v: after Grant the boundary is %q, and the plan has %+v", c, got, plan.Changes)
		}
		h.Apply(bounded(c.to))
		h.Expect(bounded(c.to))
	}
}
