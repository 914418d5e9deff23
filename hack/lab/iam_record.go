package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

// Policies are policy documents by name.
type Policies map[string]json.RawMessage

// A Recorder stands between a program and moto, and notes the checks that IAM would make of each call.
// It lets every call through. Lab.Judge says afterwards which would have been denied.
type Recorder struct {
	// Endpoint is what the program takes as AWS_ENDPOINT_URL.
	Endpoint string

	lab      *Lab
	policies func(context.Context) (Policies, error)

	mu     sync.Mutex
	checks []Check
	faults []error
}

// RecordCalls starts a recorder for a caller who has the given policies.
func (l *Lab) RecordCalls(policies Policies) *Recorder {
	return l.startRecorder(func(context.Context) (Policies, error) { return policies, nil })
}

// StartRecordedKarpenter is StartKarpenter behind a recorder. Each call is paired with the policies
// that the Deployment's role has at that moment.
func (l *Lab) StartRecordedKarpenter() *Recorder {
	l.t.Helper()
	deployment, err := l.kube().AppsV1().Deployments(names.Namespace).Get(context.Background(), names.Controller, metav1.GetOptions{})
	l.check(err)
	role := names.Cluster(l.ClusterName).ControlPlaneRole() // unless the pod names its own
	for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
		if variable.Name == "AWS_ROLE_ARN" {
			role = path.Base(variable.Value)
		}
	}
	r := l.startRecorder(func(ctx context.Context) (Policies, error) { return l.policiesOf(ctx, role) })
	view := l.With(l.t)
	// An isolated Karpenter would leave out its calls for prices, and some of those to IAM.
	view.Env["AWS_ENDPOINT_URL"], view.Env["ISOLATED_VPC"] = r.Endpoint, "false"
	view.StartKarpenter()
	return r
}

func (l *Lab) startRecorder(policies func(context.Context) (Policies, error)) *Recorder {
	l.t.Helper()
	moto, err := url.Parse(*l.aws().BaseEndpoint)
	l.check(err)
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(request *httputil.ProxyRequest) { request.SetURL(moto) },
		Transport:    direct.Transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	r := &Recorder{lab: l, policies: policies}
	r.Endpoint = l.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if c := r.record(request); c.service == "pricing" {
			// moto has no such service, and Karpenter falls back on the prices that it was built with.
			http.Error(w, `{"__type": "NotFoundException"}`, http.StatusBadRequest)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	return r
}

// Checks returns the checks so far.
func (r *Recorder) Checks() []Check {
	r.lab.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lab.check(errors.Join(r.faults...))
	return slices.Clone(r.checks)
}

// ChecksOf returns the checks of the calls that a function makes as the recorder's caller. None of them reaches moto.
func (r *Recorder) ChecksOf(calls func(aws.Config)) []Check {
	r.lab.t.Helper()
	trial := &Recorder{lab: r.lab, policies: r.policies}
	config := r.lab.aws()
	config.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	config.HTTPClient = withheld{trial}
	calls(config)
	return trial.Checks()
}

type withheld struct{ *Recorder }

func (w withheld) Do(request *http.Request) (*http.Response, error) {
	w.record(request)
	return nil, errors.New("the lab records this call, and does not make it")
}

// record looks the call's resources up before it is passed on, as IAM does.
func (r *Recorder) record(request *http.Request) *call {
	// The lookups outlive a caller who hangs up, or stopping a program would count as a fault.
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	c, err := readCall(request)
	var checks []Check
	if err == nil {
		checks, err = c.checks(ctx, r.lab.AWS)
	}
	var policies Policies
	if err == nil {
		policies, err = r.policies(ctx)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.faults = append(r.faults, fmt.Errorf("recording %s: %w", c.action(), err))
	}
	for _, check := range checks {
		check.Policies = policies
		r.checks = append(r.checks, check)
	}
	return c
}

// A call is one request to AWS. The parameters of a JSON request are its top-level strings.
type call struct {
	service, region, operation string
	parameters                 url.Values
}

func (c *call) action() string { return c.service + ":" + c.operation }

var signatureScope = regexp.MustCompile(`/\d{8}/([^/]+)/([^/]+)/aws4_request`)

func readCall(request *http.Request) (*call, error) {
	c := &call{parameters: url.Values{}}
	scope := signatureScope.FindStringSubmatch(request.Header.Get("Authorization"))
	if scope == nil {
		return c, errors.New("the request is not signed")
	}
	c.region, c.service = scope[1], scope[2]
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return c, err
	}
	request.Body = io.NopCloser(bytes.NewReader(body))

	target := request.Header.Get("X-Amz-Target")
	if target == "" {
		c.parameters, err = url.ParseQuery(string(body))
		c.operation = c.parameters.Get("Action")
		return c, err
	}
	c.operation = target[strings.LastIndex(target, ".")+1:]
	var fields map[string]any
	err = json.Unmarshal(body, &fields)
	for name, value := range fields {
		if text, ok := value.(string); ok {
			c.parameters.Set(name, text)
		}
	}
	return c, err
}

// policiesOf returns a role's inline and managed policies. A role or policy that has just been deleted grants nothing.
func (l *Lab) policiesOf(ctx context.Context, role string) (Policies, error) {
	api, policies := iam.NewFromConfig(l.AWS), Policies{}
	add := func(name string, escaped *string) error {
		document, err := url.PathUnescape(*escaped)
		policies[name] = []byte(document)
		return err
	}
	inline, err := api.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: &role})
	if err != nil {
		return policies, unlessMissing(err)
	}
	for _, name := range inline.PolicyNames {
		policy, err := api.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &role, PolicyName: &name})
		if err == nil {
			err = add(name, policy.PolicyDocument)
		}
		if unlessMissing(err) != nil {
			return nil, err
		}
	}
	attached, err := api.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: &role})
	if err != nil {
		return policies, unlessMissing(err)
	}
	for _, policy := range attached.AttachedPolicies {
		versions, err := api.ListPolicyVersions(ctx, &iam.ListPolicyVersionsInput{PolicyArn: policy.PolicyArn})
		var version *iam.GetPolicyVersionOutput
		if err == nil {
			i := slices.IndexFunc(versions.Versions, func(v iamtypes.PolicyVersion) bool { return v.IsDefaultVersion })
			version, err = api.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: policy.PolicyArn, VersionId: versions.Versions[i].VersionId})
		}
		if err == nil {
			err = add(*policy.PolicyName, version.PolicyVersion.Document)
		}
		if unlessMissing(err) != nil {
			return nil, err
		}
	}
	return policies, nil
}
