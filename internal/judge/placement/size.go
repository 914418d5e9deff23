package placement

import (
	"fmt"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
)

// A Size is what a running pod asks of an instance type.
type Size struct {
	milliCPU, mebibytes, gpus int64
	// present is the type that it runs on, and so is known to fit on.
	present string
}

// SizeOf returns the size of a pod on the node of a NodeClaim.
func SizeOf(pod *corev1.Pod, claim *karpv1.NodeClaim) Size {
	requests := Requests(pod)
	nvidia, amd := requests[awsv1.ResourceNVIDIAGPU], requests[awsv1.ResourceAMDGPU]
	return Size{requests.Cpu().MilliValue(), requests.Memory().Value() >> 20, nvidia.Value() + amd.Value(), claim.Labels[corev1.LabelInstanceTypeStable]}
}

// usualShare is the part of an instance that a pod can count on, after the kernel, the kubelet and the DaemonSets.
const usualShare = 0.75

// TooSmall says why none of the pool's instance types has room for a pod whose needs the pool meets, or returns "".
// That is sure if the pod asks for more than the whole of each instance. It is not if the pod comes near that,
// or if the name of a type does not tell its size.
func (o *Offer) TooSmall(needs *Needs, size Size) (why string, sure bool) {
	present := scheduling.NewLabelRequirements(map[string]string{corev1.LabelInstanceTypeStable: size.present})
	why, sure = "none of its instance types has the labels that the pod selects", true
	for _, selector := range o.narrow(Alternatives{nil}, needs.Selector) {
		required := both(o.Requirements, selector)
		if required.Intersects(present) == nil {
			for range instancetype.Admitted(both(required, present)) {
				return "", true
			}
		}
		for t := range instancetype.Admitted(required) {
			switch share, known := size.shareOf(t.Labels); {
			case share <= usualShare && known:
				return "", true
			case share <= 1:
				why, sure = "its instance types may be too small for "+size.String(), false
			case sure:
				why = "its instance types are too small for " + size.String()
			}
		}
	}
	return why, sure
}

// shareOf returns the largest part of an instance type that the pod asks for, as far as the type's labels are known.
func (s Size) shareOf(labels map[string]string) (share float64, known bool) {
	known = true
	for label, wanted := range map[string]float64{
		awsv1.LabelInstanceCPU:      float64(s.milliCPU) / 1000,
		awsv1.LabelInstanceMemory:   float64(s.mebibytes + min(s.mebibytes, 1)), // no instance has all of its memory for pods
		awsv1.LabelInstanceGPUCount: float64(s.gpus),
	} {
		if value, has := labels[label]; wanted > 0 && has {
			offered, _ := strconv.ParseFloat(value, 64) // it is empty if the type has none
			share = max(share, wanted/offered)
		} else if wanted > 0 {
			known = false
		}
	}
	return share, known
}

// String reads "cpu 1.5 and memory 512Mi".
func (s Size) String() string {
	text := fmt.Sprintf("cpu %g and memory %dMi", float64(s.milliCPU)/1000, s.mebibytes)
	if s.gpus > 0 {
		text += fmt.Sprintf(", with %d GPU", s.gpus)
	}
	return text
}
