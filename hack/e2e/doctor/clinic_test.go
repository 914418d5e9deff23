//go:build e2e

// Package doctor makes each fault on purpose in the lab, and expects the program to report that fault and no other.
package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor"
	"github.com/kops-karpenter/kops-karpenter/internal/judge/doctor/check"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// ctx outlives a test, whose own context ends before its clean-up runs.
var ctx = context.Background()

// A clinic is the lab, seen from one test.
type clinic struct {
	*lab.Lab
	t       *testing.T
	aws     *cloud.Clients
	cluster names.Cluster
}

func newClinic(t *testing.T, version lab.KopsVersion, spec func(*lab.Lab) string) *clinic {
	l := lab.New(t)
	l.StartAWS()
	l.CreateCluster(version, spec(l))
	l.StartKubernetes()
	l.Env["KOPS_CLUSTER_NAME"] = l.ClusterName
	return &clinic{l, t, cloud.FromConfig(l.AWS), names.Cluster(l.ClusterName)}
}

// must ends the test if a call fails.
func (c *clinic) must(_ any, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func value[T any](result T, err error) T { return cloudtest.Must(result, err) }

// examine runs doctor with no age, since an object cannot be made old. The time-out allows for a busy machine.
func (c *clinic) examine(args ...string) *doctor.Report {
	c.t.Helper()
	result := c.CLI(append([]string{"doctor", "-o", "json", "--min-age=0", "--idle-age=0", "--timeout=2m"}, args...)...).Run()
	var report doctor.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		c.t.Fatalf("%v\n%s", err, result)
	}
	want := 0
	if len(report.Findings) > 0 {
		want = 2
	} else if len(report.NotChecked) > 0 {
		want = 1
	}
	if result.ExitCode != want {
		c.t.Errorf("the exit status should be %d:\n%s", want, result)
	}
	return &report
}

// expect wants everything checked, and exactly these findings, each as its code and the name of its object.
func (c *clinic) expect(want ...string) *doctor.Report {
	c.t.Helper()
	report := c.examine()
	var got []string
	for _, f := range report.Findings {
		got = append(got, string(f.Code)+" "+f.Object.Name)
	}
	if !slices.Equal(got, want) || len(report.NotChecked) > 0 {
		c.t.Fatalf("got %q, want %q:\n%s", got, want, textOf(report))
	}
	if len(want) > 0 {
		c.t.Log(textOf(report))
	}
	return report
}

func textOf(report *doctor.Report) string {
	var text strings.Builder
	_ = report.WriteText(&text) // a Builder does not fail
	return text.String()
}

// fault runs a subtest, whose clean-up undoes what it broke. The next one's exact findings show that it did.
func (c *clinic) fault(name string, test func(*clinic)) {
	passed := c.t.Run(name, func(t *testing.T) {
		sub := &clinic{c.With(t), t, c.aws, c.cluster}
		sub.patcherSucceeded()
		test(sub)
	})
	if !passed {
		c.t.FailNow() // the rest would inherit its damage
	}
}

// follow runs a finding's first kubectl command, in a shell as a user would.
func (c *clinic) follow(f check.Finding) {
	c.t.Helper()
	i := slices.IndexFunc(f.Fixes, func(fix check.Fix) bool { return strings.Contains(fix.Command, "kubectl ") })
	if i < 0 {
		c.t.Fatalf("%s suggests no kubectl command", f.Code)
	}
	c.Command("/bin/sh", "-c", `kubectl() { "$0" "$@"; }; `+f.Fixes[i].Command, c.Kubectl().Path).MustRun()
}

func (c *clinic) kubectl(args ...string) string {
	c.t.Helper()
	return c.Kubectl(args...).MustRun().Stdout
}

// setAvailable does the work of the Deployment controller and a kubelet.
func (c *clinic) setAvailable(replicas int) {
	c.t.Helper()
	status := fmt.Sprintf(`{"status":{"replicas":1,"readyReplicas":%[1]d,"availableReplicas":%[1]d}}`, replicas)
	c.must(c.Kube.AppsV1().Deployments(names.Namespace).Patch(ctx, names.Controller, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status"))
}

// patcherSucceeded does the work of the CronJob controller, if there is a patcher.
func (c *clinic) patcherSucceeded() {
	c.t.Helper()
	cronJobs := c.Kube.BatchV1().CronJobs(names.Namespace)
	for _, cronJob := range value(cronJobs.List(ctx, metav1.ListOptions{})).Items {
		cronJob.Status.LastSuccessfulTime = new(metav1.NewTime(time.Now()))
		c.must(cronJobs.UpdateStatus(ctx, &cronJob, metav1.UpdateOptions{}))
	}
}

func (c *clinic) runPatcher() {
	c.t.Helper()
	c.CronJob(names.Namespace, names.Patcher).MustRun()
	c.patcherSucceeded()
}

func (c *clinic) update(config string) {
	c.t.Helper()
	c.CLI("update", "--yes", "-f", c.WriteFile("config.yaml", "apiVersion: "+api.Version+"\nkind: KarpenterAddon\nspec:\n"+config)).MustRun()
}

// startKarpenter returns once the controller has found the pool Ready.
func (c *clinic) startKarpenter() *lab.Process {
	c.t.Helper()
	c.setAvailable(1)
	karpenter := c.StartKarpenter()
	c.kubectl("wait", "--for=condition=Ready", "--timeout=5m", "ec2nodeclass/workers", "nodepool/workers")
	return karpenter
}
