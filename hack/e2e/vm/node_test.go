//go:build e2e && vm

package vm_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// expectSwap runs two pods that use more memory than their limit. The Burstable one gets through by swapping.
// The Guaranteed one has no swap and is killed, which shows that the command does need it.
func (s *scene) expectSwap(name string) {
	s.t.Helper()
	room := func(memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	for _, pod := range []struct{ class, request, end string }{{"Burstable", "60Mi", "Completed"}, {"Guaranteed", "64Mi", "OOMKilled"}} {
		name := name + "-" + strings.ToLower(pod.class)
		s.startPod(name, corev1.RestartPolicyNever, corev1.ResourceRequirements{Requests: room(pod.request), Limits: room("64Mi")},
			"dd", "if=/dev/zero", "of=/dev/null", "bs=80M", "count=1")
		end := s.waitUntil("default", "pod/"+name, "{..state.terminated.reason}", func(reason string) bool { return reason != "" })
		class := s.Kubectl("get", "--namespace", "default", "pod", name, "-o", "jsonpath={.status.qosClass}").MustRun().Stdout
		s.Equal("the class and the end of the pod "+name, pod.class+" "+pod.end, class+" "+end)
	}
}

// expectPlannedRoom compares what the kubelet offers with what Karpenter planned for the claim.
// Of memory and disk it compares what is reserved, which is what we tell Karpenter. What the kernel and the file system take first is not ours to know.
func (s *scene) expectPlannedRoom(vm *lab.VM, claim *karpv1.NodeClaim) {
	s.t.Helper()
	node := vm.Node().Status
	s.t.Logf("the kubelet offers %s of %s", text(node.Allocatable), text(node.Capacity))
	s.t.Logf("Karpenter planned %s of %s", text(claim.Status.Allocatable), text(claim.Status.Capacity))

	s.Equal("CPU in thousandths", []int64{1900, 1900}, []int64{claim.Status.Allocatable.Cpu().MilliValue(), node.Allocatable.Cpu().MilliValue()})
	s.Equal("pods", []int64{42, 42}, []int64{claim.Status.Allocatable.Pods().Value(), node.Allocatable.Pods().Value()})

	const reservedMemory = (300 + 400) << 20
	s.Equal("the reserved memory", []int64{reservedMemory, reservedMemory}, []int64{
		claim.Status.Capacity.Memory().Value() - claim.Status.Allocatable.Memory().Value(),
		node.Capacity.Memory().Value() - node.Allocatable.Memory().Value(),
	})
	s.Equal("whether the planned memory fits", true, claim.Status.Allocatable.Memory().Cmp(*node.Allocatable.Memory()) <= 0)

	// The threshold is a share of the disk, which each side rounds in its own way.
	reservedDisk := func(capacity, allocatable corev1.ResourceList) int64 {
		disk := capacity.StorageEphemeral().Value()
		return (disk - disk*15/100 - allocatable.StorageEphemeral().Value() + 1<<19) >> 20
	}
	s.Equal("the reserved disk in MiB", []int64{9 << 10, 9 << 10},
		[]int64{reservedDisk(claim.Status.Capacity, claim.Status.Allocatable), reservedDisk(node.Capacity, node.Allocatable)})
}

func text(room corev1.ResourceList) string {
	return fmt.Sprintf("%s CPU, %s pods, %d MiB of memory and %d MiB of disk", room.Cpu(), room.Pods(), room.Memory().Value()>>20, room.StorageEphemeral().Value()>>20)
}
