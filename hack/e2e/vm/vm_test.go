//go:build e2e && vm

package vm_test

import (
	"strings"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

const system = "kube-system"

// TestStandalone boots a node of our own pool, reboots it, and then has it run our controller.
func TestStandalone(t *testing.T) {
	s, _ := newScene(t, "standalone", (*lab.Lab).StandaloneSpec)
	outside := s.StartKarpenter()
	claim := s.launchFor("first", "100m")
	vm := s.BootVM(claim)
	s.waitFor("default", "pod/first", "{.status.phase} {.spec.nodeName}", "Running "+vm.Name)
	s.expectPlannedRoom(vm, claim)
	s.expectSwap("first-boot")

	vm.Reboot()
	s.expectSwap("second-boot")

	outside.Stop()
	vm.ImportImage(s.Field("deployment/karpenter", "{..containers[0].image}"), "karpenter")
	vm.PoseAsControlPlane()
	s.waitFor(system, "deployment/karpenter", "{.status.availableReplicas}", "1")

	// Only the pod is left to launch an instance, to read the queue, and to terminate the instance.
	second := s.launchFor("second", "1500m")
	s.PutEvent(lab.SpotWarning(lab.InstanceID(second)))
	s.waitUntil(system, "nodeclaims", "{..metadata.name}", func(names string) bool { return !strings.Contains(names, second.Name) })
	s.Equal("the controller's restarts", "0", s.Field("pods", "{..containerStatuses[*].restartCount}"))
}

// TestExtend boots a node of kops's pool, and has it run our patcher.
func TestExtend(t *testing.T) {
	const patcher = "kops-karpenter-patcher"
	s, config := newScene(t, "extend", (*lab.Lab).ExtendSpec)
	s.StartKarpenter()
	s.CronJob(system, patcher).MustRun() // There is no node for its pod yet.
	s.WaitForClass("swap")
	claim := s.launchFor("first", "100m")
	vm := s.BootVM(claim)
	s.expectPlannedRoom(vm, claim)
	s.expectSwap("first-boot")

	s.deliver(s.Edited(config, "swap: {}", "swap: {nodePool: {weight: 7}}"))
	s.Equal("the weight before the patcher runs", "", s.Field("nodepool/swap", "{.spec.weight}"))
	vm.ImportImage(s.Field("cronjob/"+patcher, "{..containers[0].image}"), "kubectl")
	vm.PoseAsControlPlane()
	s.waitFor(system, "nodepool/swap", "{.spec.weight}", "7")
	s.waitUntil(system, "cronjob/"+patcher, "{.status.lastSuccessfulTime}", func(at string) bool { return at != "" })
}
