// Package cloudtest has an in-process AWS account, and checks of internal/sys/cloud that run against it or an emulator.
package cloudtest

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// Place is where the account is. moto uses the same values.
var Place = names.Account{ID: "123456789012", Region: "us-east-1"}

// An Account stands in for SQS, EventBridge, IAM, STS and a little of EC2. It enforces the quotas and ordering rules
// that moto does not, and returns one item on each page. Its clock moves only when a client sleeps.
type Account struct {
	// AttachmentQuota is the number of managed policies that a role may have.
	AttachmentQuota int
	// TrustQuota is the number of characters that a trust policy may have.
	TrustQuota int
	// Lag is how long a new role, policy or rule stays unknown to the writes that refer to it.
	Lag time.Duration
	// Now is the time that clients have slept.
	Now time.Duration
	// Instances, and the tags of each launch template, are what EC2 has.
	Instances       []Instance
	LaunchTemplates []map[string]string
	// Missing has the IDs, names and tag values by which EC2 finds no image, subnet or security group. It finds one by any other.
	Missing []string
	// GroupVersions has the version of its launch template that each autoscaling group names.
	GroupVersions map[string]string

	mu            sync.Mutex
	queues        map[string]*queue
	deletedQueues map[string]time.Duration
	rules         map[string]*rule
	roles         map[string]*role
	policies      map[string]*policy // by ARN
}

// NewAccount returns an empty account.
func NewAccount() *Account {
	return &Account{
		AttachmentQuota: 10,
		TrustQuota:      2048,
		queues:          map[string]*queue{},
		deletedQueues:   map[string]time.Duration{},
		rules:           map[string]*rule{},
		roles:           map[string]*role{},
		policies:        map[string]*policy{},
	}
}

// Config makes SDK clients call the account, and never the network.
func (a *Account) Config() aws.Config {
	serve := middleware.InitializeMiddlewareFunc("Account",
		func(ctx context.Context, in middleware.InitializeInput, _ middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, err := a.serve(middleware.GetOperationName(ctx), in.Parameters)
			return middleware.InitializeOutput{Result: out}, middleware.Metadata{}, err
		})
	return aws.Config{Region: Place.Region, APIOptions: []func(*middleware.Stack) error{
		func(stack *middleware.Stack) error { return stack.Initialize.Add(serve, middleware.After) },
	}}
}

// Clients returns clients of the account that sleep on its clock.
func (a *Account) Clients() *cloud.Clients {
	c := cloud.FromConfig(a.Config())
	c.Sleep = func(_ context.Context, d time.Duration) error {
		a.Now += d
		return nil
	}
	return c
}

// api has a method for each operation, with the SDK's input and output types.
type api struct{ *Account }

// A refusal is how an operation gives up: serve turns it into the API's error.
type refusal struct{ error }

func refuseIf(condition bool, code string) {
	if condition {
		panic(refusal{Error(code, "refused by the test account")})
	}
}

// Error is an error as AWS returns it.
func Error(code, message string) error {
	return &smithy.GenericAPIError{Code: code, Message: message}
}

func (a *Account) serve(operation string, in any) (out any, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	method := reflect.ValueOf(api{a}).MethodByName(operation)
	if !method.IsValid() {
		return nil, fmt.Errorf("the test account has no operation %s", operation)
	}
	defer func() {
		r := recover()
		if refused, ok := r.(refusal); ok {
			err = refused.error
		} else if r != nil {
			panic(r)
		}
	}()
	return method.Call([]reflect.Value{reflect.ValueOf(in)})[0].Interface(), nil
}

func (api) GetCallerIdentity(*sts.GetCallerIdentityInput) *sts.GetCallerIdentityOutput {
	return &sts.GetCallerIdentityOutput{Account: aws.String(Place.ID)}
}

func lookup[T any](items map[string]*T, key *string, code string) *T {
	refuseIf(items[*key] == nil, code)
	return items[*key]
}

func keys[T any](items map[string]T) []string { return slices.Sorted(maps.Keys(items)) }

func page[T any](items []T, token *string) (one []T, next *string) {
	i, _ := strconv.Atoi(aws.ToString(token))
	if i >= len(items) {
		return nil, nil
	}
	if i+1 < len(items) {
		next = aws.String(strconv.Itoa(i + 1))
	}
	return items[i : i+1], next
}

func deleteKeys[T any](items map[string]T, keys []string) {
	for _, key := range keys {
		delete(items, key)
	}
}
