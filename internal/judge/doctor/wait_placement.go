package doctor

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// A placement is where a pod may go by its selector, affinity, tolerations and volumes, whatever its size.
type placement struct {
	// selector has one alternative for each term of the required node affinity.
	selector    alternatives
	tolerations []corev1.Toleration
	volumes     []alternatives

	matching   []*candidate
	mismatches []obstacle
	// otherReason is set if the pod is not meant for Karpenter's nodes.
	otherReason string
}

// alternatives are met if any one of them is.
type alternatives []scheduling.Requirements

// placementOf returns nil for a pod that Karpenter is not to place, with the reason, and for one whose volumes could not be read.
func (w *waitingRoom) placementOf(pod *corev1.Pod) (_ *placement, otherReason string) {
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return nil, "a scheduling gate holds it"
	case podutil.IsOwnedByDaemonSet(pod), podutil.IsOwnedByNode(pod):
		return nil, "it is a DaemonSet's or a static pod, and belongs on one node"
	case podutil.IsPreempting(pod):
		return nil, "the scheduler is making room for it on a node"
	case !podutil.IsProvisionable(pod):
		return nil, "the scheduler has not found it unschedulable"
	case len(pod.Spec.Volumes) > 0 && w.Volumes.Err != nil:
		return nil, ""
	}
	terms := requiredTerms(pod)
	key := fingerprint(corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}) + termsKey(terms)
	var volumes [][]corev1.NodeSelectorTerm
	for _, volume := range pod.Spec.Volumes {
		terms, otherReason := w.volumeTerms(types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
		if otherReason != "" {
			return nil, otherReason
		}
		if len(terms) > 0 {
			volumes, key = append(volumes, terms), key+termsKey(terms)
		}
	}
	p := w.placements[key]
	if p == nil {
		p = w.newPlacement(pod, terms, volumes)
		w.placements[key] = p
	}
	if p.otherReason != "" {
		return nil, p.otherReason
	}
	return p, ""
}

func (w *waitingRoom) newPlacement(pod *corev1.Pod, terms []corev1.NodeSelectorTerm, volumes [][]corev1.NodeSelectorTerm) *placement {
	p := &placement{selector: alternativesOf(pod.Spec.NodeSelector, terms), tolerations: pod.Spec.Tolerations}
	for _, terms := range volumes {
		p.volumes = append(p.volumes, alternativesOf(nil, terms))
	}
	switch {
	case p.selector.all(namesNodes), len(terms) > 0 && !slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool { return t.MatchFields == nil }):
		p.otherReason = "it asks for a node by name"
	case slices.ContainsFunc(p.volumes, func(volume alternatives) bool { return volume.all(namesNodes) }):
		p.otherReason = "its volume is on one node"
	case p.selector.all(shunsKarpenter):
		p.otherReason = forOtherNodes
	default:
		w.match(p)
	}
	return p
}

const forOtherNodes = "it selects nodes that Karpenter does not manage"

func (a alternatives) all(holds func(scheduling.Requirements) bool) bool {
	return !slices.ContainsFunc(a, func(r scheduling.Requirements) bool { return !holds(r) })
}

func namesNodes(r scheduling.Requirements) bool {
	return r.Get(corev1.LabelHostname).Operator() == corev1.NodeSelectorOpIn
}

func shunsKarpenter(r scheduling.Requirements) bool {
	return r.Get(karpv1.NodePoolLabelKey).Operator() == corev1.NodeSelectorOpDoesNotExist
}

func requiredTerms(pod *corev1.Pod) []corev1.NodeSelectorTerm {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func termsKey(terms []corev1.NodeSelectorTerm) string {
	data, _ := (&corev1.NodeSelector{NodeSelectorTerms: terms}).Marshal() // plain data cannot fail to encode
	return "\x00" + string(data)
}

// ebsZoneLabel is another name for a node's zone. Karpenter learns that as it starts, so its library does not know.
const ebsZoneLabel = "topology.ebs.csi.aws.com/zone"

// alternativesOf returns at least one.
func alternativesOf(labels map[string]string, terms []corev1.NodeSelectorTerm) alternatives {
	if len(terms) == 0 {
		terms = make([]corev1.NodeSelectorTerm, 1)
	}
	var found alternatives
	for _, term := range terms {
		expressions := slices.Clone(term.MatchExpressions)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			expressions = append(expressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}})
		}
		for i := range expressions {
			if expressions[i].Key == ebsZoneLabel {
				expressions[i].Key = corev1.LabelTopologyZone
			}
		}
		found = append(found, scheduling.NewNodeSelectorRequirements(expressions...))
	}
	return found
}

// volumeTerms returns where a claim's volume is or may be made, or else why no new node would help.
func (w *waitingRoom) volumeTerms(name types.NamespacedName) (terms []corev1.NodeSelectorTerm, otherReason string) {
	const broken = "a PersistentVolumeClaim of its, or that claim's volume, is missing or being deleted"
	claim := w.Volumes.Value.Claims[name]
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil, broken
	}
	if claim.Spec.VolumeName != "" {
		volume := w.Volumes.Value.Volumes[claim.Spec.VolumeName]
		if volume == nil || volume.DeletionTimestamp != nil {
			return nil, broken
		}
		if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			terms = affinity.Required.NodeSelectorTerms
		}
		return terms, ""
	}
	class := w.Volumes.Value.Classes[ptr.Deref(claim.Spec.StorageClassName, "")]
	if class == nil || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		return nil, "a PersistentVolumeClaim of its has to be bound first"
	}
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, label := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
		}
		terms = append(terms, term)
	}
	return terms, ""
}
