//go:build e2e

// Package update_test proves update, publish and delete against stock kops, channels and Karpenter.
package update_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// The names are spelled out, so that a change to them shows here.
const (
	ourQueue  = "lab-example-com-karpenter"
	kopsQueue = "lab-example-com-nth"
	ourRole   = "lab.example.com-karpenter"
	kopsRole  = "karpenter.kube-system.sa.lab.example.com"
	ourRules  = "lab.example.com-Karpenter"

	folderURL     = "s3://state/lab.example.com/addons/kops-karpenter/"
	channelURL    = folderURL + "channel.yaml"
	lockURL       = folderURL + "lock.yaml"
	additionalURL = "s3://state/lab.example.com/clusteraddons/default"
)

// A scene is a lab with the test that it serves.
type scene struct {
	*lab.Lab
	t   *testing.T
	aws *cloud.Clients
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	return startScene(t)
}

func startScene(t *testing.T) *scene {
	l := lab.New(t)
	l.StartAWS()
	return &scene{l, t, cloud.FromConfig(l.AWS)}
}

// step runs a part of a story, which cannot go on if the part fails.
func (s *scene) step(name string, part func(s *scene)) {
	s.t.Helper()
	if !s.run(name, part) {
		s.t.FailNow()
	}
}

func (s *scene) run(name string, part func(s *scene)) (passed bool) {
	return s.t.Run(name, func(t *testing.T) { part(&scene{s.With(t), t, s.aws}) })
}

func (s *scene) cli(command string, flags ...string) *lab.Command {
	return s.CLI(slices.Concat([]string{command, "--name", s.ClusterName, "--state", lab.StateStore}, flags)...)
}

// expect runs a command, and checks its exit status and that it prints each text.
func (s *scene) expect(cmd *lab.Command, exitCode int, texts ...string) lab.Result {
	s.t.Helper()
	result := s.logged(cmd)
	s.expectResult(result, exitCode, texts...)
	return result
}

// logged runs a command, and logs all that it prints.
func (s *scene) logged(cmd *lab.Command) lab.Result {
	s.t.Helper()
	result := cmd.Run()
	s.t.Logf("$ %s\n%s%s", cmd, result.Stdout, result.Stderr)
	return result
}

func (s *scene) expectResult(result lab.Result, exitCode int, texts ...string) {
	s.t.Helper()
	if result.ExitCode != exitCode {
		s.t.Fatalf("the exit status is %d, want %d", result.ExitCode, exitCode)
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			s.t.Fatalf("the output lacks %q", text)
		}
	}
}

func (s *scene) expectNoLock() {
	s.t.Helper()
	if lock, found := s.ReadS3(lockURL); found {
		s.t.Fatalf("a lock is left behind:\n%s", lock)
	}
}

func (s *scene) expectNoChanges() {
	s.t.Helper()
	s.expect(s.cli("update", "--exit-code"), 0, "No changes")
}

func (s *scene) config(spec string) string {
	return s.WriteFile("addon.yaml", "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n"+spec)
}

func (s *scene) setting(name string) string {
	s.t.Helper()
	return s.Field("deployment/karpenter", fmt.Sprintf(`{.spec.template.spec.containers[0].env[?(@.name==%q)].value}`, name))
}

// runPatcher is one run of the CronJob.
func (s *scene) runPatcher() {
	s.t.Helper()
	s.CronJob("kube-system", "kops-karpenter-patcher").MustRun()
}

// ship is what the user and then the control plane do with additional objects.
func (s *scene) ship(version lab.KopsVersion) {
	s.t.Helper()
	s.UpdateCluster(version)
	s.ApplyBootstrap()
}

// interrupt launches an instance, and sees that an event about it ends its NodeClaim and the instance.
func (s *scene) interrupt(event func(instanceID string) lab.Event) {
	s.t.Helper()
	claim := s.Launch()
	s.PutEvent(event(lab.InstanceID(claim)))
	s.expectTerminated(claim)
}

func (s *scene) expectTerminated(claim *karpv1.NodeClaim) {
	s.t.Helper()
	s.WaitUntilGone(claim)
	s.Equal("the instance's state", "terminated", string(s.Instance(lab.InstanceID(claim)).State.Name))
}

func (s *scene) queues() []string {
	var queues []string
	for _, url := range cloudtest.Must(s.aws.SQS.ListQueues(s.t.Context(), &sqs.ListQueuesInput{})).QueueUrls {
		queues = append(queues, path.Base(url))
	}
	slices.Sort(queues)
	return queues
}

// ourResources lists by name what is ours in AWS, with none of the code under test.
func (s *scene) ourResources() []string {
	ctx := s.t.Context()
	var found []string
	keep := func(kind, name, prefix string) {
		if strings.HasPrefix(name, prefix) {
			found = append(found, kind+" "+name)
		}
	}
	for _, queue := range s.queues() {
		keep("queue", queue, ourQueue)
	}
	for _, rule := range cloudtest.Must(s.aws.EventBridge.ListRules(ctx, &eventbridge.ListRulesInput{})).Rules {
		keep("rule", *rule.Name, ourRules)
	}
	for _, role := range cloudtest.Must(s.aws.IAM.ListRoles(ctx, &iam.ListRolesInput{})).Roles {
		keep("role", *role.RoleName, ourRole)
		if *role.RoleName == kopsRole {
			for _, policy := range cloudtest.Must(s.aws.IAM.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: role.RoleName})).PolicyNames {
				keep("inline", policy, "kops-karpenter-")
			}
		}
	}
	for _, policy := range cloudtest.Must(s.aws.IAM.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})).Policies {
		keep("managed", *policy.PolicyName, ourRole)
	}
	slices.Sort(found)
	return found
}

func (s *scene) expectNothingOfOurs() {
	s.t.Helper()
	s.Equal("our AWS resources", []string(nil), s.ourResources())
	const kinds = "deployments,cronjobs,configmaps,services,poddisruptionbudgets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,nodepools,ec2nodeclasses"
	s.Equal("our objects", "", s.Kubectl("get", kinds, "-A", "-l", "app.kubernetes.io/managed-by=kops-karpenter", "-o", "name").MustRun().Stdout)
}

func (s *scene) expectUnpatched(objects ...string) {
	s.t.Helper()
	for _, object := range objects {
		if managers := s.Field(object, "{.metadata.managedFields[*].manager}"); slices.Contains(strings.Fields(managers), "kops-karpenter") {
			s.t.Fatalf("%s still has fields of our patch; its managers are %s", object, managers)
		}
	}
}
