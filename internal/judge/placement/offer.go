package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/instancetype"
)

// An Offer is the nodes that a NodePool can launch, as Karpenter's scheduler sees them.
type Offer struct {
	Requirements scheduling.Requirements
	taints       []corev1.Taint
	// zones are those of the subnets of the pool's class. It is empty if they are not known.
	zones scheduling.Requirements
	class string
}

// OfferOf returns a pool's, given the zones of its class if they are known.
// It follows Karpenter's NewNodeClaimTemplate, whose package would bring in the whole controller.
func OfferOf(pool *karpv1.NodePool, zones []string) *Offer {
	template := pool.Spec.Template
	o := &Offer{taints: template.Spec.Taints}
	labels := map[string]string{karpv1.NodePoolLabelKey: pool.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"}
	if class := template.Spec.NodeClassRef; class != nil {
		o.class, labels[karpv1.NodeClassLabelKey(class.GroupKind())] = class.Name, class.Name
	}
	o.Requirements = both(scheduling.NewNodeSelectorRequirementsWithMinValues(template.Spec.Requirements...),
		scheduling.NewLabelRequirements(template.Labels), scheduling.NewLabelRequirements(labels))
	if len(zones) > 0 {
		o.zones = scheduling.NewNodeSelectorRequirements(isIn(corev1.LabelTopologyZone, zones...))
	}
	return o
}

// A Mismatch is why a pool can launch no node that meets a pod's Needs.
type Mismatch struct {
	// Selector says what the pool lacks of the pod's selector and affinity, and Label is the first label that it is about.
	Selector, Label string
	// Taints are those that the pod does not tolerate.
	Taints []corev1.Taint
	// Volume says why no node could mount the pod's volumes. It is set only if nothing else is.
	Volume string
}

// String gives all the reasons, to follow the pool's name.
func (m *Mismatch) String() string {
	if len(m.Taints) == 0 {
		return cmp.Or(m.Selector, m.Volume)
	}
	taints := lists.Map(m.Taints, func(taint corev1.Taint) string { return taint.ToString() })
	return strings.TrimPrefix(m.Selector+"; also, the pod does not tolerate the taint "+display.Series(taints), "; also, ")
}

// Mismatch returns nil if the pool can launch a node that meets the needs. It does not look at instance types or limits.
func (o *Offer) Mismatch(needs *Needs) *Mismatch {
	m := &Mismatch{Taints: needs.untolerated(o.taints)}
	if m.Selector, m.Label = o.unmet(needs.Selector, nil, "the pod"); m.Selector != "" || len(m.Taints) > 0 {
		return m
	}
	if m.Volume = o.unmetVolumes(needs); m.Volume != "" {
		return m
	}
	return nil
}

// unmet says why the pool meets none of the alternatives on a node that has to meet others too, or returns "".
func (o *Offer) unmet(wanted Alternatives, others scheduling.Requirements, who string) (why, firstLabel string) {
	var reasons []string
	for _, alternative := range wanted {
		key, has := o.firstUnmet(alternative, others)
		if key == "" {
			return "", ""
		}
		reasons, firstLabel = append(reasons, fmt.Sprintf("%s needs %s, and %s", who, alternative[key], has)), cmp.Or(firstLabel, key)
	}
	return strings.Join(reasons, "; or else "), firstLabel
}

// firstUnmet returns a label for which the pool has no wanted value, and what it has instead. Both are empty if there is none.
func (o *Offer) firstUnmet(wanted, others scheduling.Requirements) (label, has string) {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		switch one := (scheduling.Requirements{key: wanted[key]}); {
		case !o.Requirements.Has(key) && !karpv1.WellKnownLabels.Has(key) && !kube.AllowsAbsence(wanted[key]):
			return key, "the pool sets no such label"
		case o.Requirements.Intersects(one) != nil:
			return key, "the pool has " + o.Requirements[key].String()
		case o.zones.Has(key) && both(o.zones, one).Intersects(scheduling.Requirements{key: o.Requirements.Get(key)}) != nil,
			o.zones.Intersects(one) != nil:
			return key, fmt.Sprintf("the subnets of its class, %s, are in %s", o.class, display.Series(slices.Sorted(slices.Values(o.zones[key].Values()))))
		case others.Intersects(one) != nil:
			return key, "the pod's selector or another volume needs " + others[key].String()
		}
	}
	return "", ""
}

// narrow returns each way for one node of the pool to meet both one of what is possible so far, and one of what is wanted.
func (o *Offer) narrow(possible, wanted Alternatives) (narrowed Alternatives) {
	for _, sofar := range possible {
		for _, alternative := range wanted {
			if key, _ := o.firstUnmet(alternative, sofar); key == "" {
				narrowed = append(narrowed, both(sofar, alternative))
			}
		}
	}
	const most = 64 // many volumes with many alternatives each would multiply without end
	return narrowed[:min(len(narrowed), most)]
}

// unmetVolumes says why no node that the pod selects in the pool could mount all its volumes, or returns "".
func (o *Offer) unmetVolumes(needs *Needs) string {
	possible := o.narrow(Alternatives{nil}, needs.Selector)
	for _, volume := range needs.Volumes {
		narrowed := o.narrow(possible, volume)
		if len(narrowed) == 0 {
			why, _ := o.unmet(volume, possible[0], "the pod's volume")
			return why
		}
		possible = narrowed
	}
	return ""
}

// both returns the requirements that a node meets if it meets each of these.
func both(all ...scheduling.Requirements) scheduling.Requirements {
	sum := scheduling.Requirements{}
	for _, requirements := range all {
		sum.Add(requirements.Values()...)
	}
	return sum
}

// Zones returns the zone of each subnet.
func Zones(subnets []awsv1.Subnet) (zones []string) {
	return lists.Map(subnets, func(subnet awsv1.Subnet) string { return subnet.Zone })
}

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

// String reads "cpu 1.5 and memory 512Mi". It leaves out what the pod does not ask for.
func (s Size) String() string {
	var asked []string
	if s.milliCPU > 0 {
		asked = append(asked, fmt.Sprintf("cpu %g", float64(s.milliCPU)/1000))
	}
	if s.mebibytes > 0 {
		asked = append(asked, fmt.Sprintf("memory %dMi", s.mebibytes))
	}
	if s.gpus > 0 {
		asked = append(asked, display.Count(int(s.gpus), "GPU"))
	}
	return display.Series(asked)
}
