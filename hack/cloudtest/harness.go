package cloudtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/smithy-go/middleware"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// A Harness applies resources to an account, and checks what the account then holds.
type Harness struct {
	T       *testing.T
	Clients *cloud.Clients
	Cluster names.Cluster

	others facts
}

// NewHarness takes all that the account holds now to be other people's, which must never change.
func NewHarness(t *testing.T, c *cloud.Clients, cluster names.Cluster) *Harness {
	h := &Harness{T: t, Clients: c, Cluster: cluster}
	h.others = h.liveFacts()
	return h
}

// Intercept returns clients that pass each call through a function. That calls send to let it reach AWS,
// and returns the output.
func Intercept(c *cloud.Clients, around func(operation string, send func() (any, error)) (any, error)) *cloud.Clients {
	intercept := middleware.InitializeMiddlewareFunc("Intercept",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
			out.Result, err = around(middleware.GetOperationName(ctx), func() (any, error) {
				sent, _, err := next.HandleInitialize(ctx, in)
				return sent.Result, err
			})
			return out, metadata, err
		})
	cfg := c.Config.Copy()
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(intercept, middleware.Before)
	})
	intercepted := cloud.FromConfig(cfg)
	intercepted.Timeout, intercepted.Sleep = c.Timeout, c.Sleep
	return intercepted
}

// IsWrite reports whether an operation can change anything.
func IsWrite(operation string) bool {
	return !strings.HasPrefix(operation, "Get") && !strings.HasPrefix(operation, "List") && !strings.HasPrefix(operation, "Describe")
}

// Plan returns a plan that must not be refused, and must be made without a write.
func (h *Harness) Plan(want *contents.Resources) *cloud.Plan {
	h.T.Helper()
	readOnly := Intercept(h.Clients, func(operation string, send func() (any, error)) (any, error) {
		if IsWrite(operation) {
			return nil, fmt.Errorf("planning called %s", operation)
		}
		return send()
	})
	plan, err := cloud.NewPlan(h.T.Context(), readOnly, h.Cluster, want)
	if err != nil {
		h.T.Fatal(err)
	}
	return plan
}

// Run plans, grants and revokes through the given clients. After the grants it calls granted, if that is set.
func (h *Harness) Run(c *cloud.Clients, want *contents.Resources, granted func()) error {
	plan, err := cloud.NewPlan(h.T.Context(), c, h.Cluster, want)
	if err != nil {
		return err
	}
	if early := slices.ContainsFunc(plan.Changes, func(c cloud.Change) bool { return !c.Deferred }); early != plan.Grants() {
		return fmt.Errorf("the plan's grants and its changes disagree: %v", plan.Changes)
	}
	if err := plan.Grant(h.T.Context(), nil); err != nil {
		return err
	}
	if granted != nil {
		granted()
	}
	return plan.Revoke(h.T.Context(), nil)
}

// Apply brings the account to want.
func (h *Harness) Apply(want *contents.Resources) {
	h.T.Helper()
	if err := h.Run(h.Clients, want, nil); err != nil {
		h.T.Fatal(err)
	}
}

// Expect checks that the account holds other people's things, the wanted ones and no more, and that a plan agrees.
func (h *Harness) Expect(want *contents.Resources) {
	h.T.Helper()
	live, wanted := h.liveFacts(), wantedFacts(want).Union(h.others)
	h.expectAll("the account lacks", wanted, live)
	h.expectAll("the account should not have", live, wanted)
	if plan := h.Plan(want); len(plan.Changes) > 0 || plan.Grants() || plan.Revokes() {
		h.T.Fatalf("another run is not idle: %v", plan.Changes)
	}
}

func (h *Harness) expectAll(problem string, needed, found facts) {
	h.T.Helper()
	if missing := needed.Difference(found); len(missing) > 0 {
		h.T.Fatalf("%s:\n%s", problem, strings.Join(sets.List(missing), "\n"))
	}
}

// Shared returns a check that the roles hold every permission that both sets of resources give.
func (h *Harness) Shared(from, to *contents.Resources) func() error {
	shared := wantedPermissions(from).Intersection(wantedPermissions(to))
	return func() error { return h.holds(shared) }
}

func (h *Harness) holds(permissions facts) error {
	if len(permissions) == 0 {
		return nil
	}
	if missing := permissions.Difference(h.livePermissions()); len(missing) > 0 {
		return fmt.Errorf("%d permissions are missing, such as %s", len(missing), sets.List(missing)[0])
	}
	return nil
}

var errFault = errors.New("the connection broke")

// Move goes from one set of resources to another with a fault at the given write, which counts from 1.
// If lostReply is set, the write takes effect before it fails. A second run then has to finish the job.
// Move reports whether there were enough writes for the fault to happen.
func (h *Harness) Move(from, to *contents.Resources, faultAt int, lostReply bool) bool {
	h.T.Helper()
	writes, shared := 0, h.Shared(from, to)
	c := Intercept(h.Clients, func(operation string, send func() (any, error)) (any, error) {
		if !IsWrite(operation) {
			return send()
		}
		if writes++; writes == faultAt && !lostReply {
			return nil, errFault
		}
		out, err := send()
		if err := shared(); err != nil {
			h.T.Errorf("after write %d, %s, with a fault at %d: %v", writes, operation, faultAt, err)
		}
		if writes == faultAt {
			return nil, errFault
		}
		return out, err
	})
	err := h.Run(c, to, func() {
		// The old controller runs until the package is published, and the new one from then on.
		if err := h.holds(wantedPermissions(from).Union(wantedPermissions(to))); err != nil {
			h.T.Errorf("between Grant and Revoke: %v", err)
		}
	})
	faulted := faultAt > 0 && writes >= faultAt
	if faulted {
		if !errors.Is(err, errFault) || writes != faultAt {
			h.T.Fatalf("a fault at write %d ended the run after write %d with: %v", faultAt, writes, err)
		}
		err = h.Run(c, to, nil)
	}
	if err != nil {
		h.T.Fatalf("with a fault at write %d: %v", faultAt, err)
	}
	h.Expect(to)
	return faulted
}

// MoveWithEachFault calls Move for each write in turn, and returns the number of writes.
func (h *Harness) MoveWithEachFault(from, to *contents.Resources, lostReply bool) int {
	h.T.Helper()
	for faultAt := 1; ; faultAt++ {
		h.Apply(from)
		if !h.Move(from, to, faultAt, lostReply) {
			if faultAt == 1 {
				h.T.Fatal("the move wrote nothing")
			}
			return faultAt - 1
		}
	}
}

// Document returns a policy with one statement for each letter. Each is close to 1,000 characters long,
// so that six fill a managed policy and ten the inline ones.
func Document(letters string) json.RawMessage {
	var statements []string
	for i, letter := range letters {
		statements = append(statements, fmt.Sprintf(`{"Sid": "S%d", "Effect": "Allow", "Action": ["s3:GetObject"], "Resource": "arn:aws:s3:::%s/a+b%%20${aws:userid}"}`,
			i, strings.Repeat(string(letter), 890)))
	}
	return []byte(`{"Version": "2012-10-17", "Statement": [` + strings.Join(statements, ", ") + `]}`)
}

// AddKopsRole makes the role as kops does, with an inline policy of its own.
func AddKopsRole(ctx context.Context, c *cloud.Clients, cluster names.Cluster, policy []byte) {
	name := aws.String(cluster.KopsRole())
	tags := []types.Tag{{Key: aws.String(cluster.OwnershipTag()), Value: aws.String("owned")}}
	Must(c.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: aws.String(OpenTrust), Tags: tags}))
	Must(c.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: aws.String(string(policy))}))
}
