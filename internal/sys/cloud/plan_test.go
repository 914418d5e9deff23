package cloud_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/google/go-cmp/cmp"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

func TestDriftIsReportedAndRepaired(t *testing.T) {
	_, h := setUp(t)
	h.CheckDrift(resources(interruption, role, policies("i1=a")))
}

func TestGrantComesBeforeRevoke(t *testing.T) {
	_, h := setUp(t)
	h.Apply(resources(interruption, policies("i1=ab")))
	cloudtest.Must(h.Clients.SQS.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String(cluster.KopsQueue())}))
	plan := cloudtest.Must(cloud.NewPlan(t.Context(), h.Clients, cluster, resources(rules(cluster.KopsQueue(), "", "Reservation"), policies("i1=a"))))

	var text strings.Builder
	for _, c := range plan.Changes {
		fmt.Fprintln(&text, c.Action, c.Kind, c.Name, c.Deferred)
	}
	text.WriteString("-- grant\n")
	err := plan.Grant(t.Context(), &text)
	text.WriteString("-- revoke\n")
	if err := errors.Join(err, plan.Revoke(t.Context(), &text)); err != nil {
		t.Fatal(err)
	}
	want := `create rule test.example.com-KarpenterReservation false
create target test.example.com-KarpenterReservation/kops-karpenter false
update inline policy karpenter.kube-system.sa.test.example.com/kops-karpenter-1 true
delete target test.example.com-KarpenterHealth/kops-karpenter true
delete rule test.example.com-KarpenterHealth true
delete target test.example.com-KarpenterSpot/kops-karpenter true
delete rule test.example.com-KarpenterSpot true
delete queue test-example-com-karpenter true
-- grant
creating rule test.example.com-KarpenterReservation
pointing rule test.example.com-KarpenterReservation at queue test-example-com-nth
-- revoke
removing target test.example.com-KarpenterHealth/kops-karpenter
deleting rule test.example.com-KarpenterHealth
removing target test.example.com-KarpenterSpot/kops-karpenter
deleting rule test.example.com-KarpenterSpot
deleting queue test-example-com-karpenter
writing inline policy karpenter.kube-system.sa.test.example.com/kops-karpenter-1
`
	if diff := cmp.Diff(want, text.String()); diff != "" {
		t.Error(diff)
	}
}

func TestRevokeCanBeLeftToALaterRun(t *testing.T) {
	_, h := setUp(t)
	from, to := resources(role, policies("i1=abcdefghi")), resources(role, policies("i1=jklmnopqr"))
	h.Apply(from)
	if err := cloudtest.Must(cloud.NewPlan(t.Context(), h.Clients, cluster, to)).Grant(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	later := h.Plan(to)
	if later.Grants() || !later.Revokes() || slices.ContainsFunc(later.Changes, func(c cloud.Change) bool { return !c.Deferred }) {
		t.Errorf("only revoking should be left, got %v", later.Changes)
	}
	h.Move(to, to, 0, false)
}

// addStrangers makes resources that have our names and are not ours.
func addStrangers(h *cloudtest.Harness) *cloudtest.Harness {
	ctx, c := h.T.Context(), h.Clients
	cloudtest.Must(c.SQS.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: aws.String(cluster.Queue()), Tags: map[string]string{names.OwnerTag: "test-example.com"}}))
	cloudtest.Must(c.EventBridge.PutRule(ctx, &eventbridge.PutRuleInput{Name: aws.String(cluster.RulePrefix() + "Spot")}))
	cloudtest.Must(c.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: aws.String(cluster.Role()), AssumeRolePolicyDocument: aws.String(cloudtest.OpenTrust)}))
	cloudtest.Must(c.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: aws.String(cluster.Role()), PolicyName: aws.String("kops-karpenter-1"), PolicyDocument: aws.String(cloudtest.OpenPolicy)}))
	cloudtest.Must(c.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: aws.String(cluster.ManagedPolicyPrefix() + "1"), PolicyDocument: aws.String(cloudtest.OpenPolicy)}))
	return cloudtest.NewHarness(h.T, c, cluster)
}

func TestWhatIsNotOursIsRefusedAllAtOnceAndNeverDeleted(t *testing.T) {
	_, h := setUp(t)
	h = addStrangers(h)
	_, err := cloud.NewPlan(t.Context(), h.Clients, cluster, resources(interruption, role, policies("m1=a")))
	expectError(t, err,
		`queue test-example-com-karpenter belongs to the cluster "test-example.com"`,
		"rule test.example.com-KarpenterSpot exists and is not tagged as ours",
		"role test.example.com-karpenter exists and is not tagged as ours",
		"managed policy test.example.com-karpenter-1 exists and is not tagged as ours")

	h.Apply(nil)
	h.Expect(nothing)
	if warnings := h.Plan(nil).Warnings; len(warnings) != 3 {
		t.Errorf("want a warning for each of the three untagged resources, got %q", warnings)
	}
}

func TestOtherPeoplesAdditionsSurviveAnUpdateAndBlockADeletion(t *testing.T) {
	_, h := setUp(t)
	ctx, c := t.Context(), h.Clients
	want := resources(interruption, role, policies("m1=a"))
	h.Apply(want)
	audit := []eventtypes.Target{{Id: aws.String("audit"), Arn: aws.String(cloudtest.Place.ARN("sqs", "audit"))}}
	cloudtest.Must(c.EventBridge.PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: &want.Rules[0].Name, Targets: audit}))
	cloudtest.Must(c.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: &want.Roles[0].Name, PolicyName: aws.String("extra"), PolicyDocument: aws.String(cloudtest.OpenPolicy)}))
	cloudtest.Must(c.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: aws.String("ci"), AssumeRolePolicyDocument: aws.String(cloudtest.OpenTrust)}))
	cloudtest.Must(c.IAM.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: aws.String("ci"), PolicyArn: aws.String(cloudtest.Place.IAMARN("policy/" + want.Policies[0].Name))}))

	if changes := h.Plan(want).Changes; len(changes) > 0 {
		t.Errorf("want no change, got %v", changes)
	}
	h.Apply(resources(interruption, role, policies("m1=b")))
	_, err := cloud.NewPlan(ctx, c, cluster, nil)
	expectError(t, err, "--rule test.example.com-KarpenterSpot --ids audit", "remove them first: extra", "in use by role ci")
}

func TestWhatKopsHasNotMadeYetIsNamed(t *testing.T) {
	c := cloudtest.NewAccount().Clients()
	want := resources(rules(cluster.KopsQueue(), "", "Reservation"), rules("shared", "", "Spot"), policies("i1=a"))
	_, err := cloud.NewPlan(t.Context(), c, cluster, want)
	expectError(t, err, "kops's queue test-example-com-nth does not exist yet", ":shared does not exist", "kops's role for Karpenter, karpenter.kube-system.sa.test.example.com, does not exist yet")

	cloudtest.Must(c.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: aws.String(cluster.KopsRole()), AssumeRolePolicyDocument: aws.String(cloudtest.OpenTrust)}))
	_, err = cloud.NewPlan(t.Context(), c, cluster, want)
	expectError(t, err, "lacks kops's tag")
}

func TestManagedPoliciesAreRemovedAfterKopsDeletedTheRole(t *testing.T) {
	h := cloudtest.NewHarness(t, cloudtest.NewAccount().Clients(), cluster)
	want := resources(role, policies("m1=a"))
	h.Apply(want)
	arn := cloudtest.Place.IAMARN("policy/" + want.Policies[0].Name)
	cloudtest.Must(h.Clients.IAM.DetachRolePolicy(t.Context(), &iam.DetachRolePolicyInput{RoleName: &want.Roles[0].Name, PolicyArn: &arn}))
	cloudtest.Must(h.Clients.IAM.DeleteRole(t.Context(), &iam.DeleteRoleInput{RoleName: &want.Roles[0].Name}))
	h.Apply(nil)
	h.Expect(nothing)
}

func TestOurQueueStaysWhileATargetNamesIt(t *testing.T) {
	_, h := setUp(t)
	h.Apply(resources(interruption))
	if changes := h.Plan(resources(rules(cluster.Queue(), "", "Spot", "Health"))).Changes; len(changes) > 0 {
		t.Errorf("want no change, got %v", changes)
	}
}

func TestARoleIsNotReplacedToChangeItsPath(t *testing.T) {
	_, h := setUp(t)
	h.Apply(resources(role))
	_, err := cloud.NewPlan(t.Context(), h.Clients, cluster, resources(role, func(r *contents.Resources) { r.Roles[0].Path = "/team/" }))
	expectError(t, err, "has the path /, and IAM cannot move it to /team/")
}

func TestAnEditedPackageIsRefused(t *testing.T) {
	for problem, edit := range map[string]option{
		"queue test-example-com-nth does not have one of our names": func(r *contents.Resources) { r.Queues[0].Name = cluster.KopsQueue() },
		"rule theirs does not have one of our names":                func(r *contents.Resources) { r.Rules[0].Name = "theirs" },
		"/audit does not have one of our names":                     func(r *contents.Resources) { r.Targets[0].ID = "audit" },
		"/theirs does not have one of our names":                    func(r *contents.Resources) { r.Policies[0].Name = "theirs" },
		"is not the ARN of a queue":                                 func(r *contents.Resources) { r.Targets[0].QueueARN = "queue" },
		"lacks the tag kops-karpenter/cluster":                      func(r *contents.Resources) { r.Roles[0].Tags = nil },
		"is for the role nodes.test.example.com":                    func(r *contents.Resources) { r.Policies[0].Role = cluster.NodeRole() },
		"has no list of statements":                                 func(r *contents.Resources) { r.Policies[0].Document = []byte("{}") },
		"is listed twice":                                           role,
	} {
		_, err := cloud.NewPlan(t.Context(), nil, cluster, resources(interruption, role, policies("i1=a"), edit))
		expectError(t, err, problem)
	}
}
