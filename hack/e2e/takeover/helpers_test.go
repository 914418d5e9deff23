//go:build e2e

// Package takeover_test follows the guides of docs/import.md, with stock kops, channels and Karpenter.
package takeover_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// A scene is a lab with the test that it serves.
type scene struct {
	*lab.Lab
	t *testing.T
}

func newScene(t *testing.T) scene {
	t.Parallel()
	l := lab.New(t)
	l.StartAWS()
	return scene{l, t}
}

func (s scene) run(name string, part func(scene)) {
	s.t.Run(name, func(t *testing.T) { part(scene{s.With(t), t}) })
}

// cli runs a command, and checks its exit status and that it prints each text.
func (s scene) cli(exitCode int, args []string, texts ...string) lab.Result {
	s.t.Helper()
	cmd := s.CLI(slices.Concat(args, []string{"--name", s.ClusterName, "--state", lab.StateStore})...)
	result := cmd.Run()
	s.t.Logf("$ %s\n%s%s", cmd, result.Stdout, result.Stderr)
	if result.ExitCode != exitCode {
		s.t.Fatalf("the exit status is %d, want %d", result.ExitCode, exitCode)
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			s.t.Errorf("the output lacks %q", text)
		}
	}
	return result
}

// The budget keeps a drifted node where the test can see it.
const poolText = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  limits: {cpu: 100}
  disruption: {consolidateAfter: 1h, budgets: [{nodes: "0"}]}
  template:
    metadata:
      labels: {team: %[1]s}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [t3, m5]}
`

const classText = `apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiFamily: Custom
  amiSelectorTerms: [{id: ` + lab.Image + `}]
  instanceProfile: nodes.lab.example.com
  securityGroupSelectorTerms: [{tags: {Name: nodes.lab.example.com}}]
  subnetSelectorTerms: [{tags: {KubernetesCluster: lab.example.com}}]
  tags: {KubernetesCluster: lab.example.com, kops.k8s.io/instancegroup: workers}
  userData: |
    %s
`

var handWritten = []string{"nodepool/general", "nodepool/batch", "ec2nodeclass/default"}

// writePoolsByHand applies two pools on one class, one of them server-side, and gives each a node.
func (s scene) writePoolsByHand() {
	s.t.Helper()
	versions := cloudtest.Must(ec2.NewFromConfig(s.AWS).DescribeLaunchTemplateVersions(s.t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateName: new("workers." + s.ClusterName), Versions: []string{"$Latest"},
	}))
	script := strings.TrimSpace(string(cloudtest.Must(base64.StdEncoding.DecodeString(*versions.LaunchTemplateVersions[0].LaunchTemplateData.UserData))))
	class := fmt.Sprintf(classText, strings.ReplaceAll(script, "\n", "\n    "))
	s.Kubectl("apply", "-f", s.WriteFile("pools.yaml", fmt.Sprintf(poolText, "general")+"---\n"+class)).MustRun()
	s.Apply(fmt.Sprintf(poolText, "batch"))
	s.WaitForClass("default")
	for _, pool := range []string{"general", "batch"} {
		s.RegisterNode(s.Launch(func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"team": pool} }))
	}
}

// hashes returns what Karpenter has noted on the pools and the class, once it has seen them as they are.
func (s scene) hashes() (all []string) {
	s.t.Helper()
	for _, object := range handWritten {
		lab.Eventually(s.t, "Karpenter to take up "+object, func() error {
			state := strings.Fields(s.Field(object, `{.metadata.generation} {.status.conditions[?(@.type=="Ready")].observedGeneration} {.status.conditions[?(@.type=="Ready")].status}`))
			if len(state) != 3 || state[0] != state[1] || state[2] != "True" {
				return fmt.Errorf("its generation, the observed one and Ready are %v", state)
			}
			return nil
		})
		all = append(all, s.Field(object, `{.metadata.annotations.karpenter\.sh/nodepool-hash}{.metadata.annotations.karpenter\.k8s\.aws/ec2nodeclass-hash}`))
	}
	if slices.Contains(all, "") {
		s.t.Fatalf("the hashes are %q", all)
	}
	return all
}

// expectDrifted is nil if both nodes are still there, and that many of them are drifted.
func (s scene) expectDrifted(want int) error {
	claims := s.NodeClaims()
	drifted := slices.DeleteFunc(slices.Clone(claims), func(claim karpv1.NodeClaim) bool {
		return !claim.StatusConditions().Get(karpv1.ConditionTypeDrifted).IsTrue() && claim.DeletionTimestamp == nil
	})
	if len(claims) != 2 || len(drifted) != want {
		return fmt.Errorf("%d of %d NodeClaims are drifted or deleted", len(drifted), len(claims))
	}
	return nil
}

func (s scene) expectTakenOver(hashes []string) {
	s.t.Helper()
	for _, object := range handWritten {
		if manager := s.Field(object, `{.metadata.labels.app\.kubernetes\.io/managed-by}`); manager != "kops-karpenter" {
			s.t.Fatalf("%s is managed by %q", object, manager)
		}
	}
	if now := s.hashes(); !slices.Equal(hashes, now) {
		s.t.Errorf("Karpenter's hashes were %v, and are %v", hashes, now)
	}
	if !strings.HasSuffix(s.Field("ec2nodeclass/default", "{.spec.userData}"), "\n") {
		s.t.Error("the user data has lost its last newline")
	}
	// Karpenter looks for drift whenever a claim changes.
	s.Kubectl("annotate", "nodeclaims", "--all", "lab.example.com/looked-at=true").MustRun()
	lab.Consistently(s.t, 5*time.Second, "that no node drifts", func() error { return s.expectDrifted(0) })
}
