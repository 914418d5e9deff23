//go:build e2e

// Package iam_test has an evaluator that is not ours judge the calls of stock Karpenter against the policies on its role.
package iam_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// A scene is a lab with the test that it serves.
type scene struct {
	*lab.Lab
	t         *testing.T
	aws       *cloud.Clients
	karpenter *lab.Recorder
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	l := lab.New(t)
	l.StartAWS()
	return &scene{Lab: l, t: t, aws: cloud.FromConfig(l.AWS)}
}

// run runs a subtest.
func (s *scene) run(name string, part func(s *scene)) {
	s.t.Run(name, func(t *testing.T) { part(&scene{s.With(t), t, s.aws, s.karpenter}) })
}

func (s *scene) cli(command string, flags ...string) *lab.Command {
	return s.CLI(slices.Concat([]string{command, "--name", s.ClusterName, "--state", lab.StateStore}, flags)...)
}

func (s *scene) update(spec string) *lab.Command {
	return s.cli("update", "--yes", "-f", s.WriteFile("addon.yaml", "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n"+spec))
}

func (s *scene) withVolumeKey(spec, key string) string {
	return s.Edited(spec, "\n  role: Node\n", "\n  role: Node\n  rootVolumeEncryption: true\n  rootVolumeEncryptionKey: "+key+"\n")
}

func (s *scene) newKey() (arn string) {
	return *cloudtest.Must(s.aws.KMS.CreateKey(s.t.Context(), &kms.CreateKeyInput{})).KeyMetadata.Arn
}

// reservedClass makes a reservation for one instance and a placement group, and returns the fields of a class that uses them.
func (s *scene) reservedClass() string {
	reservation := cloudtest.Must(s.aws.EC2.CreateCapacityReservation(s.t.Context(), &ec2.CreateCapacityReservationInput{
		InstanceType: new("t3.large"), InstanceCount: new(int32(1)), AvailabilityZone: new(lab.Region + "a"),
		InstancePlatform: ec2types.CapacityReservationInstancePlatformLinuxUnix,
	})).CapacityReservation
	cloudtest.Must(s.aws.EC2.CreatePlacementGroup(s.t.Context(), &ec2.CreatePlacementGroupInput{GroupName: new("apart"), Strategy: ec2types.PlacementStrategySpread}))
	return fmt.Sprintf("capacityReservationSelectorTerms: [{id: %s}], placementGroupSelector: {name: apart}", *reservation.CapacityReservationId)
}

// launch has Karpenter launch an instance of a pool and a capacity type.
func (s *scene) launch(pool, capacityType string) *karpv1.NodeClaim {
	s.t.Helper()
	wanted := map[string]string{karpv1.NodePoolLabelKey: pool, karpv1.CapacityTypeLabelKey: capacityType}
	return s.Launch(func(pod *corev1.Pod) { pod.Spec.NodeSelector = wanted })
}

// interrupt sees that an event ends a NodeClaim. Its node must not be registered, or consolidation could end it as well.
func (s *scene) interrupt(claim *karpv1.NodeClaim, event func(instanceID string) lab.Event) {
	s.t.Helper()
	s.PutEvent(event(lab.InstanceID(claim)))
	s.WaitUntilGone(claim)
}

// waitForCalls waits until Karpenter has made each of the calls.
func (s *scene) waitForCalls(actions ...string) {
	s.t.Helper()
	lab.Eventually(s.t, "Karpenter's calls", func() error {
		checks := s.karpenter.Checks()
		for _, action := range actions {
			if !slices.ContainsFunc(checks, func(c lab.Check) bool { return c.Call == action }) {
				return fmt.Errorf("it has not called %s", action)
			}
		}
		return nil
	})
}

// expectAllowed judges the checks, which must include one on each of the resources, given by a part of its ARN.
func (s *scene) expectAllowed(checks []lab.Check, resources ...string) {
	s.t.Helper()
	for _, resource := range resources {
		if !slices.ContainsFunc(checks, func(c lab.Check) bool { return strings.Contains(c.Resource, resource) }) {
			s.t.Errorf("no call used %s", resource)
		}
	}
	if denied := s.Denied(checks); len(denied) > 0 {
		s.t.Errorf("IAM would deny:\n%s", strings.Join(denied, "\n"))
	}
	actions := map[string]bool{}
	for _, check := range checks {
		actions[check.Action] = true
	}
	s.t.Logf("judged %d checks of %d actions: %v", len(checks), len(actions), slices.Sorted(maps.Keys(actions)))
}
