//go:build e2e

// Package controller_test follows the guides to the controller's version, its role, and delivery by others.
package controller_test

import (
	"fmt"
	"strings"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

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
	l.Env["KOPS_CLUSTER_NAME"] = l.ClusterName
	return scene{l, t}
}

// withFields adds to the spec of the Cluster.
func withFields(spec, fields string) string {
	return strings.Replace(spec, "spec:\n", "spec:\n  "+fields+"\n", 1)
}

// cli runs a command, and checks its exit status and that it prints each text, or does not if the text starts with "!".
func (s scene) cli(exitCode int, args []string, texts ...string) {
	s.t.Helper()
	cmd := s.CLI(args...)
	result := cmd.Run()
	s.t.Logf("$ %s\n%s%s", cmd, result.Stdout, result.Stderr)
	if result.ExitCode != exitCode {
		s.t.Fatalf("the exit status is %d, want %d", result.ExitCode, exitCode)
	}
	for _, text := range texts {
		if words, negated := strings.CutPrefix(text, "!"); strings.Contains(strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), words) == negated {
			s.t.Errorf("want %q in the output", text)
		}
	}
}

// update returns the arguments that apply a config, with a pool whose budget keeps a drifted node where the test can see it.
func (s scene) update(fields string, flags ...string) []string {
	config := "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec: {" + fields + ", nodePools: {workers: {nodePool: {disruption: {consolidateAfter: 1h, budgets: [{nodes: '0'}]}}}}}"
	return append([]string{"update", "--yes", "-f", s.WriteFile("addon.yaml", config)}, flags...)
}

func (s scene) expect(object, jsonPath, want string) {
	s.t.Helper()
	lab.Eventually(s.t, object+" to have "+want, func() error {
		if got := s.Field(object, jsonPath); !strings.Contains(got, want) {
			return fmt.Errorf("%s is %q", jsonPath, got)
		}
		return nil
	})
}

func (s scene) launch() *karpv1.NodeClaim {
	s.t.Helper()
	s.WaitForClass("workers")
	return s.Launch()
}

func (s scene) expectKept(claim *karpv1.NodeClaim) {
	s.t.Helper()
	s.Equal("the drift", "", s.JudgeDrift()[claim.Name])
	s.Equal("since when the node is being deleted", "", s.Field("nodeclaim/"+claim.Name, "{.metadata.deletionTimestamp}"))
}
