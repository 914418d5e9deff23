//go:build e2e

// Package converge_test proves that apply leaves a cluster as its package says, whatever state it finds that in.
package converge_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const config = `apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  interruption: {enabled: true}
  nodePools:
    workers: {nodePool: {limits: {cpu: "100"}, disruption: {consolidateAfter: 7m}}}
`

// A scene is a cluster whose control plane acts while a command waits for it.
type scene struct {
	*lab.Lab
	t            *testing.T
	kops         lab.KopsVersion
	spec         string
	controlPlane *lab.ControlPlane
}

func newScene(t *testing.T, kops lab.KopsVersion) *scene {
	t.Parallel()
	s := &scene{Lab: lab.New(t), t: t, kops: kops}
	s.StartAWS()
	s.WriteFile("addon.yaml", config)
	return s
}

// newRunningScene has a cluster that matches its package.
func newRunningScene(t *testing.T, kops lab.KopsVersion, extend, byChannel bool) *scene {
	s := newScene(t, kops)
	if s.spec = s.StandaloneSpec(); extend {
		s.spec = s.ExtendSpec()
	}
	var channels []string
	if byChannel {
		s.spec, channels = s.WithChannel(s.spec), []string{s.ChannelURL()}
	}
	s.CreateCluster(kops, s.spec)
	s.cli("update", "-f", "addon.yaml", "--yes").MustRun()
	s.boot(channels...)
	s.controlPlane.Run(s.cli("apply", "--yes"))
	return s
}

func (s *scene) boot(channels ...string) {
	s.StartKubernetes()
	s.controlPlane = s.NewControlPlane(channels...)
	s.controlPlane.ApplyChannels()
	s.controlPlane.RollOut()
}

func (s *scene) cli(args ...string) *lab.Command { return s.CLI(args...).WithKops(s.kops) }

func (s *scene) expectStatus(want int, args ...string) lab.Result {
	s.t.Helper()
	result := s.cli(args...).Run()
	if result.ExitCode != want {
		s.t.Fatalf("%v: want exit status %d, got %s", args, want, result)
	}
	return result
}

func (s *scene) hasQueue() bool {
	s.t.Helper()
	queues, err := sqs.NewFromConfig(s.AWS).ListQueues(s.t.Context(), &sqs.ListQueuesInput{})
	s.NoError(err)
	return slices.ContainsFunc(queues.QueueUrls, func(url string) bool { return strings.HasSuffix(url, "-karpenter") })
}

// join has Karpenter launch an instance from the class that the cluster has now, and sets it up.
func (s *scene) join() (lab.Node, *karpv1.NodeClaim) {
	s.t.Helper()
	s.WaitForClass("workers")
	claim := s.Launch()
	return s.SetUpNode(claim), claim
}
