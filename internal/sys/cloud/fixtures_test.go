package cloud_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"k8s.io/klog/v2"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const cluster = names.Cluster("test.example.com")

var (
	nothing = &contents.Resources{}
	key     = cloudtest.Place.ARN("kms", "key/1")
)

func TestMain(m *testing.M) {
	klog.SetLogger(klog.Logger{})
	m.Run()
}

// setUp returns an account in which kops's role has about 4,000 characters of inline policy.
func setUp(t *testing.T) (*cloudtest.Account, *cloudtest.Harness) {
	account := cloudtest.NewAccount()
	c := account.Clients()
	cloudtest.AddKopsRole(t.Context(), c, cluster, cloudtest.Document("WXYZ"))
	return account, cloudtest.NewHarness(t, c, cluster)
}

// attachOthers gives kops's role managed policies that are not ours.
func attachOthers(h *cloudtest.Harness, n int) *cloudtest.Harness {
	ctx, api := h.T.Context(), h.Clients.IAM
	for i := range n {
		in := &iam.CreatePolicyInput{PolicyName: aws.String(fmt.Sprint("other-", i)), PolicyDocument: aws.String(cloudtest.OpenPolicy)}
		arn := cloudtest.Must(api.CreatePolicy(ctx, in)).Policy.Arn
		cloudtest.Must(api.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: aws.String(cluster.KopsRole()), PolicyArn: arn}))
	}
	return cloudtest.NewHarness(h.T, h.Clients, cluster)
}

type option func(*contents.Resources)

func resources(options ...option) *contents.Resources {
	r := &contents.Resources{}
	for _, apply := range options {
		apply(r)
	}
	return r
}

func ourTags() map[string]string {
	return map[string]string{names.OwnerTag: string(cluster), "KubernetesCluster": string(cluster)}
}

func queue(name, key string) option {
	return func(r *contents.Resources) {
		policy := `{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Principal": "*", "Action": ["sqs:SendMessage"],
			"Condition": {"Bool": {"aws:SecureTransport": false}}}]}`
		r.Queues = append(r.Queues, contents.Queue{Name: name, RetentionSeconds: 300, KMSKeyARN: key, Policy: []byte(policy), Tags: ourTags()})
	}
}

func rules(queue, deadLetterQueue string, suffixes ...string) option {
	return func(r *contents.Resources) {
		for _, suffix := range suffixes {
			name := cluster.RulePrefix() + suffix
			target := contents.Target{Rule: name, ID: names.Manager, QueueARN: cloudtest.Place.ARN("sqs", queue)}
			if deadLetterQueue != "" {
				target.DeadLetterARN = cloudtest.Place.ARN("sqs", deadLetterQueue)
			}
			r.Rules = append(r.Rules, contents.Rule{Name: name, Description: suffix, Pattern: []byte(`{"source": ["aws.ec2"]}`), Tags: ourTags()})
			r.Targets = append(r.Targets, target)
		}
	}
}

func interruption(r *contents.Resources) {
	queue(cluster.Queue(), "")(r)
	rules(cluster.Queue(), "", "Spot", "Health")(r)
}

func role(r *contents.Resources) {
	trust := strings.Replace(cloudtest.OpenTrust, `"Service":"ec2.amazonaws.com"`, `"Federated":"issuer"`, 1)
	r.Roles = append(r.Roles, contents.Role{Name: cluster.Role(), Path: "/", Trust: []byte(trust), Tags: ourTags()})
}

// policies reads a layout such as "i1=ab m1=cd": inline policy 1 has the statements a and b, and managed policy 1 has c and d.
// They go to our role if the resources have one, and otherwise to kops's.
func policies(layout string) option {
	return func(r *contents.Resources) {
		for entry := range strings.FieldsSeq(layout) {
			slot, letters, _ := strings.Cut(entry, "=")
			p := contents.Policy{Type: contents.Inline, Name: names.InlinePolicyPrefix + slot[1:], Role: cluster.KopsRole(), Document: cloudtest.Document(letters)}
			if slot[0] == 'm' {
				p.Type, p.Name, p.Path, p.Tags = contents.Managed, cluster.ManagedPolicyPrefix()+slot[1:], "/", ourTags()
			}
			if len(r.Roles) > 0 {
				p.Role = cluster.Role()
			}
			r.Policies = append(r.Policies, p)
		}
	}
}

func policyPath(path string) option {
	return func(r *contents.Resources) {
		for i := range r.Policies {
			r.Policies[i].Path = path
		}
	}
}

func tag(key, value string) option {
	return func(r *contents.Resources) {
		for _, tags := range []map[string]string{r.Queues[0].Tags, r.Rules[0].Tags, r.Roles[0].Tags, r.Policies[0].Tags} {
			tags[key] = value
		}
	}
}

// counting returns clients that record their writes.
func counting(c *cloud.Clients, writes *[]string) *cloud.Clients {
	return cloudtest.Intercept(c, func(operation string, send func() (any, error)) (any, error) {
		if cloudtest.IsWrite(operation) {
			*writes = append(*writes, operation)
		}
		return send()
	})
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got: %v", part, err)
		}
	}
}
