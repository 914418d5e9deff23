//go:build e2e

// Package apply_test proves apply and update --wait against stock kops, and sets up nodes between their steps.
package apply_test

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const (
	ourQueue  = "lab-example-com-karpenter"
	kopsQueue = "lab-example-com-nth"
)

// config has a budget of zero, so that a node stays for as long as the test looks at it.
const config = `apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  nodePools:
    workers: {nodePool: {disruption: {budgets: [{nodes: "0"}]}}}
`

// A moment is a point between two steps, at which the command stands still or waits.
type moment string

const (
	beforeKops moment = "before kops"
	afterKops  moment = "after kops"
	// delivered is after the control plane has applied a change.
	delivered moment = "delivered"
	// beforeRollout is after any patches, while the earlier Karpenter still runs.
	beforeRollout moment = "before the rollout"
)

// pausingKops runs stock kops. Before and after each update it makes a file, and waits until the test has removed it.
const pausingKops = `#!/bin/sh
case " $* " in *" --yes "*) ;; *) exec "$STOCK_KOPS" "$@" ;; esac
pause() { : >"$1"; while [ -e "$1" ]; do sleep 0.2; done; }
pause "before kops"
"$STOCK_KOPS" "$@" &
trap 'kill $!; exit 143' TERM
wait $! || exit
trap - TERM
pause "after kops"
`

// A scene is a lab with the test that it serves.
type scene struct {
	*lab.Lab
	t *testing.T
	// kops is the release that apply runs.
	kops lab.KopsVersion
	// controlPlane is nil until the cluster has booted.
	controlPlane *lab.ControlPlane
}

func newScene(t *testing.T, kops lab.KopsVersion) *scene {
	t.Parallel()
	s := &scene{Lab: lab.New(t), t: t, kops: kops}
	s.StartAWS()
	s.WriteFile("addon.yaml", config)
	s.NoError(os.Chmod(s.WriteFile("kops", pausingKops), 0o700))
	return s
}

func (s *scene) boot(channels ...string) {
	s.t.Helper()
	s.StartKubernetes()
	s.controlPlane = s.NewControlPlane(channels...)
	s.controlPlane.ApplyChannels()
	s.controlPlane.RollOut()
}

func (s *scene) cli(command string, flags ...string) *lab.Command {
	return s.CLI(slices.Concat([]string{command, "--name", s.ClusterName, "--state", lab.StateStore}, flags)...)
}

func (s *scene) apply(flags ...string) *lab.Command {
	cmd, stock := s.cli("apply", append([]string{"--kops", filepath.Join(s.Dir, "kops")}, flags...)...), s.Kops(s.kops)
	cmd.Env = stock.Env
	cmd.Env["STOCK_KOPS"] = stock.Path
	return cmd
}

// A run is a command in the background, with the moments that it has come to.
type run struct {
	*lab.Process
	moments []moment
}

// follow runs a command to its end with the control plane beside it, and calls each at every moment.
// The control plane is as slow as it can be: it acts only while the command waits for it.
func (s *scene) follow(cmd *lab.Command, exitCode int, each func(*run, moment)) *run {
	s.t.Helper()
	r := &run{Process: cmd.Start()}
	reach := func(m moment) {
		s.t.Logf("%s: %s", cmd.Args[0], m)
		if r.moments = append(r.moments, m); each != nil {
			each(r, m)
		}
	}
	for r.Running() {
		lab.Eventually(s.t, cmd.String()+" to go on", func() error {
			for _, m := range []moment{beforeKops, afterKops} {
				if file := filepath.Join(s.Dir, string(m)); exists(file) {
					reach(m)
					s.NoError(os.Remove(file))
					return nil
				}
			}
			if !r.Running() {
				return nil
			}
			if r.waitsFor("the control plane") && s.controlPlane.ApplyChannels() {
				reach(delivered)
				return nil
			}
			if r.waitsFor("Karpenter") {
				if !slices.Contains(r.moments, beforeRollout) {
					reach(beforeRollout)
				}
				s.controlPlane.RollOut()
			}
			return errors.New("it has not")
		})
	}
	s.t.Logf("%s:\n%s", cmd, r.Log())
	got, _ := r.Wait(0)
	s.Equal("the exit status", exitCode, got)
	return r
}

func (r *run) waitsFor(what string) bool {
	lines := strings.Split(strings.TrimSpace(r.Log()), "\n")
	return strings.HasPrefix(lines[len(lines)-1], "Waiting for "+what)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// join has Karpenter launch an instance from the class that the cluster has now, and sets it up.
func (s *scene) join() (lab.Node, *karpv1.NodeClaim) {
	s.t.Helper()
	s.WaitForClass("workers")
	claim := s.Launch()
	return s.SetUpNode(claim), claim
}

// expectInterruptionsHandled has AWS announce the end of an instance, which Karpenter must act on.
func (s *scene) expectInterruptionsHandled(claim *karpv1.NodeClaim) {
	s.t.Helper()
	s.PutEvent(lab.SpotWarning(lab.InstanceID(claim)))
	s.WaitUntilGone(claim)
}

// expectNothingLeft checks that a command has left no step of ours or of kops's to the user.
func (s *scene) expectNothingLeft(r *run) {
	s.t.Helper()
	if _, next, _ := strings.Cut(r.Log(), "\nNext:"); strings.Contains(next, " update --") || strings.Contains(next, "kops update") {
		s.t.Fatalf("it advises a step that it should have taken:%s", next)
	}
	s.cli("update", "--exit-code", "--wait", "--timeout=0s").MustRun()
}

func (s *scene) hasOurQueue() bool {
	s.t.Helper()
	queues, err := sqs.NewFromConfig(s.AWS).ListQueues(s.t.Context(), &sqs.ListQueuesInput{})
	s.NoError(err)
	return slices.ContainsFunc(queues.QueueUrls, func(url string) bool { return path.Base(url) == ourQueue })
}

func (s *scene) queueSetting() string {
	s.t.Helper()
	return s.Field("deployment/karpenter", `{.spec.template.spec.containers[0].env[?(@.name=="INTERRUPTION_QUEUE")].value}`)
}
