//go:build e2e

package iam_test

import (
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// extend starts kops's Karpenter with kops's role and pool, to which a config of ours adds a reservation and a placement group.
// It launches and interrupts a spot and a reserved instance, and judges all the calls.
func extend(t *testing.T, version lab.KopsVersion) *scene {
	s := newScene(t)
	key := s.newKey()
	spec := s.Edited(s.withVolumeKey(s.WithChannel(s.ExtendSpec()), key), "  manager: Karpenter\n",
		"  manager: Karpenter\n  mixedInstancesPolicy: {instances: [t3.large], onDemandAboveBase: 50}\n")
	s.CreateCluster(version, spec)
	s.StartKubernetes()
	s.ApplyBootstrap()
	s.update("  interruption: {enabled: true}\n  nodePools: {workers: {nodeClass: {" + s.reservedClass() + "}}}\n").MustRun()
	s.ApplyChannel(s.ChannelURL())
	s.CronJob("kube-system", "kops-karpenter-patcher").MustRun()
	s.karpenter = s.StartRecordedKarpenter()

	// kops's pool takes no reserved capacity, so the reservation is only looked up. Its event is handled for any instance.
	s.interrupt(s.launch("workers", karpv1.CapacityTypeSpot), lab.SpotWarning)
	s.interrupt(s.launch("workers", karpv1.CapacityTypeOnDemand), lab.ReservationWarning)
	s.waitForCalls("ec2:DescribeCapacityReservations", "ec2:DescribeInstanceStatus", "iam:ListInstanceProfiles", "pricing:GetProducts")

	checks := s.karpenter.Checks()
	s.run("every call of Karpenter is allowed", func(s *scene) { s.expectAllowed(checks, key, ":spot-instances-request/", ":placement-group/", ":sqs:") })
	s.run("every part of our policies is needed", func(s *scene) { s.expectNeeded(checks, nil) })
	return s
}

// The role of kops 1.36 may launch and terminate anything. We add the right to one queue.
func TestExtendOnKops136(t *testing.T) {
	s := extend(t, lab.Kops136)
	s.expectVerdicts(s.readOtherQueue(), "sqs:")
}

// The role of kops 1.37 is scoped by tags, and has its own queue. We add the placement groups that it leaves out.
func TestExtendOnKops137(t *testing.T) {
	s := extend(t, lab.Kops137)
	s.expectConfined(lab.InstanceID(s.launch("workers", karpv1.CapacityTypeOnDemand)))
}
