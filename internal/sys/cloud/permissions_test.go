package cloud_test

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/smithy-go/middleware"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// Operators copy the manual's two policies, so these must allow each call that plans make, and no other.
func TestTheManualsPoliciesAllowExactlyTheCallsThatWeMake(t *testing.T) {
	account, h := setUp(t)
	called := sets.New[string]()
	record := middleware.InitializeMiddlewareFunc("Record",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			service := strings.ToLower(strings.Replace(middleware.GetServiceID(ctx), "EventBridge", "events", 1))
			called.Insert(service + ":" + middleware.GetOperationName(ctx))
			return next.HandleInitialize(ctx, in)
		})
	cfg := account.Config()
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error { return stack.Initialize.Add(record, middleware.Before) })
	recording := cloud.FromConfig(cfg)
	recording.Sleep = h.Clients.Sleep

	account.TrustQuota = 4096
	edits := func(r *contents.Resources) {
		r.Queues[0].RetentionSeconds++
		r.Roles[0].PermissionsBoundary = cloudtest.Place.IAMARN("policy/limit")
		r.Roles[0].Trust = trusting(strings.Repeat("a", 700)).Roles[0].Trust
	}
	for _, want := range []*contents.Resources{
		resources(interruption, role, policies("m1=a i1=b"), tag("old", "1")),
		resources(interruption, role, policies("m1=c i1=b"), tag("new", "2"), edits),
		resources(role),
		nothing,
	} {
		if err := h.Run(recording, want, nil); err != nil {
			t.Fatal(err)
		}
	}

	allowed := sets.New[string]()
	manual := cloudtest.Must(os.ReadFile("../../../docs/permissions.md"))
	for _, block := range regexp.MustCompile("(?s)### (?:Read|Write) our resources.*?```json(.*?)```").FindAllSubmatch(manual, -1) {
		var policy struct{ Statement []struct{ Action []string } }
		if err := json.Unmarshal(block[1], &policy); err != nil {
			t.Fatal(err)
		}
		for _, statement := range policy.Statement {
			allowed.Insert(statement.Action...)
		}
	}
	if missing := called.Difference(allowed); len(missing) > 0 {
		t.Errorf("add to docs/permissions.md: %v", sets.List(missing))
	}
	if unused := allowed.Difference(called); len(unused) > 0 {
		t.Errorf("remove from docs/permissions.md, or make this test call: %v", sets.List(unused))
	}
}
