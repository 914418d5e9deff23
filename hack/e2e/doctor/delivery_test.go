//go:build e2e

package doctor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor"
)

func deliveryFaults(c *clinic) {
	c.fault("a hand edit blocks the patcher", func(c *clinic) {
		c.kubectl("patch", "nodepool", "workers", "--type=merge", "-p", `{"spec":{"limits":{"cpu":"7"}}}`)
		if result := c.CronJob(names.Namespace, names.Patcher).Run(); result.ExitCode == 0 {
			c.t.Fatalf("the patcher took a field from another manager:\n%s", result)
		}
		const conflict = `spec.limits.cpu is "7", set by the manager kubectl-patch, and our patch says "100"`
		f := c.expect("patch-conflict workers").Findings[0]
		if result := c.CLI("update").MustRun(); !strings.Contains(f.Evidence[0], conflict) || !strings.Contains(result.Stderr, conflict) {
			c.t.Errorf("doctor and update should both say %q:\n%s", conflict, result)
		}
		c.follow(f)
		c.runPatcher()
		c.expect()
	})
	c.fault("the patcher fails", func(c *clinic) {
		c.recordFailedRun()
		c.expect("patcher-failing " + names.Patcher)
	})
	c.fault("an object is deleted", func(c *clinic) {
		c.kubectl("-n", names.Namespace, "delete", "rolebinding", names.Patcher)
		c.follow(c.expect("object-differs " + names.Patcher).Findings[0])
		c.ApplyBootstrap()
	})
	for kind, code := range map[string]string{"ec2nodeclass": "class-not-ready", "nodepool": "pool-not-ready"} {
		c.fault(code, func(c *clinic) {
			set := func(conditions string) {
				c.kubectl("patch", kind, "workers", "--subresource=status", "--type=merge", "-p", `{"status":{"conditions":`+conditions+`}}`)
			}
			before := c.kubectl("get", kind, "workers", "-o", "jsonpath={.status.conditions}")
			c.t.Cleanup(func() { set(before) })
			const condition = `{"type":%q,"status":"False","reason":"Broken","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}`
			set(fmt.Sprintf("["+condition+","+condition+"]", "Ready", "ValidationSucceeded"))
			c.expect(code + " workers")
		})
	}
	c.fault("left behind", func(c *clinic) {
		c.kubectl("-n", names.Namespace, "create", "configmap", "old")
		c.kubectl("-n", names.Namespace, "label", "configmap", "old", names.ManagedByLabel+"="+names.Manager)
		c.follow(c.expect("left-behind old").Findings[0])

		role, name := c.cluster.KopsRole(), names.InlinePolicyPrefix+"old"
		c.must(c.aws.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: &role, PolicyName: &name,
			PolicyDocument: new(policy(`{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}`))}))
		c.expect("left-behind " + role + "/" + name)
		c.CLI("update", "--yes").MustRun()
		c.expect()
	})
}

// recordFailedRun does the work of the CronJob and Job controllers.
func (c *clinic) recordFailedRun() {
	c.kubectl("-n", names.Namespace, "create", "job", "run", "--from=cronjob/"+names.Patcher)
	c.t.Cleanup(func() { c.kubectl("-n", names.Namespace, "delete", "job", "run") })
	jobs, now := c.Kube.BatchV1().Jobs(names.Namespace), metav1.Now()
	job := value(jobs.Get(ctx, "run", metav1.GetOptions{}))
	job.Status.StartTime = &now
	for _, kind := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: "True", Reason: "BackoffLimitExceeded", Message: "Job has reached the specified backoff limit", LastTransitionTime: now,
		})
	}
	c.must(jobs.UpdateStatus(ctx, job, metav1.UpdateOptions{}))
}

// expectUnchecked wants no finding, a gap with some words, and a check that ran all the same.
func (c *clinic) expectUnchecked(report *doctor.Report, words, stillRuns string) {
	c.t.Helper()
	if len(report.Findings) > 0 || !slices.ContainsFunc(report.NotChecked, func(gap doctor.Unchecked) bool { return strings.Contains(gap.Reason, words) }) ||
		!slices.ContainsFunc(report.Checks, func(r doctor.Result) bool { return r.Name == stillRuns && r.Status == doctor.OK }) {
		c.t.Errorf("want no finding, a gap with %q, and the check %s passed:\n%s", words, stillRuns, textOf(report))
	}
	c.t.Log(textOf(report))
}

func sourceFaults(c *clinic) {
	serve := func(c *clinic, handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		c.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
		return server.URL
	}
	c.fault("a renamed context", func(c *clinic) {
		c.Env["KUBECONFIG"] = c.WriteFile("renamed", c.kubectl("config", "view", "--raw"))
		c.kubectl("config", "rename-context", c.ClusterName, "other.example.com")
		c.expect()
		if result := c.CLI("doctor", "--name", "other.example.com").Run(); result.ExitCode != 1 || !strings.Contains(result.Stderr, "leads to "+c.ClusterName) {
			c.t.Errorf("the context's name was believed:\n%s", result)
		}
	})
	c.fault("SQS denies", func(c *clinic) {
		c.Env["AWS_ENDPOINT_URL_SQS"] = serve(c, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amzn-Errortype", "AccessDenied")
			http.Error(w, "{}", http.StatusForbidden)
		})
		c.expectUnchecked(c.examine(), "sqs:GetQueueUrl", "claims")
	})
	c.fault("AWS and the state store are silent", func(c *clinic) {
		done := c.t.Context().Done()
		silent := serve(c, func(http.ResponseWriter, *http.Request) { <-done })
		c.Env["AWS_ENDPOINT_URL"], c.Env["S3_ENDPOINT"] = silent, silent
		start := time.Now()
		c.expectUnchecked(c.examine("--timeout=10s"), "state store: cannot read "+c.ConfigBase()+"/config: no answer within 10s", "nodes")
		c.t.Logf("it took %s", time.Since(start))
	})
	c.fault("the documented rights", func(c *clinic) {
		c.kubectl("create", "serviceaccount", "doctor")
		c.Apply(documentedRole(c))
		c.kubectl("create", "clusterrolebinding", "doctor", "--clusterrole=kops-karpenter-doctor", "--serviceaccount=default:doctor")
		admin := c.With(c.t)
		c.Env["KUBECONFIG"] = c.KubeconfigFor("default", "doctor")
		c.expect()

		admin.Apply(strings.Replace(documentedRole(c), "nodeclaims, ", "", 1))
		c.expectUnchecked(c.examine(), `cannot list resource "nodeclaims"`, "rules")
	})
}

func documentedRole(c *clinic) string {
	manual := string(value(os.ReadFile("../../../docs/doctor.md")))
	_, rest, _ := strings.Cut(manual, "```yaml\n")
	role, _, found := strings.Cut(rest, "```")
	if !found {
		c.t.Fatal("docs/doctor.md has no ClusterRole")
	}
	return role
}
