package cloudup_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"k8s.io/klog/v2"
	"k8s.io/kops/pkg/assets"
	"k8s.io/kops/upup/pkg/fi"
	"k8s.io/kops/upup/pkg/fi/cloudup/awsup"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/cloudup"
	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

const cluster = names.Cluster("test.example.com")

const tasks = `
apiVersion: kops-karpenter/v1alpha1
kind: Rule
name: test.example.com-KarpenterSpot
description: DESCRIPTION
pattern: {source: [aws.ec2]}
tags: {kops-karpenter/cluster: test.example.com}
---
apiVersion: kops-karpenter/v1alpha1
kind: Policy
name: kops-karpenter-interruption
type: inline
role: karpenter.kube-system.sa.test.example.com
documentFile: iam/inline.json
`

func TestMain(m *testing.M) {
	klog.SetLogger(klog.Logger{})
	m.Run()
}

func newPackage(description string) *addons.Package {
	return &addons.Package{
		Metadata: addons.Metadata{Cluster: string(cluster), AccountID: cloudtest.Place.ID, Region: cloudtest.Place.Region},
		Files: map[string][]byte{
			addons.TasksFile:  []byte(strings.Replace(tasks, "DESCRIPTION", description, 1)),
			"iam/inline.json": cloudtest.Document("a"),
		},
	}
}

func resourcesOf(p *addons.Package) *contents.Resources {
	return cloudtest.Must(contents.ParseResources(p.Files))
}

type awsCloud struct {
	awsup.AWSCloud
	config aws.Config
}

func (c awsCloud) Config() aws.Config { return c.config }

// IAMRole has the key of the task with which kops makes its role.
type IAMRole struct {
	fi.CloudupNotADependency
	create func()
}

func (*IAMRole) GetName() *string { return aws.String(cluster.KopsRole()) }

func (r *IAMRole) Run(*fi.CloudupContext) error {
	r.create()
	return nil
}

// An engine is one pass of kops's engine. Unless told otherwise it writes to AWS and does not prune.
type engine struct {
	clients   *cloud.Clients
	target    fi.CloudupTarget
	lifecycle fi.Lifecycle
	prune     bool
	revoke    bool
	others    []fi.CloudupTask
}

func (e engine) run(t *testing.T, p *addons.Package) error {
	model := &fi.CloudupModelBuilderContext{Tasks: map[string]fi.CloudupTask{}}
	for _, task := range e.others {
		model.AddTask(task)
	}
	if err := (&cloudup.ModelBuilder{Package: p, Lifecycle: e.lifecycle, Revoke: e.revoke}).Build(model); err != nil {
		return err
	}
	kopsCloud, deletions := awsCloud{config: e.clients.Config}, fi.DeletionProcessingModeDeleteIfNotDeferrred
	if e.target == nil {
		e.target = awsup.NewAWSAPITarget(kopsCloud)
	}
	if e.prune {
		deletions = fi.DeletionProcessingModeDeleteIncludingDeferred
	}
	c := cloudtest.Must(fi.NewCloudupContext(t.Context(), deletions, e.target, nil, kopsCloud, nil, nil, nil, model.Tasks))
	if err := c.RunTasks(fi.RunTasksOptions{MaxTaskDuration: 500 * time.Millisecond, WaitAfterAllTasksFailed: 10 * time.Millisecond}); err != nil {
		return err
	}
	return e.target.Finish(model.Tasks)
}

func (e engine) mustRun(t *testing.T, p *addons.Package) {
	t.Helper()
	if err := e.run(t, p); err != nil {
		t.Fatal(err)
	}
}

func (e engine) preview(t *testing.T, p *addons.Package) string {
	t.Helper()
	var report strings.Builder
	e.target = fi.NewCloudupDryRunTarget(&assets.AssetBuilder{}, true, &report)
	e.mustRun(t, p)
	return report.String()
}

func setUp(t *testing.T) (engine, *cloudtest.Harness) {
	c := cloudtest.NewAccount().Clients()
	cloudtest.AddKopsRole(t.Context(), c, cluster, cloudtest.Document("Z"))
	return engine{clients: c}, cloudtest.NewHarness(t, c, cluster)
}

func expectText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func TestKopsEnginePreviewsCreatesUpdatesAndPrunes(t *testing.T) {
	e, h := setUp(t)
	first, second, empty := newPackage("first"), newPackage("second"), newPackage("")
	empty.Files = nil

	expectText(t, e.preview(t, first), "Will create resources:\n  KarpenterResource/rule/test.example.com-KarpenterSpot", "create inline policy")
	h.Expect(resourcesOf(empty))
	e.mustRun(t, first)
	h.Expect(resourcesOf(first))
	if report := e.preview(t, first); report != "" {
		t.Errorf("a second run would change:\n%s", report)
	}

	expectText(t, e.preview(t, second), "Will modify resources", "- description: first", "+ description: second")
	e.mustRun(t, second)
	h.Expect(resourcesOf(second))

	e.revoke = true
	expectText(t, e.preview(t, empty), "only when the --prune flag", "deleting rule test.example.com-KarpenterSpot")
	e.mustRun(t, empty)
	h.Expect(resourcesOf(second))
	e.prune = true
	e.mustRun(t, empty)
	h.Expect(resourcesOf(empty))
}

func TestAnEngineThatPrunesRevokesNothingUnlessAsked(t *testing.T) {
	e, h := setUp(t)
	first, empty := newPackage("first"), newPackage("")
	empty.Files, e.prune = nil, true
	e.mustRun(t, first)
	e.mustRun(t, empty)
	h.Expect(resourcesOf(first))
}

func TestTasksWaitForKopsToMakeItsRole(t *testing.T) {
	c, p := cloudtest.NewAccount().Clients(), newPackage("first")
	role := &IAMRole{create: func() {}}
	e := engine{clients: c, others: []fi.CloudupTask{role}}
	expectText(t, e.preview(t, p), "create inline policy")

	var h *cloudtest.Harness
	role.create = func() {
		cloudtest.AddKopsRole(t.Context(), c, cluster, cloudtest.Document("Z"))
		h = cloudtest.NewHarness(t, c, cluster)
	}
	e.mustRun(t, p)
	h.Expect(resourcesOf(p))
}

func TestALifecycleThatOnlyChecksWritesNothing(t *testing.T) {
	e, h := setUp(t)
	first, second := newPackage("first"), newPackage("second")
	e.mustRun(t, first)
	second.Files["iam/inline.json"] = cloudtest.Document("b")
	e.prune, e.revoke = true, true
	for _, e.lifecycle = range []fi.Lifecycle{fi.LifecycleIgnore, fi.LifecycleExistsAndWarnIfChanges} {
		e.mustRun(t, second)
		h.Expect(resourcesOf(first))
	}
}

func TestTheEngineRetriesAFaultButNotADenial(t *testing.T) {
	for failure, wantCalls := range map[error]int{errors.New("the connection broke"): 2, cloudtest.Error("AccessDeniedException", "no"): 1} {
		e, h := setUp(t)
		calls := 0
		e.clients = cloudtest.Intercept(e.clients, func(operation string, send func() (any, error)) (any, error) {
			if operation == "PutRule" {
				if calls++; calls == 1 {
					return nil, failure
				}
			}
			return send()
		})
		p := newPackage("first")
		if err := e.run(t, p); calls != wantCalls {
			t.Errorf("%v: called %d times, want %d", failure, calls, wantCalls)
		} else if err != nil {
			expectText(t, err.Error(), "need the permission events:PutRule")
		} else {
			h.Expect(resourcesOf(p))
		}
	}
}

// fileTarget is like kops's Terraform target, which reads no cloud.
type fileTarget struct{ fi.CloudupTarget }

func (fileTarget) DefaultCheckExisting() bool { return false }

func TestARefusalComesBeforeAnyTaskRuns(t *testing.T) {
	for want, edit := range map[string]func(*engine, *addons.Package){
		"for review only":             func(_ *engine, p *addons.Package) { p.AssumedFacts = []string{"accountID"} },
		"is for account 999999999999": func(_ *engine, p *addons.Package) { p.AccountID = "999999999999" },
		"in eu-west-1":                func(_ *engine, p *addons.Package) { p.Region = "eu-west-1" },
		"not have one of our names":   func(_ *engine, p *addons.Package) { p.Cluster = "other.example.com" },
		"use the module":              func(e *engine, _ *addons.Package) { e.target = fileTarget{} },
		"is not tagged as ours": func(e *engine, _ *addons.Package) {
			in := &eventbridge.PutRuleInput{Name: aws.String(cluster.RulePrefix() + "Spot")}
			cloudtest.Must(e.clients.EventBridge.PutRule(t.Context(), in))
		},
	} {
		e, _ := setUp(t)
		e.others = []fi.CloudupTask{&IAMRole{create: func() { t.Errorf("%s: another task ran", want) }}}
		p := newPackage("first")
		edit(&e, p)
		expectText(t, fmt.Sprint(e.run(t, p)), want)
	}
}

func ExampleModelBuilder() {
	model := &fi.CloudupModelBuilderContext{Tasks: map[string]fi.CloudupTask{}}
	builder := &cloudup.ModelBuilder{Package: newPackage("Spot interruptions")}
	if err := builder.Build(model); err != nil {
		fmt.Println(err)
	}
	for key := range model.Tasks {
		fmt.Println(key)
	}
	// Unordered output:
	// KarpenterResource/policies
	// KarpenterResource/rule/test.example.com-KarpenterSpot
	// KarpenterResource/cleanup
}
