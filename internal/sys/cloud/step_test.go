package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// answering returns clients that get a fixed answer to one operation, and the number of times that it was called.
func answering(c *cloud.Clients, operation string, out any, err error) (*cloud.Clients, *int) {
	calls := new(int)
	return cloudtest.Intercept(c, func(called string, send func() (any, error)) (any, error) {
		if called != operation {
			return send()
		}
		*calls++
		return out, err
	}), calls
}

func TestWritesWaitForAWSToCatchUp(t *testing.T) {
	account, h := setUp(t)
	account.Lag = 9 * time.Second
	want := resources(interruption, role, policies("m1=a i1=b"))
	h.Apply(want)
	h.Apply(nil)
	deleted := account.Now
	h.Apply(want)
	h.Expect(want)
	if waited := account.Now - deleted; waited < time.Minute {
		t.Errorf("the queue's name was free after %v", waited)
	}
}

func TestWaitingEnds(t *testing.T) {
	account, h := setUp(t)
	account.Lag = time.Hour
	expectError(t, h.Run(h.Clients, resources(role, policies("i1=a")), nil), "writing inline policy", "NoSuchEntity")
	if account.Now != 30*time.Second {
		t.Errorf("gave up after %v", account.Now)
	}
}

func TestACancelledRunWritesNoMore(t *testing.T) {
	_, h := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	plan := cloudtest.Must(cloud.NewPlan(ctx, h.Clients, cluster, resources(interruption)))
	cancel()
	if err := plan.Grant(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	h.Expect(nothing)
}

func TestAFailedEntryIsAnError(t *testing.T) {
	_, h := setUp(t)
	code, message := aws.String("InternalException"), aws.String("try later")
	c, _ := answering(h.Clients, "PutTargets", &eventbridge.PutTargetsOutput{
		FailedEntryCount: 1, FailedEntries: []types.PutTargetsResultEntry{{ErrorCode: code, ErrorMessage: message}},
	}, nil)
	expectError(t, h.Run(c, resources(interruption), nil), "pointing rule", "try later")

	h.Apply(resources(interruption))
	c, _ = answering(h.Clients, "RemoveTargets", &eventbridge.RemoveTargetsOutput{FailedEntryCount: 1}, nil)
	expectError(t, h.Run(c, nil, nil), "removing target", "refused the target")
}

func TestADeniedWriteFailsAtOnce(t *testing.T) {
	account, h := setUp(t)
	c, calls := answering(h.Clients, "CreateRole", nil, cloudtest.Error("AccessDenied", "User: ci is not authorized to perform: iam:TagRole on resource: x"))
	err := h.Run(c, resources(interruption, role), nil)
	if denied, ok := errors.AsType[*cloud.DeniedError](err); !ok || denied.Permission != "iam:TagRole" {
		t.Errorf("got %v", err)
	}
	if *calls != 1 || account.Now > 0 {
		t.Errorf("called %d times in %v", *calls, account.Now)
	}
	h.Expect(nothing)
}

func TestEachProtocolsDenialNamesThePermission(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body := "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
		if r.Header.Get("X-Amz-Target") != "" {
			body = `{"__type": "AccessDeniedException"}`
		} else if strings.Contains(r.Header.Get("Authorization"), "/ec2/") {
			body = "<Response><Errors><Error><Code>UnauthorizedOperation</Code></Error></Errors></Response>"
		}
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprint(w, body)
	}))
	defer server.Close()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	ctx := t.Context()
	c := cloudtest.Must(cloud.New(ctx, "us-east-1"))
	errorOf := func(_ any, err error) error { return err }
	denials := map[string]error{
		"sqs:ListQueues":     errorOf(c.SQS.ListQueues(ctx, &sqs.ListQueuesInput{})),
		"events:ListRules":   errorOf(c.EventBridge.ListRules(ctx, &eventbridge.ListRulesInput{})),
		"iam:ListPolicies":   errorOf(c.IAM.ListPolicies(ctx, &iam.ListPoliciesInput{})),
		"ec2:DescribeImages": errorOf(c.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{})),
	}
	for permission, err := range denials {
		expectError(t, err, "need the permission "+permission+" ")
	}
	if int(requests.Load()) != len(denials) {
		t.Errorf("%d calls made %d requests", len(denials), requests.Load())
	}
}
