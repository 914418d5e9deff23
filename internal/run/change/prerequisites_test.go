package change_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

func withWorkers(pool string) string {
	return "{interruption: {enabled: false}, nodePools: {workers: " + pool + "}}"
}

func TestAClassThatSelectsNothingIsRefused(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, false)
	w.Account.Missing = []string{"ami-0dead", "subnet-0dead", "sg-0dead", "typo"}
	for _, terms := range []string{
		"amiSelectorTerms: [{id: ami-0dead}]", "subnetSelectorTerms: [{id: subnet-0dead}]", "securityGroupSelectorTerms: [{id: sg-0dead}]",
		"subnetSelectorTerms: [{tags: {tier: typo}}]",
	} {
		w.refusesApply("selects-nothing", withWorkers("{nodeClass: {"+terms+"}}"))
	}
	w.update(withWorkers("{nodeClass: {subnetSelectorTerms: [{id: subnet-0dead}, {id: subnet-01}]}}"), "finds no subnet", "Published")

	w.deny("DescribeSubnets")
	w.update(withWorkers("{nodeClass: {subnetSelectorTerms: [{id: subnet-02}]}}"), "Whether the EC2NodeClass workers finds", "ec2:DescribeSubnets")
}

func TestAClassBesideKopsControllerThatSelectsNothingIsRefused(t *testing.T) {
	w := newWorld(t, "1.35.2", true)
	w.Account.Missing = []string{"ami-0dead"}
	w.refusesUpdate("selects-nothing", withWorkers("{nodeClass: {amiSelectorTerms: [{id: ami-0dead}]}}"))
}

func TestAPublishedClassThatSelectsNothingKeepsNoUserDataBack(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.update(off)
	w.Account.Missing, w.Groups["workers"] = []string{"ami-0123456789abcdef0"}, 50
	w.UpdateCluster("1.36.2")
	w.update(stored, "Published")

	w.Groups["new"] = 110
	w.UpdateCluster("1.36.2")
	w.refusesUpdate("selects-nothing", stored)
}

func TestApplyLetsKopsMakeTheSubnetsFirst(t *testing.T) {
	w := newSerialWorld(t, "1.36.2", true, false)
	w.Account.Missing = []string{"nodes.test.example.com"}
	w.Save() // The Cluster has an edit that kops has yet to apply.
	w.options.Yes = false
	w.expectApply("1.36.2", off, "")
	w.expect("Until kops has run, the EC2NodeClass workers finds no security group")
}

func TestSpotNeedsTheAccountsRole(t *testing.T) {
	capacity := func(types string) string {
		return withWorkers("{nodePool: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [" + types + "]}]}}}}")
	}
	w := newStandaloneWorld(t, true)
	cloudtest.Must(w.AWS.IAM.DeleteRole(t.Context(), &iam.DeleteRoleInput{RoleName: new(state.SpotRole)}))
	w.update(capacity("on-demand"), "!"+state.SpotRole)
	if refusal := w.refusesUpdate("no-spot-role", capacity("spot")); !strings.Contains(refusal, "iam create-service-linked-role --aws-service-name spot.amazonaws.com") {
		t.Errorf("it does not give the command: %s", refusal)
	}
	w.update(capacity("spot, on-demand"), state.SpotRole, "Published")
	w.update(stored, "!"+state.SpotRole)

	cloudtest.Must(w.AWS.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: new(state.SpotRole), Path: new("/"), AssumeRolePolicyDocument: new(cloudtest.OpenTrust)}))
	w.update(capacity("spot"), "!"+state.SpotRole, "Published")
}

func TestAServiceMonitorNeedsItsCRD(t *testing.T) {
	const monitored = "{interruption: {enabled: false}, controller: {serviceMonitor: {enabled: true}}}"
	w := newStandaloneWorld(t, true)
	w.connect()
	w.api.Refuse = func(r *http.Request) int {
		return map[bool]int{true: http.StatusNotFound}[strings.HasSuffix(r.URL.Path, "/servicemonitors")]
	}
	w.refusesUpdate("no-service-monitor-crd", monitored)
	w.api.Refuse = nil
	w.update(monitored, "Published")
}
